"""The x and y values of a plot do not pair up, or have too many axes.

Extra axes of size 1 are dropped. Different lengths are explained and get no fix, because the x values
say what the points mean: epochs, batches or time.
"""

from __future__ import annotations

from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.wording import code


def diagnose(scene: Scene) -> Diagnosis | None:
    if not scene.says("x and y must", "x and y can be no greater"):
        return None
    data = [
        operand
        for operand in scene.call.operands
        if operand.is_tensor or operand.is_sequence or operand.type_name == "range"
    ][:2]
    if not any(operand.is_tensor for operand in data):
        return None
    padded = [o for o in data if o.ndim > 1 and (o.shape[0] == 1 or o.ndim > 2) and 1 in o.shape]
    name = code(scene.call.name)
    if padded:
        return Diagnosis(
            f"{padded[0].code} has extra axes of size 1, so {name} cannot pair up its points",
            f"{padded[0].code} has shape {padded[0].shape_text}, and {name} needs the points along the first axis.",
            [
                Proposal(
                    f"Drop the axes of size 1 from {padded[0].code}",
                    [edits.wrap(o.site, f"{edits.IT}.squeeze()") for o in padded],
                )
            ],
        )
    sizes = " and ".join(f"{operand.code} has {_size(operand)}" for operand in data)
    if scene.says("no greater"):
        return Diagnosis(
            f"{name} draws lines, but got more than two axes", f"{sizes}. Pick the series to draw with an index."
        )
    return Diagnosis(f"{name} got different numbers of x and y values", f"{sizes}. Every point needs one of each.")


def _size(operand: Operand) -> str:
    if operand.is_tensor:
        return f"shape {operand.shape_text}"
    return f"length {len(operand.value) if type(operand.value) is range else len(operand.members)}"
