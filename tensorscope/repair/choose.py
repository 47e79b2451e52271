"""Trying a diagnosis's proposals, mending what they uncover further on, and ranking those that hold."""

from __future__ import annotations

import ast
import enum
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from tensorscope.capture.scene import could_be_about_tensors, is_about_tensors, placement_for, scene_of
from tensorscope.limits import Deadline
from tensorscope.rehearsal.lookup import children_of
from tensorscope.rehearsal.sandbox import FEW_SAMPLES
from tensorscope.repair.apply import apply_edits
from tensorscope.repair.check import Checker, Trial
from tensorscope.repair.fix import changes_a_file, make_fix
from tensorscope.repair.plan import Plan, Planner
from tensorscope.repair.progress import nudged, what_ran
from tensorscope.report import Checked, Fix
from tensorscope.scene import Diagnosis, Failure, Operand, Probe, Proposal, Scene
from tensorscope.source.notebook import Notebook
from tensorscope.wording import code, number_text

_MOST_FIXES = 3
_LEFT_FOR_ALTERNATIVES = 0.7
_LONGEST_CHAIN = 6

Explain = Callable[[Scene], Iterable[tuple[str, Diagnosis]]]


class Grade(enum.IntEnum):
    RUNS_THROUGH = 0
    NEEDS_OTHER_FIXES = 1
    STOPS_LATER = 2
    NOT_REHEARSED = 3


@dataclass(frozen=True)
class Choice:
    proposal: Proposal
    fix: Fix
    in_file: bool
    grade: Grade


@dataclass(frozen=True)
class _Attempt:
    edited: Notebook
    plan: Plan
    trial: Trial
    grade: Grade = Grade.RUNS_THROUGH
    further: tuple[str, ...] = ()


def is_model(probe: Probe) -> Callable[[str], bool]:
    variables = probe.variables()

    def test(name: str) -> bool:
        value = variables.get(name)
        return children_of(value) is not None or probe.describe(value, name).requires_grad

    return test


