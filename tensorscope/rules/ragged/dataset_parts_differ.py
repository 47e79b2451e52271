"""The tensors of a `TensorDataset` have different numbers of rows.

If one belongs to another split, and the variable that is named like its partner (`X_val` for `y_val`) has the right
size, the fix uses that one. Rows are never cut off, as they might then no longer pair up.
"""

from __future__ import annotations

from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.wording import counted


def diagnose(scene: Scene) -> Diagnosis | None:
    parts = scene.call.tensors if scene.call.name == "TensorDataset" and scene.says("size mismatch") else []
    other = next((part for part in parts if part.shape[:1] != parts[0].shape[:1]), None)
    if other is None or not other.ndim:
        return None
    first = parts[0]
    return Diagnosis(
        f"{first.code} has {counted(first.shape[0], 'sample')}, but {other.code} has {other.shape[0]:,}",
        f"{first.code} has shape {first.shape_text} and {other.code} has shape {other.shape_text}. `TensorDataset` "
        "pairs them row by row, so both need their samples on axis 0, and equally many.",
        _same_split(scene, other, first) or _same_split(scene, first, other),
        clashes={first: [0], other: [0]},
    )


def _same_split(scene: Scene, wrong: Operand, kept: Operand) -> list[Proposal]:
    _, joint, split = kept.expr.partition("_")
    name = f"{wrong.expr.partition('_')[0]}{joint}{split}"
    partner = scene.probe.describe(scene.failure.frames[-1].variables.get(name), name)
    if not split or partner.shape != (kept.shape[0], *wrong.shape[1:]):
        return []
    return [Proposal(f"Pair {kept.code} with {partner.code}", [edits.replace(wrong.site, name)])]
