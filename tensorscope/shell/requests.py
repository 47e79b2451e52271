"""The front end's questions about a report, over the lab extension's comm or a widget's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tensorscope.analysis import Analysis
from tensorscope.faults import contained
from tensorscope.render.markdown import to_markdown
from tensorscope.report import encode
from tensorscope.shell.refusal import Refusal

Request = Mapping[str, Any]


def answer(analyses: Mapping[str, Analysis], request: Any) -> dict[str, Any]:
    """A reply has the request's `id`, and a `result` or an `error`."""
    if not isinstance(request, dict):
        return {"id": None, "error": "The kernel did not understand the request."}
    with contained("a request"):
        try:
            return {"id": request.get("id"), "result": _dispatch(analyses, request)}
        except Refusal as refusal:
            return {"id": request.get("id"), "error": str(refusal)}
    return {"id": request.get("id"), "error": "The kernel could not answer."}


def _dispatch(analyses: Mapping[str, Analysis], request: Request) -> Any:
    action = _ACTIONS.get(str(request.get("action")))
    if action is None:
        raise Refusal("The kernel has an older tensorscope that cannot do this.")
    analysis = analyses.get(str(request.get("report")))
    if analysis is None:
        raise Refusal("The running kernel does not know this report. Run the cell again for a fresh one.")
    return action(analysis, request)


def pick(members: Any, position: Any) -> Any:
    if type(position) is not int or not 0 <= position < len(members):
        raise Refusal("This output differs from the kernel's report. Run the cell again for a fresh one.")
    return members[position]


def _fix(analysis: Analysis, request: Request) -> dict[str, Any]:
    """`cells` are to be run in order. Each has the text that it must still hold and, if edited, its new text."""
    fix = pick(pick(analysis.report.findings, request.get("finding")).fixes, request.get("fix"))
    edited = {edit.cell_id: edit.source for edit in fix.edits}
    return {"cells": [{"id": cell, "before": analysis.sources[cell], "after": edited.get(cell)} for cell in fix.rerun]}


def _trace(analysis: Analysis, _: Request) -> dict[str, Any]:
    """The report's own cell under `%%tscope`, in the form of a fix."""
    cell = analysis.report.cell_id
    if cell is None or cell not in analysis.sources:
        raise Refusal("This report belongs to no cell.")
    before = analysis.sources[cell]
    newline = "\r\n" if "\r\n" in before else "\n"
    after = None if before.lstrip().startswith("%%tscope") else f"%%tscope{newline}{before}"
    return {"cells": [{"id": cell, "before": before, "after": after}]}


def _slice(analysis: Analysis, request: Request) -> dict[str, Any]:
    from tensorscope.shell.slices import slice_of

    position = request.get("tensor")
    return slice_of(pick(analysis.report.tensors, position), pick(analysis.values, position)(), request)


def _markdown(analysis: Analysis, _: Request) -> Any:
    return encode(to_markdown(analysis.report))


_ACTIONS: dict[str, Callable[[Analysis, Request], Any]] = {
    "fix": _fix,
    "trace": _trace,
    "slice": _slice,
    "markdown": _markdown,
}
