"""A report together with what the live kernel needs to answer questions about it."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tensorscope.report import Report
from tensorscope.scene import Operand
from tensorscope.source.notebook import Notebook


@dataclass(frozen=True)
class Analysis:
    """`sources` is the text of each cell that a fix edits or runs. `values[i]()` is tensor `i`, or None once freed."""

    report: Report
    sources: Mapping[str, str]
    values: Sequence[Callable[[], Any]]

    @classmethod
    def of(cls, report: Report, notebook: Notebook | None, operands: Sequence[Operand]) -> Analysis:
        used = {cell for finding in report.findings for fix in finding.fixes for cell in fix.rerun} | {report.cell_id}
        sources = {run.cell_id: run.raw for run in notebook.runs if run.cell_id in used} if notebook else {}
        return cls(report, sources, [weakly(operand.value) for operand in operands])


def weakly(value: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(value)
    except TypeError:
        return _gone


def _gone() -> None:
    return None
