"""Interleaved samples are reshaped to one row for each frame, without a column for each channel.

The fix adds the channels as a second axis.
"""

from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits


def diagnose(scene: Scene) -> Diagnosis | None:
    call = scene.operation
    samples, frames = call.tensor("input"), call.setting("shape")
    if call.kind != "reshape" or samples is None or samples.framework != "array" or type(frames) is not int:
        return None
    if frames <= 0 or samples.size % frames:
        return None
    channels = samples.size // frames
    edit = edits.wrap(call.arguments["shape"].site, f"({edits.IT}, {channels})")
    return Diagnosis(
        f"{samples.code} holds {channels} channels",
        f"Its {samples.size} samples are {channels} for each of {frames} frames.",
        [Proposal("Give each channel a column", [edit])],
        confidence=90,
    )
