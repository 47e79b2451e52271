"""Finding the call that returned a tuple where one tensor was expected."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from tensorscope.introspect import is_a
from tensorscope.scene import Operand, Scene
from tensorscope.source import edits
from tensorscope.source.site import Site

_TAKES_TUPLES = ("tensors", "hx", "index", "shape", "dims", "data")


@dataclass(frozen=True)
class Pair:
    """`picks` are the positions already taken from what `call` returned, and `name` is what holds the rest."""

    operand: Operand
    call: Site
    picks: tuple[int, ...]
    name: Site | None

    def take(self, position: int) -> edits.Edit:
        """Unpack the tuple where it is named, or else index it where it is made."""
        statement = self.call.statement.node
        assigned = isinstance(statement, ast.Assign) and statement.value is self.call.node
        if self.name is None or not assigned:
            return edits.wrap(self.call, f"{edits.IT}[{position}]")
        names = ", ".join(self.name.text if at == position else "_" for at in range(len(self.operand.members)))
        return edits.replace(self.name, f"({names})" if self.picks else names)


def misused_tuple(scene: Scene) -> Operand | None:
    """An operand that is a tuple and starts with a tensor, in an error that a tuple can cause."""
    if scene.error_name not in ("TypeError", "AttributeError") or scene.operation.kind == "unpack":
        return None
    for role, operand in scene.operation.arguments.items():
        members = operand.members if role not in _TAKES_TUPLES and is_a(operand.value, tuple) else []
        if len(members) > 1 and members[0].framework == "torch" and operand.type_name != "PackedSequence":
            return operand
    return None


def pair_of(scene: Scene) -> Pair | None:
    operand = misused_tuple(scene)
    if operand is None or operand.site is None:
        return None
    site = scene.origins.source(operand.site)
    bound = scene.origins.binding(site)
    if bound and bound.value and bound.kind == "assign" and isinstance(bound.value.node, ast.Call):
        return Pair(operand, bound.value, bound.picks, bound.target)
    statement = site.statement.node
    named = isinstance(statement, ast.Assign) and statement.value is site.node
    name = site.at(statement.targets[0]) if isinstance(statement, ast.Assign) and named else None
    return Pair(operand, site, (), name) if isinstance(site.node, ast.Call) else None
