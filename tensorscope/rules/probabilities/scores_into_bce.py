"""`BCELoss` or `binary_cross_entropy` is given predictions outside [0, 1].

The report shows the values that are out of range. Raw scores get the loss that takes logits, and lines that
threshold the same scores at 0.5 get a sigmoid. If the loss object also scores something else, the sigmoid goes
into this call. A final ReLU or Tanh layer is replaced by a sigmoid, and log-probabilities are exponentiated.
Values that were probabilities before some arithmetic get no fix. Clamping is never offered.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorscope.rules.probabilities._range import Step, is_outside, outside_table, range_text, steps
from tensorscope.rules.scalars._uses import everywhere
from tensorscope.scene import Diagnosis, Operand, Proposal, Scene
from tensorscope.source import edits
from tensorscope.source.edits import IT
from tensorscope.source.site import Site

_BOUNDED = ("sigmoid", "softmax")
_WRONG_ENDINGS = ("relu", "tanh", "leakyrelu")
_KEEPS_RANGE = ("", "dropout", "sum", "cat", "stack")


def diagnose(scene: Scene) -> Diagnosis | None:
    operation = scene.operation
    scores = operation.tensor("input") if operation.kind == "probability_loss" else None
    if scores is None or not scene.says("between 0 and 1", "device-side assert") or not is_outside(scores):
        return None
    history = steps(scene, scores.site) if scores.site else []
    explanation, proposals = _remedy(scene, scores, history)
    return Diagnosis(
        f"{scores.code} has values outside [0, 1], but `{operation.name}` needs probabilities",
        f"{range_text(scores)} {explanation}",
        proposals,
        evidence=[outside_table(scores)],
        confidence=60,
    )


def _remedy(scene: Scene, scores: Operand, history: list[Step]) -> tuple[str, list[Proposal]]:
    last = history[0] if history else None
    before = next((step for step in history if step.name not in _KEEPS_RANGE), None)
    if last and before and before is not last and before.name in _BOUNDED:
        return (
            f"They were probabilities after {before.site.code}, but {last.site.code} in {last.site.where} "
            "changes them afterwards. Make the sigmoid the last step."
        ), []
    if last and last.name in ("logsigmoid", "logsoftmax"):
        undo = Proposal(f"Turn {scores.code} back into probabilities", [edits.wrap(scores.site, f"{IT}.exp()")])
        return f"{last.site.code} in {last.site.where} gives their logarithms.", [undo]
    if last and last.name in _WRONG_ENDINGS:
        text = f"The last step is {last.site.code} in {last.site.where}, where a sigmoid would give probabilities."
        target = scene.operation.tensor("target")
        return text, [] if target and is_outside(target) else _sigmoid_in_place_of(scene, last.site)
    in_call = Proposal(f"Pass {scores.code} through a sigmoid", [scores.rewrite("sigmoid")])
    thresholds = [scores.rewrite("sigmoid", site) for site in _thresholded(scene, scores)]
    note = "The same scores are compared with a probability elsewhere, which needs a sigmoid too." * bool(thresholds)
    proposals = [Proposal(title, [edit, *thresholds], reason=note) for title, edit in _logit_loss(scene, scores)]
    proposals.append(Proposal(in_call.title, [*in_call.edits, *thresholds], reason=note))
    return "They look like raw scores (logits) that no sigmoid has turned into probabilities.", proposals


def _sigmoid_in_place_of(scene: Scene, ending: Site) -> list[Proposal]:
    title = f"End with a sigmoid in place of `{ending.called}`"
    if ending.called and ending.called[0].isupper():
        holder = ending.parent
        in_sequence = holder is not None and holder.called == "Sequential"  # a stored layer may be used elsewhere too
        return [Proposal(title, [edits.replace(ending, f"{edits.NN}.Sigmoid()")])] if in_sequence else []
    is_method = ending.receiver is not None and not scene.origins.is_module(ending.receiver)
    inner = ending.receiver if is_method else ending.argument(0)
    return [Proposal(title, [edits.replace(ending, f"{edits.TORCH}.sigmoid({inner.text})")])] if inner else []


def _logit_loss(scene: Scene, scores: Operand) -> Iterator[tuple[str, edits.Edit]]:
    made = scene.layer.constructor if scene.layer else scene.site
    if scene.layer and scene.site.callee and scene.site.callee.called == "BCELoss":
        made = scene.site.callee
    if made is None or made.callee is None:
        return
    name = "BCEWithLogitsLoss" if scene.layer else "binary_cross_entropy_with_logits"
    calls = (call for call in everywhere(scene, ast.Call) if call.callee and scene.site.callee)
    uses = [call.argument(0) for call in calls if scene.layer and call.called == scene.site.called]
    if all(use is None or use == scores.site or _same_scores(scene, use, scores) for use in uses):
        owner = edits.NN if scene.layer else edits.F
        renamed = edits.rename_call(made, name) if made.receiver else edits.replace(made.callee, f"{owner}.{name}")
        yield f"Use `{name}`, which applies the sigmoid itself", renamed


def _thresholded(scene: Scene, scores: Operand) -> Iterator[Site]:
    """Where the notebook treats the same scores as probabilities."""
    for site in everywhere(scene, ast.Compare, ast.Call):
        tested, limit = None, None
        if isinstance(site.node, ast.Compare):
            tested, limit = site.at(site.node.left), site.at(site.node.comparators[0])
        elif site.called in ("round", "ge", "gt") and site.receiver:
            from_module = scene.origins.is_module(site.receiver)
            tested = site.argument(0) if from_module else site.receiver
            limit = site.argument(int(from_module)) if site.called != "round" else None
        level = scene.origins.source(limit).literal if limit else 0.5
        if tested and type(level) is float and 0 < level < 1 and _same_scores(scene, tested, scores):
            yield tested


def _same_scores(scene: Scene, other: Site, scores: Operand) -> bool:
    """Whether `other` comes straight from the same model."""

    def producer(site: Site | None) -> str | None:
        history = steps(scene, site) if site else []
        return history[0].site.text if history else None

    def first_call(site: Site) -> str | None:
        calls = (step for step in scene.origins.trail(site) if step.callee and scene.origins.binding(step.callee))
        return next((call.called for call in calls), None)

    if scores.site is None or any(step.name in _BOUNDED for step in steps(scene, other)[:1]):
        return False
    made_alike = producer(other) is not None and producer(other) == producer(scores.site)
    by_name = first_call(other) is not None and first_call(other) == first_call(scores.site)
    names = [step.name for step in steps(scene, other)[:1]]
    return made_alike or (by_name and names in ([], [first_call(other)]))
