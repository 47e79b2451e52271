"""The two operands of a matrix product, and which of their shapes fit."""

from __future__ import annotations

from tensorscope.scene import Operand, Scene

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
