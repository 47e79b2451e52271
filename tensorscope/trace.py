"""The way from a cell that ran under `%%tscope` to a report."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

from tensorscope.analysis import Analysis
from tensorscope.describe import TensorList
from tensorscope.limits import Deadline
from tensorscope.rehearsal.probe import RehearsingProbe
from tensorscope.report import Finding, Report
from tensorscope.scene import Frame
from tensorscope.source.notebook import Notebook
from tensorscope.source.site import Site
from tensorscope.wording import counted


def diagnose_trace(notebook: Notebook, variables: Mapping[str, Any], deadline: Deadline) -> Analysis:
    cell = Site(notebook.cells[-1], notebook.cells[-1].tree)
    probe = RehearsingProbe(notebook, [Frame(cell, "evaluate", variables, variables)], deadline, "cpu", "live")
    stored = [site for site in cell.find(ast.Name) if isinstance(getattr(site.node, "ctx", None), ast.Store)]
    tensors, findings = TensorList(), []
    for name, site in {site.text: site for site in stored if site.scope == cell}.items():
        operand = probe.describe(probe.look_up(site), name, site)
        if not operand.is_tensor:
            continue
        tensors.add(operand, "evidence")
        stats = operand.stats
        if stats and (stats.nan or stats.inf or stats.zeros == operand.size > 1):
            what = "holds NaN" if stats.nan else "holds Inf" if stats.inf else "is all zeros"
            cause = f"{stats.nan or stats.inf or stats.zeros:,} of its {counted(operand.size, 'value')} are affected."
            findings.append(
                Finding("suspicious-values", "warning", f"{operand.code} {what}", cause, location=site.location)
            )
    title = f"This cell made {counted(len(tensors.entries), 'tensor')}"
    report = Report("trace", title, tuple(tensors.entries), tuple(findings), cell_id=notebook.runs[-1].cell_id)
    return Analysis.of(report, notebook, tensors.operands)
