"""A model is evaluated in training mode, or trained in evaluation mode.

It sees dropout or batch normalisation that is active while results are scored and nothing is trained on them, and a
loop that never switches back after `eval()`. It offers the missing `eval()` or `train()`, or `training=self.training`
for a functional dropout. Monte Carlo dropout, which runs the same input several times, is left alone.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tensorscope.introspect import MISSING, instance_dict
from tensorscope.rules.silent_training._loops import calls_in, outermost_loop
from tensorscope.rules.silent_values import _flow as flow
from tensorscope.scene import Operand, Proposal
from tensorscope.scene.steps import Step
from tensorscope.scene.trace import Bug, Remark, Symptom, Trace
from tensorscope.source import edits
from tensorscope.source.site import Site

_DROPOUTS = ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout")
_SCORING = flow.LOSSES | flow.COMPARISONS | {"argmax", "max", "sub", "topk", "softmax", "sigmoid"}
_ON_PURPOSE = r"mc(?![a-z])|monte|uncertain|stochastic|recalib|calibrat|adapt|on purpose|deliberate|teacher|pseudo"


def inspect(trace: Trace) -> Iterator[Bug | Remark]:
    judged: set[Site] = set()
    for step in trace.named(*_DROPOUTS, "batch_norm"):
        call = _model_call(trace, step)
        if step.layer is None or call is None or call in judged or not step.keywords.get("p", 1) or not step.output:
            continue
        following = flow.later(step.output)
        trains = step.output.node in trace.training.nodes or any(use.name == "backward" for use in following)
        is_active, in_training = step.keywords.get("training"), step.layer.settings.get("training")
        answer: Bug | Remark | None = None
        if is_active and not in_training and step.name in _DROPOUTS:
            answer = _always_on(trace, step, call)
        elif (
            is_active and not trains and not (step.grad_enabled and trace.training.passes and not _is_scored(following))
        ):
            answer = _evaluated(trace, step, call, following)
        elif not in_training and step.round > 1 and step.grad_enabled and step.output.node is not None:
            answer = _left_in_eval(trace, step, call)
        if answer:
            judged.add(call)
            yield answer


def _model_call(trace: Trace, step: Step) -> Site | None:
    """The call of the outermost model, outside any `forward`."""
    site: Site | None = step.site
    found = site
    while site:
        if getattr(site.scope.node, "name", "") == "forward":
            found = site.caller
        site = site.caller
    return found if found and found.callee and step.line.via != "library" else None


def _model(call: Site) -> Site:
    assert call.callee
    return call.receiver if call.receiver and call.called == "forward" else call.callee


def _is_scored(following: list[Step]) -> bool:
    return any(use.name in _SCORING and use.line.via != "library" and use.name != "sub" for use in following)


def _is_sampled(trace: Trace, call: Site, following: list[Step]) -> bool:
    calls = [step for step in trace.steps if step.boundary and step.site.text == call.text and step.input]
    repeated = any(a.input is b.input for a in calls for b in calls if a is not b) and not trace.training.passes
    spread = any(use.name in ("std", "var") and use.input and flow.axis_of(use) == 0 for use in following)
    site: Site | None = call
    while site and not (spread := spread or flow.says(outermost_loop(site), _ON_PURPOSE)):
        site = site.caller
    return repeated or spread


def _always_on(trace: Trace, step: Step, call: Site) -> Bug | None:
    if not step.written or step.site.argument(2, "training") or _is_sampled(trace, call, flow.later(step.output)):
        return None
    return Bug(
        f"{step.site.code} drops values although the model is in eval mode",
        "The functional dropout does not know about `eval()`: its `training` argument is True unless it is given. "
        "The predictions are therefore random.",
        [Proposal("Pass `training=self.training`", _pass_training(trace))],
        step=step,
        spoils_training=False,
    )


def _pass_training(trace: Trace) -> list[edits.Edit]:
    sites = dict.fromkeys(step.site for step in trace.named(*_DROPOUTS) if step.written and step.layer)
    return [
        edits.set_argument(site, 2, "training", "self.training") for site in sites if not site.argument(2, "training")
    ]


def _evaluated(trace: Trace, step: Step, call: Site, following: list[Step]) -> Bug | Remark | None:
    assert step.layer
    model, is_norm = _model(call), step.name == "batch_norm"
    if not step.layer.model_in_training:  # only this layer was switched on, on purpose
        return None
    if _is_sampled(trace, call, following) or step.layer.path is None or (step.layer.path == "" and not step.written):
        return None
    what = f"{'batch normalisation' if is_norm else 'dropout'} {flow.title(step)}"
    scored = any((use.name in _SCORING and not use.layer) or use.name in flow.LOSSES for use in following)
    chosen = [train for train in calls_in(call.scope, "train") if train.start < call.start]
    is_new = (
        isinstance(trace.origins.creation(model).node, ast.Call)
        and trace.origins.creation(model).unit is trace.cell.unit
    )
    learns = bool(trace.training.passes)
    in_step = learns and (loop := call.enclosing(ast.For, ast.While)) and _is_own_loop(trace, loop, call)
    is_measured = any(use.name in ("eq", "ne") for use in following) or (scored and flow.says(call, "test|val"))
    is_tried_out = is_new and not is_measured and not trace.named("load_state_dict")
    if (step.grad_enabled and not is_measured) or (not learns and (chosen or is_tried_out)) or in_step:
        return None
    if not scored and not flow.says(call, "test|val|eval|pred|infer|embed|feat"):
        return Remark(f"{model.code} runs in training mode here, with {what} active.", call)
    block = next(
        (site for site in reversed(list(call.ancestors())) if _is_no_grad(site) and site.scope == call.scope), None
    )
    start = block or (call.statement if learns else outermost_loop(call))
    changes = [edits.insert_before(start, f"{model.text}.eval()")]
    if learns and not _trains_again(trace):
        if start.enclosing(ast.For, ast.While) or start.scope != trace.cell:
            returns = start.find(ast.Return)
            first = next(iter(trace.named("backward"))).site.enclosing(ast.For, ast.While)
            forward = next((other for other in _training_calls(trace) if first and first.contains(other)), None)
            back = f"{_model(forward).text}.train()" if forward else ""
            changes.append(
                edits.insert_before(forward, back) if returns else edits.insert_after(start, f"{model.text}.train()")
            )
    effect = "uses each batch's own statistics, and learns from this data" if is_norm else "zeroes values at random"
    name = trace.variable(step.layer.model.value) if step.layer.model.value is not MISSING else None
    return Bug(
        f"{model.code} is evaluated in training mode, with {'batch normalisation' if is_norm else 'dropout'} still on",
        f"`eval()` was not called, so the {what} {effect}. The predictions are noisy, and the score is not the model's own.",
        [Proposal(f"Call `{model.text}.eval()` first", changes)],
        [trace.given(step, 0), trace.made(step)],
        step=step,
        site=call,
        symptom=None if learns else Symptom(model, _is_training, f"{model.code} is now in eval mode"),
        spoils=[name] if name and any(other.keywords.get("training") for other in trace.named("batch_norm")) else [],
    )


def _is_training(model: Operand) -> bool:
    return bool(instance_dict(model.value).get("training"))


def _is_no_grad(site: Site) -> bool:
    items = site.node.items if isinstance(site.node, ast.With) else []
    return any(word in ast.unparse(item) for item in items for word in ("no_grad", "inference_mode"))


def _is_own_loop(trace: Trace, loop: Site, call: Site) -> bool:
    """A forward pass without gradients in the very round that trains, as for choosing an action."""
    backward = [step for step in trace.named("backward") if step.site.enclosing(ast.For, ast.While) == loop]
    return any(call.start < step.site.start for step in backward)


def _training_calls(trace: Trace) -> list[Site]:
    steps = (step for step in trace.steps if step.layer and step.output and step.output.node in trace.training.nodes)
    return list(
        dict.fromkeys(call for step in steps if step.name in flow.LAYERS and (call := _model_call(trace, step)))
    )


def _trains_again(trace: Trace) -> bool:
    return any(step.line.rounds > 1 or step.loop for step in trace.named("train"))


def _left_in_eval(trace: Trace, step: Step, call: Site) -> Bug | None:
    assert step.layer
    first = step.line.steps[0].layer
    if first is None or not first.settings.get("training") or call not in _training_calls(trace):
        return None
    model = _model(call)
    switch = next((other.site for other in trace.named("eval") if other.loop), None)
    if (
        switch is None
        or _trains_again(trace)
        or (switch.receiver and "." in switch.receiver.text)
        or (switch.enclosing(ast.If)
        and flow.says(switch, "freez"))
    ):
        return None
    return Bug(
        f"{model.code} is trained in eval mode after the first evaluation",
        f"{switch.code} in {switch.where} is never undone by `train()`. From round {step.round:,} on, "
        f"{flow.title(step)} is switched off: no dropout, and no new batch statistics.",
        [
            Proposal(
                f"Call `{model.text}.train()` before each step", [edits.insert_before(call, f"{model.text}.train()")]
            )
        ],
        step=step,
        site=call,
    )
