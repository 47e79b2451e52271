"""A number format such as `:.2f` or `%.2f`, or `round()`, is applied to a tensor that is not a plain number.

A tensor with one value gets `.item()`. A loss with one value per sample is averaged first. For any other
tensor the notebook does not say which number is meant, and no fix is offered.
"""

from __future__ import annotations

import string

from tensorscope.rules.scalars._reduction import holds, reduction_for, why_many
from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.edits import IT


def diagnose(scene: Scene) -> Diagnosis | None:
    values = _formatted(scene)
    if values is None or values.site is None:
        return None
    user = "`round()`" if scene.operation.name == "round" else "the format"
    if values.size == 1:
        return Diagnosis(
            f"{values.code} is a tensor, but {user} needs a Python number",
            f"{values.code} has shape {values.shape_text}. It holds one value, but it is not a number itself; "
            "`.item()` takes the number out.",
            [Proposal(f"Take the number out of {values.code}", [values.rewrite("item")])],
        )
    proposals = []
    if values.size and (reduction := reduction_for(scene, values, values.site)):
        edit = edits.wrap(values.site, (values.spell("item") or IT).replace(IT, reduction.template(values)))
        proposals.append(Proposal(f"{reduction.verb} {values.code} first", [edit], reason=reduction.reason))
    return Diagnosis(
        f"{holds(values)}, but {user} needs one number",
        f"{why_many(scene, values)} Reduce it to a single number, or go through its values one by one.",
        proposals,
    )


def _formatted(scene: Scene) -> Operand | None:
    operation = scene.operation
    if operation.name == "round" and scene.says("__round__"):
        return operation.tensor("input")
    if operation.name not in ("format", "%") or not scene.says("format", "scalar"):
        return None
    first, *others = operation.operands
    if type(first.value) is not str:
        return first if operation.name == "format" and first.is_tensor else None
    shown = (others[0].members or others) if operation.name == "%" else _with_a_format(first.value, others, scene)
    return next((other for other in shown if other.is_tensor and other.ndim), None)


def _with_a_format(template: str, arguments: list[Operand], scene: Scene) -> list[Operand]:
    """The arguments of `template.format(...)` whose fields have a format."""
    fields = [(name, spec) for _, name, spec, _ in string.Formatter().parse(template) if name is not None]
    named = {**scene.operation.arguments, **{str(position): given for position, given in enumerate(arguments)}}
    keys = (name or str(position) for position, (name, spec) in enumerate(fields) if spec)
    return [named[key] for key in keys if key in named]
