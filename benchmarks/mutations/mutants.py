"""Every notebook with every mistake at every place where it fits."""

from __future__ import annotations

import ast
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.mutations.mistakes import MISTAKES
from tensorscope.repair.apply import apply_edits
from tensorscope.source.notebook import Notebook, Run
from tensorscope.source.site import Site

Cells = tuple[str, ...]


@dataclass(frozen=True)
class Mutant:
    notebook: str
    mistake: str
    line: str
    cells: Cells


def correct_notebooks() -> dict[str, Cells]:
    """Each ends by setting `result`."""
    files = sorted((Path(__file__).parent / "notebooks").glob("*.py"))
    return {file.stem: tuple(cell.strip() for cell in re.split(r"(?m)^# %%\n", file.read_text())[1:]) for file in files}


def mutants(seed: int) -> Iterator[Mutant]:
    rng = random.Random(seed)
    for name, cells in correct_notebooks().items():
        notebook = Notebook(tuple(Run(str(at), cell, at, str) for at, cell in enumerate(cells)))
        sites = [site for unit in notebook.cells for site in Site(unit, unit.tree).find(ast.expr, ast.stmt)]
        made = set()
        for site in sites:
            for mistake, make in MISTAKES.items():
                for broken in filter(None, (apply_edits(notebook, [edit]) for edit in make(site, rng))):
                    texts = tuple(unit.raw for unit in broken.cells)
                    old, new = site.unit.raw.splitlines(), broken.current(site.unit).raw.splitlines()
                    changed = next((line for line in new if line not in old), f"without {site.text[:60]}")
                    if texts not in made:
                        made.add(texts)
                        yield Mutant(name, mistake, changed.strip(), texts)
