"""From the text of a cell to the Python that runs."""

from __future__ import annotations

import re
import warnings

from IPython.core.inputtransformer2 import TransformerManager

_TRACE_LINE = re.compile(r"\A((?:[ \t]*\r?\n)*[ \t]*)%%tscope\b([^\r\n]*)")
_RUNS_ITS_BODY = re.compile(r"\A\s*%%(?:time|capture)\b[^\r\n]*\r?\n")


def trace_options(raw: str) -> list[str] | None:
    """The words after `%%tscope`, or None if the cell does not start with it."""
    found = _TRACE_LINE.match(raw)
    return found[2].partition("#")[0].split() if found else None


def drop_trace_line(lines: list[str]) -> list[str]:
    """A cleanup transformer. The cell then runs as a plain one, with its status, output and line numbers."""
    if not lines or trace_options(lines[0]) is None:
        return lines
    # Another cell magic must be the first line, and its body is numbered on its own anyway.
    return lines[1:] if lines[1:2] and lines[1].startswith("%%") else ["# " + lines[0], *lines[1:]]


def to_python(raw: str) -> str:
    """Uses a transformer of its own, as the shell's may hold the user's code."""
    manager = TransformerManager()
    manager.cleanup_transforms.append(drop_trace_line)
    body = _TRACE_LINE.sub("", raw) if _RUNS_ITS_BODY.match(_TRACE_LINE.sub("", raw)) else raw
    while found := _RUNS_ITS_BODY.match(body):
        body = body[found.end() :]
    try:
        with warnings.catch_warnings(action="ignore"):
            return manager.transform_cell(body)
    except (SyntaxError, RuntimeError):
        return ""
