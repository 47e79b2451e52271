"""Class numbers meet a row of probabilities per sample, in a hand-written cross-entropy or its gradient.

Those formulas need one-hot rows. A trailing axis would run too, but would scale each row by its class number.
Zeros and ones count as classes only if they are named as labels, since they may be a mask.
"""

from __future__ import annotations

import math

from tensorscope.rules.broadcasting._alignment import clashing_pair
from tensorscope.rules.scalars._uses import words
from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.edits import IT, NUMPY, F, module

_LABEL_WORDS = {"y", "yb", "label", "labels", "target", "targets", "classes"}
_PROBABILITY_WORDS = {"softmax", "prob", "probs", "probabilities", "logp", "logprobs"}
_ONE_HOT = {
    "torch": f"{F}.one_hot({IT}, {{}})",
    "numpy": f"{NUMPY}.eye({{}})[{IT}]",
    "jax": f"{module('jax')}.nn.one_hot({IT}, {{}})",
    "tensorflow": f"{module('tensorflow')}.one_hot({IT}, {{}})",
}


def diagnose(scene: Scene) -> Diagnosis | None:
    pair = clashing_pair(scene) if scene.operation.name in ("*", "-") else None
    if pair is None:
        return None
    labels, rows = pair
    if labels.shape != rows.shape[:-1] or not (_are_classes(labels, rows.shape[-1]) and _are_probabilities(rows)):
        return None
    classes, template = rows.shape[-1], _ONE_HOT.get(rows.framework)
    encode = edits.wrap(labels.site, template.format(classes)) if template else edits.IMPOSSIBLE
    return Diagnosis(
        f"{labels.code} holds class numbers, but {rows.code} has a column for each class",
        f"{labels.code} has shape {labels.shape_text} and {rows.code} has shape {rows.shape_text}. This formula needs "
        f"one-hot labels: a row of {classes} values per sample, with a 1 in the column of its class.",
        [Proposal(f"Turn {labels.code} into one-hot rows", [encode])],
        clashes={labels: [-1], rows: [-1]},
        confidence=65,
    )


def _are_classes(labels: Operand, count: int) -> bool:
    is_named, stats = bool(words(labels.expr) & _LABEL_WORDS), labels.stats
    if not labels.is_integer or stats is None or stats.min is None or stats.max is None:
        return labels.is_integer and is_named
    return stats.min >= 0 and stats.max < count and (is_named or stats.max > 1)


def _are_probabilities(rows: Operand) -> bool:
    """Or their logs. Under `jit` there are no values, and names decide."""
    if rows.array is None:
        return bool(words(" ".join([rows.expr, *(step.called or "" for step in rows.trail[:3])])) & _PROBABILITY_WORDS)
    values = math.e**rows.array if (rows.array <= 0).all() else rows.array
    return bool((abs(values.sum(axis=-1) - 1) < 1e-2).all())
