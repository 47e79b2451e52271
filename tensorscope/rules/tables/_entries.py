"""The values of a dict, each with the place where it is written."""

from __future__ import annotations

import ast

from tensorscope.introspect import is_a
from tensorscope.scene import Operand, Scene


def written_values(scene: Scene, operand: Operand) -> list[Operand]:
    """Anything but a dict is its own only value."""
    made = operand.site and scene.origins.source(operand.site)
    if not is_a(operand.value, dict):
        return [operand]
    if made is None or not isinstance(made.node, ast.Dict) or len(made.node.values) != len(operand.members):
        return operand.members
    sites = map(made.at, made.node.values)
    return [scene.probe.describe(m.value, at.text, at, m.seen) for m, at in zip(operand.members, sites, strict=True)]
