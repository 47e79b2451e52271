"""The two operands of a matrix product, and which of their shapes fit."""

from __future__ import annotations

import ast

from tensorscope.scene import Operand, Proposal, Scene

Shape = tuple[int, ...]


def operands(scene: Scene) -> tuple[Operand, Operand] | None:
    operation = scene.operation
    left, right = operation.tensor("left"), operation.tensor("right")
    return (left, right) if operation.kind == "matmul" and left and right and left.ndim and right.ndim else None


def flipped(shape: Shape) -> Shape:
    return (*shape[:-2], *shape[-2:][::-1])


def inner_axis(right: Shape) -> int:
    return max(len(right) - 2, 0)


def batches_fit(left: Shape, right: Shape) -> bool:
    return all(a == b or 1 in (a, b) or -1 in (a, b) for a, b in zip(left[-3::-1], right[-3::-1], strict=False))


def fits(left: Shape, right: Shape) -> bool:
    return left[-1] == right[inner_axis(right)] and batches_fit(left, right)


def as_matrices(scene: Scene, left: Operand, right: Operand) -> tuple[str, list[Proposal]] | None:
    """Turn an operand that holds one vector for each sample into rows or columns."""
    a, b = left.shape, right.shape
    if len(a) == 3 and b == (a[0], a[2]):
        vector, axis, form = right, -1, "column"
    elif len(b) == 3 and a == b[:2]:
        vector, axis, form = left, 1, "row"
    elif len(a) == 1 and len(b) == 2 and b[0] == 1:
        column = Proposal(f"Make {left.code} a column", [left.rewrite("add_axis", axis=1)])
        return f"As a column, {left.code} would be {a[0]} samples of one feature.", [column]
    else:
        return None
    added = vector.rewrite("add_axis", axis=axis)
    parent = scene.site.parent
    squeezed = parent is not None and isinstance(parent.node, ast.Attribute) and parent.node.attr == "squeeze"
    title = f"Make each vector of {vector.code} a {form}"
    proposals = [Proposal(title, [added])]
    if not squeezed:
        proposals.insert(
            0, Proposal(f"{title} for the product", [added, left.rewrite("drop_axis", scene.site, axis=axis)])
        )
    hint = f"{vector.code} holds one vector for each sample, and each has to become a {form}, with a third axis."
    return hint, proposals
