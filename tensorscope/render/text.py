"""A report for a terminal."""

from __future__ import annotations

from tensorscope.report import Report
from tensorscope.wording import shape_text


def to_text(report: Report) -> str:
    lines = [] if report.findings else [f"tensorscope: {report.title}"]
    for finding in report.findings:
        lines += [f"tensorscope: {finding.headline}", finding.cause]
        for fix in (*finding.fixes, *finding.file_fixes)[:1]:
            lines += ["", f"Fix: {fix.title}"]
            lines += [f"  {line.sign} {line.text}" for edit in fix.edits for line in edit.diff]
            lines += [f"{fix.check} {fix.cost}", ""]
    for tensor in report.tensors:
        if tensor.role != "scope":
            shape = "?" if tensor.shape is None else shape_text(tensor.shape)
            lines.append(f"  {tensor.expr}: {shape} {tensor.dtype or ''} {tensor.device or ''} {tensor.summary}")
    return "\n".join([*lines, *report.omitted])
