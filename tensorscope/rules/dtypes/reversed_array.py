"""A reversed NumPy view is turned into a tensor.

`[::-1]` and `np.flip` give arrays with negative strides, which tensors cannot have. The fix copies the array.
"""

from __future__ import annotations

from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits


def diagnose(scene: Scene) -> Diagnosis | None:
    if not scene.says("negative strides"):
        return None
    array = next((operand for operand in scene.call.tensors if operand.framework == "numpy"), None)
    if array is None:
        return None
    flip = next((site for site in array.trail if "::-1" in site.text or "flip" in (site.called or "")), None)
    return Diagnosis(
        f"{array.code} is a reversed view, which cannot become a tensor",
        f"{f'{flip.code} in {flip.where}' if flip else 'Reversing an axis'} does not move any data: it walks the "
        "same memory backwards, with a negative stride. A tensor needs a copy in the new order.",
        [Proposal(f"Copy {array.code} first", [edits.wrap(array.site, f"{edits.IT}.copy()")])],
    )
