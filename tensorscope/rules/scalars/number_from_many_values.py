"""`.item()`, `float()` or `int()` is given a tensor with more than one value.

What the later lines do with the number decides the fix. A total that is divided by the number of samples gets
the sum; one that is divided by the number of batches, or multiplied by the batch size, gets the mean. Values that
are only collected or printed, such as predicted classes, become a list. One row of scores that is used as an
index gets `argmax`. Otherwise no fix is offered.
"""

from __future__ import annotations

import ast

from tensorscope.rules.scalars._reduction import holds, reduction_for, why_many
from tensorscope.rules.scalars._uses import appending, assigned_name, later_reads
from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.edits import IT
from tensorscope.source.site import Site


def diagnose(scene: Scene) -> Diagnosis | None:
    operation = scene.operation
    if operation.name not in ("item", "float", "int") or operation.kind != "to_scalar":
        return None
    values = operation.tensor("input")
    if values is None or min(values.shape, default=-1) < 0:
        return None
    call = "`.item()`" if operation.name == "item" else f"`{operation.name}()`"
    if values.size == 0:
        return Diagnosis(
            f"{values.code} is empty, and {call} needs one value",
            f"{why_many(scene, values)} Test for the empty case before taking a number from it.",
        )
    if values.size == 1:
        return _still_has_axes(scene, values, call)
    return Diagnosis(
        f"{holds(values)}, but {call} needs exactly one",
        f"{why_many(scene, values)} {call} turns a single value into a Python number.",
        _proposals(scene, values),
    )


def _still_has_axes(scene: Scene, values: Operand, call: str) -> Diagnosis | None:
    if not scene.says("0-dimensional", "scalar arrays"):
        return None
    return Diagnosis(
        f"{values.code} has shape {values.shape_text}, but {call} needs a scalar",
        f"{values.code} holds one value, but it still has an axis. `.item()` takes the number out.",
        [Proposal(f"Take the number out of {values.code}", [values.rewrite("item")])],
    )


def _proposals(scene: Scene, values: Operand) -> list[Proposal]:
    number = scene.site
    if reduction := reduction_for(scene, values, number):
        title = f"{reduction.verb} {values.code} first"
        return [Proposal(title, [reduction.edit(values)], reason=reduction.reason)]
    if values.site and values.dtype == "bool" and scene.operation.name == "int":
        ones = (values.spell("cast", dtype="int64") or IT).replace(IT, edits.atom(values.site))
        return [Proposal("Turn each answer into 0 or 1", [edits.replace(number, ones)])]
    if values.site is None or (scene.operation.name == "int" and not values.is_integer):
        return []
    name = assigned_name(number)
    uses = later_reads(name) if name else [number]
    is_one_row = values.is_float and values.ndim == 2 and values.shape[0] == 1
    if is_one_row and any(use.parent and getattr(use.parent.node, "slice", None) is use.node for use in uses):
        reason = "The number is used as an index, and this is one row of scores."
        return [Proposal("Take the position of the highest score", [values.rewrite("argmax", axis=1)], reason=reason)]
    is_column = values.ndim > 1 and values.size == values.shape[0]
    flat = (values.spell("flatten") or IT) if is_column else IT
    as_list = edits.replace(number, f"{flat.replace(IT, edits.atom(values.site))}.tolist()")
    if (append := appending(number)) and (values.ndim == 1 or is_column) and append.receiver:
        title = f"Add every value to {append.receiver.code}"
        return [Proposal(title, [edits.rename_call(append, "extend"), as_list])]
    if (values.ndim == 1 or is_column or not values.is_float) and all(map(_suits_a_list, uses)):
        return [Proposal(f"Turn {values.code} into a list", [as_list])]
    return []


def _suits_a_list(use: Site) -> bool:
    """A list would not fail in `x * 2` or `x == 3`, but it would mean something else."""
    parent = use.parent
    if parent is None or isinstance(parent.node, ast.BinOp | ast.AugAssign | ast.Compare | ast.If | ast.BoolOp):
        return False
    if isinstance(parent.node, ast.FormattedValue):
        return parent.node.format_spec is None
    return not isinstance(parent.node, ast.Call) or parent.called in ("print", "len", "extend", "zip", "enumerate")
