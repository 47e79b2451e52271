"""Trying an edit in a rehearsal. It counts only if the unedited code fails there as it did in the kernel."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from tensorscope.frameworks.adapter import Placement
from tensorscope.introspect import MISSING
from tensorscope.limits import Deadline
from tensorscope.rehearsal.stage import Outcome, Staging, rehearse
from tensorscope.repair.plan import Plan
from tensorscope.scene import Failure
from tensorscope.source.notebook import Notebook
from tensorscope.source.site import Site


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
    def __init__(self, notebook: Notebook, failure: Failure, placement: Placement, deadline: Deadline) -> None:
        self.notebook, self.failure, self.deadline = notebook, failure, deadline
        self.placement: Placement = placement
        self._controls: dict[Staging, Outcome] = {}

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
            if trial.passed or (outcome.failure and _reached(edited, outcome)):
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
        for way in ways:
            if self.control(way).too_large and self.reproduces(shapes_only := replace(way, placement="meta")):
                yield shapes_only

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
            if changed and not any(part in outcome.values for part in ast.walk(node)):
                return False
    return True