class Repairer:
    """`explain` runs the rules, on the failure that a rehearsal meets after the first one is mended."""

    def __init__(
        self, failure: Failure, scene: Scene, notebook: Notebook, deadline: Deadline, explain: Explain
    ) -> None:
        probe = scene.probe
        self.probe, self.notebook, self.deadline, self.explain = probe, notebook, deadline, explain
        self.planner = Planner(notebook, what_ran(failure.frames), is_model(probe), nudged(failure, probe))
        self.checker = Checker(notebook, failure, scene.call.operands, placement_for(failure), deadline)

    def choose(self, rule: str, proposals: Sequence[Proposal]) -> list[Choice]:
        """The proposals that hold, best first."""
        choices: dict[tuple[str, ...], Choice] = {}
        for proposal in proposals:
            found = sum(choice.grade == Grade.RUNS_THROUGH for choice in choices.values())
            if found >= _MOST_FIXES or (found and self.deadline.left < self.deadline.seconds * _LEFT_FOR_ALTERNATIVES):
                break
            edited = apply_edits(self.notebook, proposal.edits)
            if edited and (choice := self._try(rule, proposal, edited)):
                choices.setdefault(tuple(str(edit.diff) for edit in choice.fix.edits), choice)
        ranked = sorted(choices.values(), key=lambda choice: choice.grade)
        return [choice for choice in ranked if choice.grade == ranked[0].grade][:_MOST_FIXES]

    def _try(self, rule: str, proposal: Proposal, edited: Notebook) -> Choice | None:
        plan = self.planner.plan(edited)
        trial = self.checker.trial(edited, plan) if self.deadline.left > 0 else None
        if trial is None:
            if not (proposal.precondition or proposal.certain):
                return None
            tested = f"Checked only what the call requires: {proposal.precondition}."
            check = tested if proposal.precondition else "Not checked: this code cannot be tried without running it."
            fix = make_fix(proposal.title, edited, plan, "precondition" if proposal.precondition else None, check)
            return Choice(proposal, fix, changes_a_file(edited), Grade.NOT_REHEARSED)
        attempt = self._follow(rule, _Attempt(edited, plan, trial))
        if attempt is None:
            return None
        result = self.probe.describe(attempt.trial.result, "the result", None, "recomputed")
        if proposal.accept and not (result.known and proposal.accept(result)):
            return None
        fix = make_fix(proposal.title, attempt.edited, attempt.plan, *_verdict(attempt, result))
        return Choice(proposal, fix, changes_a_file(attempt.edited), attempt.grade)

    def _follow(self, rule: str, attempt: _Attempt) -> _Attempt | None:
        """Go on until the cells run through, or stop for a reason that the edit cannot have caused."""
        trial, failure = attempt.trial, attempt.trial.outcome.failure
        if failure is None:
            return attempt if trial.passed else None
        if trial.repeats_error or len(attempt.further) >= _LONGEST_CHAIN or self.deadline.left <= 0:
            return None
        next_scene = scene_of(failure, attempt.edited, self.deadline, "recomputed")
        for next_rule, diagnosis in self.explain(next_scene):
            # Rounds were left out, so sizes may differ from the real ones: only the same mistake is trusted.
            for proposal in diagnosis.proposals[:3] if next_rule == rule or not trial.outcome.cut_short else ():
                if mended := self._extend(rule, attempt, proposal, next_rule == rule):
                    return mended
        if not trial.passed:
            return None
        if trial.outcome.cut_short and not any(frame.site.enclosing(ast.For, ast.While) for frame in failure.frames):
            return attempt
        unrelated = not (could_be_about_tensors(failure.error) and is_about_tensors(next_scene))
        return replace(attempt, grade=Grade.STOPS_LATER) if unrelated else None

    def _extend(self, rule: str, attempt: _Attempt, proposal: Proposal, same_mistake: bool) -> _Attempt | None:
        edited = apply_edits(attempt.edited, proposal.edits)
        plan = edited and self.planner.plan(edited)
        trial = edited and plan and self.checker.trial(edited, plan)
        if not (edited and plan and trial):
            return None
        before, after = attempt.trial.outcome.failure, trial.outcome.failure
        assert before is not None
        place = edited.carry(before.site)
        if after and after.site == place and after.message == before.message:
            return None
        result = self.probe.describe(trial.outcome.value(place), "the result") if place else None
        if proposal.accept and not (result and result.known and proposal.accept(result)):
            return None
        grade = attempt.grade if same_mistake else Grade.NEEDS_OTHER_FIXES
        return self._follow(rule, _Attempt(edited, plan, trial, grade, (*attempt.further, proposal.title)))


def _verdict(attempt: _Attempt, result: Operand) -> tuple[Checked, str]:
    trial = attempt.trial
    if trial.stood_in:
        checked: Checked = "precondition"
        text = "Checked on copies: the arguments are now what the call requires. The call itself was not made."
    elif trial.staging.placement == "meta":
        checked, text = "shapes", f"Checked on shapes only, as the values could not be copied{_gives(result)}."
    elif result.device == "meta":
        checked, text = "shapes", f"Checked on shapes only, as meta tensors hold no values{_gives(result)}."
    elif trial.staging.batch:
        checked, text = "values", f"Checked on copies of the first {FEW_SAMPLES} samples of the batch{_gives(result)}."
    else:
        checked, text = "values", f"Checked on copies of your tensors{_gives(result)}."
    if attempt.further:
        further = "; ".join(title[0].lower() + title[1:] for title in attempt.further)
        text += f" It also mends what would fail next: {further}."
    if attempt.grade == Grade.STOPS_LATER and (later := trial.outcome.failure):
        text += f" The run may still stop at {later.site.where}, with {code(later.error_name)}."
    return checked, text


def _gives(result: Operand) -> str:
    if result.is_tensor:
        return f": gives {'one number' if not result.ndim else 'shape ' + result.shape_text}"
    return f": gives {number_text(result.value)}" if type(result.value) in (int, float) else ""
