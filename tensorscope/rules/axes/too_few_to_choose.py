"""`topk` is asked for more entries than its axis has.

A smaller `k` would change what is measured, as with a top-5 accuracy over three classes, so no fix is offered.
"""

from __future__ import annotations

from tensorscope.scene import Diagnosis, Scene


def diagnose(scene: Scene) -> Diagnosis | None:
    operation = scene.operation
    if operation.name != "topk" or not scene.says("k out of range") or len(operation.operands) < 2:
        return None
    values, second, *others = operation.operands
    wanted = operation.setting("k", second.plain)
    axis = operation.setting("dim", others[0].plain if others and type(others[0].plain) is int else -1)
    if type(wanted) is not int or type(axis) is not int or not -values.ndim <= axis < values.ndim:
        return None
    return Diagnosis(
        f"`topk` asks for {wanted} entries, but axis {axis} of {values.code} has only {values.shape[axis]}",
        f"{values.code} has shape {values.shape_text}. Choose a smaller `k`, or check that this is the right axis.",
        clashes={values: [axis]},
    )
