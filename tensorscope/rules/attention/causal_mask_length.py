"""Hand-written attention applies its full triangular mask to a shorter sequence.

The mask is made once for the longest context. The fix cuts its last two axes to those of the scores.
"""

from __future__ import annotations

import ast

from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits


def diagnose(scene: Scene) -> Diagnosis | None:
    scores, mask = scene.operation.tensor("input"), scene.operation.tensor("mask")
    if scene.operation.kind != "masked_fill" or scores is None or mask is None or min(scores.ndim, mask.ndim) < 2:
        return None
    length, made_for = scores.shape[-1], mask.shape[-1]
    if scores.shape[-2] != length or mask.shape[-2] != made_for or mask.size != made_for**2 or made_for in (1, length):
        return None
    stored = next((site for site in mask.trail if isinstance(site.node, ast.Name | ast.Attribute)), None)
    is_whole = stored and stored.parent and not isinstance(stored.parent.node, ast.Subscript)
    size = f":{scores.expr}.size(-1)"
    cut = edits.wrap(stored, f"{edits.IT}[{'..., ' * (mask.ndim > 2)}{size}, {size}]")
    can_cut = made_for > length and is_whole and scores.expr.isidentifier()
    return Diagnosis(
        f"The causal mask covers {made_for} positions, but the sequence has {length}",
        f"{scores.code} has shape {scores.shape_text} and {mask.code} has shape {mask.shape_text}. "
        "The mask needs one row and one column for each position of this sequence.",
        [Proposal("Cut the mask to the length of the sequence", [cut])] if can_cut else (),
        clashes={scores: [-2, -1], mask: [-2, -1]},
        confidence=70 if can_cut else 40,
    )
