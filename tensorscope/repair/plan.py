"""Which cells to run after an edit, so that the result is that of a clean run."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from tensorscope.source.effects import Effects, effects_of, names_in
from tensorscope.source.notebook import Notebook, Run
from tensorscope.source.unit import Unit
from tensorscope.wording import code, listed

_CHEAP_SECONDS = 5.0


@dataclass(frozen=True)
class Plan:
    """`twice` were changed for good. `retrained` keep the failed run's training, and `reset` lose all of theirs."""

    runs: tuple[Run, ...]
    twice: tuple[str, ...]
    retrained: tuple[str, ...]
    reset: tuple[str, ...]

    @property
    def cost(self) -> str:
        labels = [run.unit.label for run in self.runs]
        numbered = len(labels) > 1 and all(label.startswith("cell ") for label in labels)
        cells = f"cells {listed((label[5:] for label in labels), most=8)}" if numbered else listed(labels)
        seconds = sum(run.seconds for run in self.runs[:-1])
        took = f" (the earlier {'ones' if len(labels) > 2 else 'one'} took {_duration(seconds)})"
        sentences = [f"Runs {cells} again{took if seconds >= _CHEAP_SECONDS else ''}."]
        sentences += [f"{code(name)} is made anew and loses its trained weights." for name in self.reset]
        sentences += [f"{code(name)} keeps the training that it has had so far." for name in self.retrained]
        if self.twice:
            sentences.append(
                f"The first run already changed {listed(map(code, self.twice))}, and running again would do so twice."
            )
        return " ".join(sentences)


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


class Planner:
    """`ran` is the part of the last cell that has run. `is_model` says whether a name holds something trainable.

    `nudged` are models whose running statistics the failed run moved.
    """

    def __init__(
        self, notebook: Notebook, ran: Sequence[ast.AST], is_model: Callable[[str], bool], nudged: Collection[str] = ()
    ) -> None:
        self.runs, self.is_model = notebook.runs, is_model
        self._deferred: dict[str, Effects] = {}
        self._trained_by: dict[str, set[str]] = {}
        self.past = [self._effects(run.unit.tree.body) for run in self.runs]
        self.whole_last, self.past[-1] = self.past[-1], self._effects(ran)
        called = {node.attr for part in ran for node in ast.walk(part) if isinstance(node, ast.Attribute)}
        leaves_gradients = "backward" in called and "zero_grad" not in called
        touched = {name for name in self.whole_last.reads if is_model(name)} if leaves_gradients else set()
        self._only_nudged = {*nudged, *touched} - self.past[-1].trains
        self.past[-1].trains |= self._only_nudged

    def plan(self, edited: Notebook, spoiled: frozenset[str] = frozenset()) -> Plan:
        """`spoiled` are names that must be made anew whatever it costs, such as a model whose weights went NaN."""
        last = len(self.runs) - 1
        future = [*self.past[:last], self.whole_last]
        chosen = {last}
        for at, run in enumerate(self.runs):
            if run.unit in edited.edited:
                future[at] = self._effects(edited.current(run.unit).tree.body)
                chosen.add(at)
        twice: set[str] = set()
        retrained: set[str] = set()
        while True:
            before = set(chosen)
            self._add_dependents(chosen, future, edited)
            for at in sorted(chosen):
                for name in future[at].reads:
                    self._restore(name, at, chosen, twice, retrained, name in spoiled)
            if chosen == before:
                break
        made = {name for at in chosen for name in future[at].binds}
        trained = {name for effects in self.past[:last] for name in effects.trains}
        again = {name for at in chosen - {last} for name in future[at].trains}
        reset = sorted(name for name in (made & trained) - again if self.is_model(name))
        kept = sorted(name for name in retrained - made - self._only_nudged if self.is_model(name))
        return Plan(tuple(self.runs[at] for at in sorted(chosen)), tuple(sorted(twice)), tuple(kept), tuple(reset))

    def _effects(self, statements: Sequence[ast.AST]) -> Effects:
        for node in (node for statement in statements for node in ast.walk(statement)):
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(args=[first, *_])):
                    self._trained_by[name] = {held for held in names_in(first) if self.is_model(held)}
        effects = effects_of(statements, self._deferred)
        optimizers = {name for name in effects.trains if self._trained_by.get(name)}
        models = {name for name in effects.trains if self.is_model(name)}
        effects.trains = models.union(optimizers, *(self._trained_by[name] for name in optimizers))
        effects.reads |= effects.trains - effects.binds
        effects.changes |= effects.trains
        return effects

    def _add_dependents(self, chosen: set[int], future: list[Effects], edited: Notebook) -> None:
        """Cells that use what a chosen cell makes anew and feed the last cell, or that had overwritten it."""
        needed = [set(future[-1].reads) for _ in future]
        for at in range(len(future) - 2, 0, -1):
            feeds = at in chosen or (future[at].writes & needed[at] and not self.runs[at].failed)
            needed[at - 1] = (needed[at] - future[at].binds) | future[at].reads if feeds else needed[at]
        rebound: set[str] = set()
        changed: set[str] = set()
        for at, (run, effects) in enumerate(zip(self.runs, future, strict=True)):
            depends = effects.reads & changed and effects.writes & needed[at]
            if at in chosen or (not run.failed and (depends or effects.writes & rebound)):
                chosen.add(at)
                rebound |= effects.binds
                changed |= effects.writes - _unchanged_constants(run.unit, edited.current(run.unit))

    def _restore(
        self, name: str, at: int, chosen: set[int], twice: set[str], retrained: set[str], spoiled: bool
    ) -> None:
        """Choose the cell that made `name`, if the cell `at` would not find it as it did the first time."""
        later = self.past[at:]
        damaged = any(name in effects.damages for effects in later) or any(
            name in effects.binds for effects in later[1:]
        )
        if not (damaged or spoiled or any(name in effects.trains for effects in later)):
            return
        makers = [made for made in range(at) if name in self.past[made].binds - self.past[made].damages]
        if not makers:
            if damaged and (name in self.past[at].damages or not any(name in effects.binds for effects in later)):
                twice.add(name)
            return
        since = range(makers[-1], at)
        costly = sum(self.runs[cell].seconds for cell in since if name in self.past[cell].writes) > _CHEAP_SECONDS
        trained_before = any(name in self.past[cell].trains for cell in since)
        if damaged or spoiled or not (costly or trained_before):
            chosen.add(makers[-1])
        else:
            retrained.add(name)


def _unchanged_constants(old: Unit, new: Unit) -> set[str]:
    """Names such as `batch_size = 32`, which a second run leaves as they are."""
    same = {ast.dump(line) for line in old.tree.body if isinstance(line, ast.Assign) and not names_in(line)}
    lines = [line for line in new.tree.body if isinstance(line, ast.Assign) and isinstance(line.value, ast.Constant)]
    kept = [line for line in lines if ast.dump(line) in same]
    return effects_of(kept).binds - effects_of(line for line in new.tree.body if line not in kept).writes
