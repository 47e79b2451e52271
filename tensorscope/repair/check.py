"""Trying an edit in a rehearsal. It counts only if the unedited code fails there as it did in the kernel."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tensorscope.frameworks.adapter import Placement
from tensorscope.frameworks.opaque import is_opaque
from tensorscope.introspect import MISSING
from tensorscope.limits import Deadline
from tensorscope.rehearsal.sandbox import FEW_SAMPLES
from tensorscope.rehearsal.stage import Outcome, Staging, rehearse
from tensorscope.repair.plan import Plan
from tensorscope.scene import Failure, Operand
from tensorscope.source.notebook import Notebook
from tensorscope.source.site import Site
from tensorscope.source.unit import Unit


@dataclass(frozen=True)
class Trial:
    """`target` is the failing expression after the edit. `passed` says that it ran and gave a known result."""

    staging: Staging
    outcome: Outcome
    target: Site | None
    passed: bool
    repeats_error: bool

    @property
    def result(self) -> Any:
        return self.outcome.value(self.target) if self.target else MISSING

    @property
    def stood_in(self) -> bool:
        return self.target is not None and self.target.node in self.outcome.stood_in


class Checker:
    """`operands` are those of the failing expression."""

    def __init__(
        self,
        notebook: Notebook,
        failure: Failure,
        operands: Sequence[Operand],
        placement: Placement,
        deadline: Deadline,
    ) -> None:
        self.notebook, self.failure, self.deadline = notebook, failure, deadline
        self.placement: Placement = placement
        self._controls: dict[Staging, Outcome] = {}
        calls = [operand for operand in operands if operand.site and operand.site.find(ast.Call)]
        self._given = tuple(operand for operand in calls if operand.seen == "live")
        self._batch = next((operand.shape[0] for operand in operands if operand.ndim > 1), 0)

    def control(self, staging: Staging) -> Outcome:
        if staging not in self._controls:
            self._controls[staging] = rehearse(self.notebook, self.failure.frames, staging, self.deadline.share(0.25))
        return self._controls[staging]

    def reproduces(self, staging: Staging) -> bool:
        again = self.control(staging).failure
        return again is not None and again.repeats(self.failure)

    def trial(self, edited: Notebook, plan: Plan) -> Trial | None:
        """None if no rehearsal can tell whether the edit works."""
        for staging in self._stagings(plan):
            outcome = rehearse(edited, self.failure.frames, staging, self.deadline.share(0.5))
            trial = self._judge(staging, outcome, edited)
            # A given value, or a live one, may be what the edit would have changed.
            is_stale = staging.given and not _reached(edited, outcome)
            if (trial.passed and not is_stale) or (outcome.failure and _reached(edited, outcome)):
                return trial
        return None

    def _stagings(self, plan: Plan) -> Iterator[Staging]:
        """The ways of rehearsing that reproduce the error, from the most faithful to the most local."""
        cells = tuple(run.unit for run in plan.runs)
        depths = sorted({0, *range(len(self.failure.frames))[-3:]})
        ways = [Staging(cells, placement=self.placement), *(Staging((), at, self.placement) for at in depths)]
        for way in ways:
            if way.cells and not self.reproduces(way) and self.control(way).cut_short:
                way = replace(way, live_rounds=True)
            if self.reproduces(way):
                yield way
        too_large = [way for way in ways if self.control(way).too_large]
        lesser = [Staging((), depths[-1], self.placement, given=self._given)] if self._given else []
        lesser += [replace(way, batch=self._batch) for way in too_large if self._batch > FEW_SAMPLES]
        lesser += [replace(way, placement="meta") for way in too_large]
        yield from filter(self.reproduces, lesser)

    def _judge(self, staging: Staging, outcome: Outcome, edited: Notebook) -> Trial:
        target, failure, control = edited.carry(self.failure.site), outcome.failure, self.control(staging).failure
        assert control is not None
        at_target = bool(failure and target and any(frame.site.node is target.node for frame in failure.frames))
        gave_result = outcome.value(target) is not MISSING if target else outcome.finished or failure is not None
        gave_result |= target is not None and target.node in outcome.stood_in
        repeats = failure is not None and at_target and failure.message == control.message
        return Trial(staging, outcome, target, gave_result and not at_target, repeats)


def _reached(edited: Notebook, outcome: Outcome) -> bool:
    """Whether every edited line ran, so that an error speaks against the edit."""
    for original, unit in edited.edited.items():
        old = {ast.dump(node) for node in original.nodes if isinstance(node, ast.Call | ast.Assign | ast.Return)}
        for node in unit.nodes:
            changed = isinstance(node, ast.Call | ast.Assign | ast.Return) and ast.dump(node) not in old
            ran = changed and any(part in outcome.values for part in ast.walk(node))
            if changed and (not ran or (is_opaque(outcome.values.get(node)) and not _only_shows(unit, node))):
                return False
    return True


def _only_shows(unit: Unit, call: ast.AST) -> bool:
    """A call such as `plt.plot(...)`, whose unknown result is not used."""
    return isinstance(unit.parents[call], ast.Expr)
