"""Running one mutant as a user would: up to its error, one click, and on to the end."""

from __future__ import annotations

import contextlib
import functools
import io
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from benchmarks.mutations.mutants import Cells, Mutant, correct_notebooks
from tests.support.notebook import Notebook, Result

VERDICTS = ("fixed", "no fix", "fails again", "wrong")


@dataclass(frozen=True)
class Score:
    """`verdict` is None for a mutant that raises nothing."""

    mutant: Mutant
    verdict: str | None
    explained: bool = False
    detail: str = ""


def numbers(value: Any) -> list[float]:
    if isinstance(value, list | tuple):
        return [number for member in value for number in numbers(member)]
    return list(np.ravel(value.detach() if isinstance(value, torch.Tensor) else value).astype(float))


def run_from(notebook: Notebook, cells: Cells, start: int) -> tuple[int, Result | None]:
    """The position and result of the first cell that fails."""
    for position in range(start, len(cells)):
        result = notebook.run_cell(cells[position], f"cell-{position}")
        if result.error:
            return position, result
    return len(cells), None


@functools.cache
def expected(name: str) -> list[float]:
    with Notebook() as notebook:
        _, failed = run_from(notebook, correct_notebooks()[name], 0)
        assert failed is None, (name, failed.error)
        return numbers(notebook["result"])


def score(mutant: Mutant) -> Score:
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        wanted = expected(mutant.notebook)
        with Notebook() as notebook:
            position, failed = run_from(notebook, mutant.cells, 0)
            if failed is None:
                return Score(mutant, None)
            said = f"{failed.rule}: {failed.finding['headline']}" if failed.finding else repr(failed.error)[:200]
            if not failed.fixes:
                return Score(mutant, "no fix", bool(failed.finding), said)
            said += f" => {failed.added()}"
            rerun = notebook.apply(failed.fixes[0])
            later = rerun if rerun.error else run_from(notebook, mutant.cells, position + 1)[1]
            if later:
                return Score(mutant, "fails again", True, f"{said} then {later.error!r:.120}")
            got = numbers(notebook["result"])
            same = len(got) == len(wanted) and np.allclose(got, wanted, rtol=1e-3, atol=1e-4)
            return Score(mutant, "fixed" if same else "wrong", True, said)
