"""A fill value such as -1e9 does not fit the tensor's dtype.

float16 ends at 65504, and integers have no infinity. The fix fills with the dtype's own limit, or
casts an integer tensor to float32.
"""

from __future__ import annotations

from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits
from tensorscope.wording import number_text


def diagnose(scene: Scene) -> Diagnosis | None:
    if not scene.says("without overflow") or not scene.operation.tensors:
        return None
    tensor, value = scene.operation.tensors[0], scene.operation.operands[-1]
    number = value.plain
    if not isinstance(number, int | float) or tensor.site is None:
        return None
    if tensor.is_float:
        end = "min" if number < 0 else "max"
        limit = f"{edits.TORCH}.finfo({edits.atom(tensor.site)}.dtype).{end}"
        proposal = Proposal(f"Fill with the {end}imum of {tensor.dtype}", [edits.replace(value.site, limit)])
    else:
        proposal = Proposal(f"Cast {tensor.code} to float32", [tensor.rewrite("cast", dtype="float32")])
    in_place = scene.operation.kind == "store" or scene.operation.name.endswith("_")
    return Diagnosis(
        f"{number_text(number)} does not fit into {tensor.code}, which is {tensor.dtype}",
        f"{tensor.code} keeps its dtype when it is filled, and {value.code} lies outside the range of {tensor.dtype}.",
        [proposal] if tensor.is_float or not in_place else [],
    )
