"""TensorBoard's `add_image` or `add_images` is given another layout than it expects.

The fix logs a batch with `add_images`, and names any other layout with `dataformats`.
"""

from __future__ import annotations

from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits

_CHANNELS = (1, 3, 4)
_DEFAULTS = {"add_image": "CHW", "add_images": "NCHW"}
_MEANINGS = {"N": "batch", "C": "channels", "H": "height", "W": "width"}


def diagnose(scene: Scene) -> Diagnosis | None:
    call = scene.call
    if call.name not in _DEFAULTS or not call.tensors:
        return None
    image = call.tensors[0]
    expected, found = call.setting("dataformats", _DEFAULTS[call.name]), _layout(image.shape)
    if not isinstance(expected, str) or found == expected:
        return None
    cause = f"`{call.name}` reads its axes as {expected}: {_spelt(expected)}. {image.code} has shape {image.shape_text}"
    if found is None:
        return Diagnosis(
            f"{image.code} is not an image that `{call.name}` can log", f"{cause}, and an image has 1, 3 or 4 channels."
        )
    name = "add_images" if "N" in found else "add_image"
    changes = [edits.rename_call(scene.site, name)] if name != call.name else []
    if found != _DEFAULTS[name] or "dataformats" in call.arguments:
        changes.append(edits.set_argument(scene.site, 4, "dataformats", f'"{found}"'))
    is_batch = name != call.name and "N" in found
    return Diagnosis(
        f"{image.code} is a batch of {image.shape[0]} images, but `add_image` logs one"
        if is_batch
        else f"{image.code} is laid out as {found}, but `{call.name}` expects {expected}",
        f"{cause}, which reads as {_spelt(found)}.",
        [Proposal("Log the batch with `add_images`" if is_batch else f"Log {image.code} as {found}", changes)],
    )


def _spelt(layout: str) -> str:
    return ", ".join(_MEANINGS.get(letter, letter) for letter in layout)


def _layout(shape: tuple[int, ...]) -> str | None:
    if len(shape) not in (3, 4):
        return "HW" if len(shape) == 2 else None
    batch = "N" * (len(shape) - 3)
    return f"{batch}CHW" if shape[-3] in _CHANNELS else f"{batch}HWC" if shape[-1] in _CHANNELS else None
