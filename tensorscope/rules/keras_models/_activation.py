"""Choosing between softmax and sigmoid for a model's outputs."""

from __future__ import annotations

from tensorscope.rules.keras_models._scoring import Scoring


def fitting_activation(scoring: Scoring) -> tuple[str, str] | None:
    """The activation and the evidence for it: the loss if it tells, and otherwise the labels."""
    kind = scoring.loss.kind
    if kind == "binary" or (kind != "other" and scoring.width > 1):
        name = "sigmoid" if kind == "binary" else "softmax"
        return name, f"The loss is {scoring.loss.code}, which goes with {name}."
    if scoring.width == 1:
        return "sigmoid", "There is one score for each label, which calls for a sigmoid."
    if scoring.rows_sum_to_one is None:
        return None
    if scoring.rows_sum_to_one:
        return "softmax", "Each row of labels marks exactly one class, which calls for softmax."
    return "sigmoid", "A row of labels can mark several classes, which calls for a sigmoid."
