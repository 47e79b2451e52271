"""The tensor whose truth Python asked for."""

from __future__ import annotations

import ast

from tensorscope.rules.scalars._reduction import holds
from tensorscope.scene import Operand, Scene
from tensorscope.source.site import Site


def tested(scene: Scene) -> Operand | None:
    """The tensor of many values, or of none, that stands where one True or False is needed."""
    operation = scene.operation
    if operation.kind != "truth" and operation.name not in ("bool", "not"):
        return None
    values = operation.tensor("input")
    return values if values and values.site and values.size != 1 and scene.says("ambiguous") else None


def headline(values: Operand, asker: str = "a condition") -> str:
    return f"{holds(values)}, but {asker} needs one True or False"


def branching(test: Site) -> Site | None:
    """The `if`, `while` or `assert` that `test` is the condition of, or a part of the condition."""
    while test.parent and isinstance(test.parent.node, ast.BoolOp | ast.UnaryOp):
        test = test.parent
    parent = test.parent
    return parent if parent and getattr(parent.node, "test", None) is test.node else None


def is_negated(test: Site) -> bool:
    node = test.parent and test.parent.node
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
