"""A branch is combined with its own input, but convolutions without padding have made it smaller.

When those convolutions account for the whole difference, the fix pads each so that it keeps the size.
"""

from __future__ import annotations

from collections.abc import Iterator

from tensorscope.rules.broadcasting._alignment import clashing_axes, clashing_pair
from tensorscope.scene import Diagnosis, Layer, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.wording import listed


def diagnose(scene: Scene) -> Diagnosis | None:
    pair = clashing_pair(scene)
    if pair is None or pair[0].ndim < 3 or pair[0].ndim != pair[1].ndim:
        return None
    small, large = pair
    axes = clashing_axes(small.shape, large.shape)
    convolutions = list(_unpadded(scene, small, large))
    kernels = [layer.setting("kernel_size")[0] for layer in convolutions]
    lost = sum(kernel - 1 for kernel in kernels)
    if not lost or small.shape[:2] != large.shape[:2] or any(large.shape[at] - small.shape[at] != lost for at in axes):
        return None
    names = listed(layer.code for layer in convolutions)
    changes = [
        edits.set_argument(layer.constructor, 4, "padding", str(kernel // 2))
        for layer, kernel in zip(convolutions, kernels, strict=True)
    ]
    return Diagnosis(
        f"{small.code} is smaller than {large.code} after a convolution without padding",
        f"{small.code} has shape {small.shape_text} and {large.code} has shape {large.shape_text}. Without padding, "
        f"a convolution trims the border: each spatial size shrinks by {lost} through {names}.",
        [Proposal(f"Pad {names} to keep the size", changes)] if all(kernel % 2 for kernel in kernels) else [],
        clashes={small: axes, large: axes},
        confidence=55,
    )


def _unpadded(scene: Scene, branch: Operand, other: Operand) -> Iterator[Layer]:
    """The convolutions that trim `branch` and that `other` did not go through."""
    callees = (site.callee for site in branch.trail if site.callee and site not in other.trail)
    pending = [Layer(callee.text, scene.probe.look_up(callee), scene.probe) for callee in callees][::-1]
    while pending:
        layer = pending.pop(0)
        if layer.is_kind("Sequential"):
            pending[:0] = layer.children
        elif layer.is_kind("Conv1d", "Conv2d", "Conv3d"):
            kernel, steps = set(layer.setting("kernel_size")), {*layer.setting("stride"), *layer.setting("dilation")}
            if set(layer.setting("padding")) == {0} and steps == {1} and len(kernel) == 1 and kernel != {1}:
                yield layer
