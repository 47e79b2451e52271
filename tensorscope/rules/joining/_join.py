"""The members and the axis of a failing join."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from tensorscope.scene import Operand, Scene
from tensorscope.source import edits
from tensorscope.wording import code, listed

_FIXED_AXES = {"vstack": 0, "hstack": 1, "column_stack": 1}


@dataclass(frozen=True)
class Join:
    """`members` hold one tensor of each distinct shape, and `everyone` all of them."""

    scene: Scene
    everyone: list[Operand]
    members: list[Operand]
    dim: int

    @property
    def code(self) -> str:
        return code(self.scene.operation.name)

    @property
    def has_dim(self) -> bool:
        return self.scene.operation.name not in _FIXED_AXES

    @property
    def is_written_out(self) -> bool:
        """Whether the members stand in the call, so that each can be edited."""
        return all(member.site for member in self.everyone)

    @property
    def shapes(self) -> str:
        return listed((f"{member.code} has shape {member.shape_text}" for member in self.members), most=3) + "."

    @property
    def in_model(self) -> bool:
        function = self.scene.site.scope
        return bool(function.parent and isinstance(function.parent.node, ast.ClassDef))

    def differing_axes(self) -> list[int]:
        """For members of one rank."""
        return [
            axis for axis, sizes in enumerate(zip(*(m.shape for m in self.members), strict=True)) if len(set(sizes)) > 1
        ]

    def along(self, axis: int) -> edits.Edit:
        site = self.scene.site
        if not self.has_dim:
            return edits.rename_call(site, "hstack" if axis else "vstack") if axis < 2 else edits.IMPOSSIBLE
        is_torch = self.members[0].framework == "torch" and not site.argument(None, "axis")
        return edits.set_argument(site, 1, "dim" if is_torch else "axis", str(axis))


def join_of(scene: Scene) -> Join | None:
    operation = scene.operation
    given = operation.arguments.get("tensors")
    if operation.kind != "concat" or given is None or not given.is_sequence:
        return None
    everyone, dim = given.members, _FIXED_AXES.get(operation.name, operation.setting("dim", 0))
    if not everyone or type(dim) is not int or not all(member.is_tensor for member in everyone):
        return None
    distinct = {member.shape: member for member in reversed(everyone)}
    return Join(scene, everyone, [member for member in everyone if distinct[member.shape] is member], dim)
