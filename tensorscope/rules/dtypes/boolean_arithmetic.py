"""A boolean tensor is subtracted or negated.

`1 - mask` becomes `~mask`, and any other difference is taken between floats.
"""

from __future__ import annotations

import ast

from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits


def diagnose(scene: Scene) -> Diagnosis | None:
    if not scene.says("the `-` operator", "numpy boolean"):
        return None
    operands = scene.operation.operands
    masks = [operand for operand in operands if operand.dtype == "bool"]
    if not masks:
        return None
    mask = masks[0]
    proposals = [Proposal(f"Cast {mask.code} to float32", [m.rewrite("cast", dtype="float32") for m in masks])]
    if operands[0].plain == 1 and mask.site:
        inverted = Proposal(f"Invert {mask.code} with `~`", [edits.replace(scene.site, f"~{edits.atom(mask.site)}")])
        around = scene.site.parent
        selects = around and (isinstance(around.node, ast.Subscript) or (around.called or "").startswith("masked_"))
        proposals.insert(0 if selects else 1, inverted)
    return Diagnosis(
        f"{mask.code} holds booleans, which cannot be subtracted",
        f"{mask.code} has shape {mask.shape_text} and dtype bool. As floats, True is 1 and False is 0; "
        "`~` swaps True and False.",
        proposals,
    )
