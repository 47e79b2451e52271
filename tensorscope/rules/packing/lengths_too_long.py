"""A length is greater than the number of steps in the padded batch.

Packing may let this through, so the error often comes from the recurrent layer after it. If the sequences were
cut to a maximum length, the fix caps the lengths too. If a strided layer shortened them, no fix is offered.
"""

from __future__ import annotations

import ast

from tensorscope.rules.packing._packing import Packing, bars
from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.edits import IT
from tensorscope.source.site import Site


def diagnose(scene: Scene) -> Diagnosis | None:
    packing = Packing.of(scene) or _earlier_packing(scene)
    if packing is None or packing.sizes is None:
        return None
    (count, steps), lengths, padded = packing.sizes, packing.values, packing.padded
    long = [position for position, length in enumerate(lengths) if length > steps]
    if not long or len(lengths) != count:
        return None
    cause = (
        f"Sequence {long[0]} is said to have {lengths[long[0]]} steps, but {padded.code} has shape {padded.shape_text}."
    )
    proposals = []
    shortener = next((site for site in padded.trail if _may_shorten(scene, site)), None)
    if shortener and isinstance(shortener.node, ast.Subscript):
        cause += f" {shortener.code} in {shortener.where} cuts the sequences, and the lengths were not cut with them."
        limit = f"{edits.atom(padded.site)}.size({int(packing.batch_first)})" if padded.site else steps
        capped = f"{IT}.clamp(max={limit})" if packing.lengths.is_tensor else f"[min(n, {limit}) for n in {IT}]"
        proposals.append(
            Proposal(f"Cap {packing.lengths.code} at the padded length", [edits.wrap(packing.lengths.site, capped)])
        )
    elif shortener:
        cause += f" {shortener.code} in {shortener.where} may shorten the sequences; the lengths must shrink with them."
    return Diagnosis(
        f"{packing.lengths.code} goes up to {max(lengths)}, but {padded.code} has only {steps} steps",
        cause,
        proposals,
        [packing.lengths, padded],
        evidence=[bars("Lengths", lengths, long)],
        confidence=80,
    )


def _earlier_packing(scene: Scene) -> Packing | None:
    """The packing behind a packed sequence that is shorter than it claims."""
    packed = next((operand for operand in scene.call.operands if operand.type_name == "PackedSequence"), None)
    call = next((site for site in (packed.trail if packed else ()) if site.called == "pack_padded_sequence"), None)
    if packed is None or call is None:
        return None
    data, batch_sizes = packed.members[:2]
    padded, lengths = call.argument(0, "input"), call.argument(1, "lengths")
    if not (padded and lengths and data.ndim) or batch_sizes.array is None or batch_sizes.array.sum() <= data.shape[0]:
        return None
    first, probe = call.argument(2, "batch_first"), scene.probe
    batch = probe.evaluate(padded)
    batch = batch if batch.is_tensor else probe.replayed(padded)
    return Packing(batch, probe.evaluate(lengths), bool(first and probe.evaluate(first).plain))


def _may_shorten(scene: Scene, site: Site) -> bool:
    if isinstance(site.node, ast.Subscript):
        return any(isinstance(part, ast.Slice) and part.upper and not part.step for part in ast.walk(site.node.slice))
    name = f"{scene.probe.callee_name(site)} {site.called}".lower()
    return any(word in name for word in ("conv", "pool", "cnn", "sequential"))
