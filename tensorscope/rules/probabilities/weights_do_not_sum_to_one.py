"""NumPy's `choice` is given weights `p` that are not a probability distribution.

Weights that are not negative are divided by their sum. Negative ones may be logits or a mistake, and get no fix.
"""

from __future__ import annotations

from tensorscope.rules.probabilities._range import outside_table, range_text
from tensorscope.scene import Diagnosis, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.edits import IT, NUMPY
from tensorscope.wording import number_text


def diagnose(scene: Scene) -> Diagnosis | None:
    weights = scene.operation.tensor("p") if scene.site.called == "choice" and scene.says("probabilities") else None
    if weights is None or weights.site is None or weights.array is None or weights.stats is None or weights.stats.nan:
        return None
    headline = f"{weights.code} is not a probability distribution"
    if (weights.stats.min or 0) < 0:
        cause = f"{range_text(weights)} If they are logits, they need a softmax."
        return Diagnosis(headline, cause, evidence=[outside_table(weights)])
    total = float(weights.array.sum(dtype="float64"))
    shown = f"{total:.8g}" if abs(total - 1) < 0.01 else number_text(total)
    # The division is done in float64, because `choice` allows less rounding error than float32 leaves.
    exact = edits.atom(weights.site) if weights.dtype == "float64" else f"{NUMPY}.float64({weights.expr})"
    normalised = edits.replace(weights.site, f"{IT} / {IT}.sum()".replace(IT, exact))
    return Diagnosis(
        headline,
        f"Its {weights.size:,} values add up to {shown}, and `choice` needs them to add up to 1.",
        [Proposal(f"Divide {weights.code} by its sum", [normalised])] if total else [],
    )
