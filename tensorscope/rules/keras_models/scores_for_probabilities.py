"""A Keras metric or loss that needs probabilities gets raw scores.

Older Keras stops with "predictions must be >= 0". The scores are traced to the model's last layer, and the fix gives
it softmax or sigmoid, chosen from the loss and the labels. Where the scores are meant to be logits, the fix converts
them for the metric alone.
"""

from __future__ import annotations

from tensorscope.rules.keras_models._activation import fitting_activation
from tensorscope.rules.keras_models._run import as_array, run_behind
from tensorscope.rules.keras_models._scoring import Loss, Scoring, loss_of
from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.wording import number_text

TF = edits.module("tensorflow")


def diagnose(scene: Scene) -> Diagnosis | None:
    if not scene.says("predictions must be >= 0", "predictions must be <= 1", "predictions must be in [0, 1]"):
        return None
    labels, scores = scored_pair(scene)
    if labels is None or scores is None or scores.stats is None:
        return None
    run = run_behind(scores)
    outputs = (-1, *scores.shape[1:]) if scores.ndim > 1 else (-1, 1)
    scoring = Scoring(labels, outputs, loss_of(run) if run else Loss(None, None, []), run, scores)
    low, high = (number_text(bound or 0) for bound in (scores.stats.min, scores.stats.max))
    cause = f"Its values run from {low} to {high}, and the metric compares each with a threshold between 0 and 1."
    if scores.is_integer:
        headline, cause = f"{scores.code} holds class numbers, but the metric is for two classes", cause
        return Diagnosis(headline, cause, (), scoring.tensors, confidence=80)
    kind = "negative scores" if (scores.stats.min or 0) < 0 else "scores above 1"
    if scoring.head and scoring.activation:
        has = "no activation" if scoring.activation == "linear" else f"the activation `{scoring.activation}`"
        cause += f" They are raw logits: {scoring.source} has {has}."
    else:
        cause += " They look like raw logits."
    return Diagnosis(
        f"{scores.code} holds {kind}, but the metric needs probabilities",
        cause,
        _proposals(scoring, scores),
        scoring.tensors,
        evidence=scoring.evidence,
        confidence=85,
    )


def scored_pair(scene: Scene) -> list[Operand | None]:
    sites = scene.site.argument(0, "y_true"), scene.site.argument(1, "y_pred")
    operands = [site and as_array(scene.probe.evaluate(site)) for site in sites]
    for at, role in enumerate(("y_true", "y_pred")):
        site, kept = sites[at], scene.library_frame("update_state")
        if site and kept and not ((operand := operands[at]) and operand.is_tensor):
            operands[at] = scene.probe.describe(kept.variables.get(role), site.text, site)
    return operands


def _proposals(scoring: Scoring, scores: Operand) -> list[Proposal]:
    choice = fitting_activation(scoring)
    if choice is None:
        return []
    name, reason = choice
    tested = f"{name} gives values from 0 to 1"
    function = f"{TF}.sigmoid" if name == "sigmoid" else f"{TF}.nn.softmax"
    converted = [edits.wrap(scores.site, f"{function}({edits.IT})")]
    proposals = [Proposal(f"Apply {name} to {scores.code}", converted, reason=reason, precondition=tested)]
    if scoring.head and not scoring.loss.takes_logits and scoring.loss.value is not None:
        title = f"Give {scoring.head.code} a {name} activation"
        proposals.insert(0, Proposal(title, scoring.activate(name), reason=reason, precondition=tested))
    return proposals
