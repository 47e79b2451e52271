"""A Python list is indexed with a tensor or array of several positions, as in `class_names[predictions]`.

The fix looks up each position in turn.
"""

from __future__ import annotations

from tensorscope.rules.scalars._reduction import holds, why_many
from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits


def diagnose(scene: Scene) -> Diagnosis | None:
    operation = scene.operation
    positions = operation.tensor("index") if operation.kind == "index" else None
    items = operation.arguments.get("input")
    if not (positions and items and items.is_sequence and positions.size > 1 and items.site and positions.site):
        return None
    proposals = []
    if positions.ndim == 1 and positions.is_integer:
        name = "position" if "i" in (items.expr, positions.expr) else "i"
        each = f"[{edits.atom(items.site)}[{name}] for {name} in {positions.expr}]"
        proposals.append(Proposal(f"Look up each value of {positions.code}", [edits.replace(scene.site, each)]))
    return Diagnosis(
        f"{holds(positions)}, but the {items.type_name} {items.code} takes one index at a time",
        f"{why_many(scene, positions)} Only tensors and arrays can be indexed with many positions at once; "
        f"a Python {items.type_name} needs a single integer.",
        proposals,
    )
