"""One cell or file: the text that the user typed, the Python that ran, and the map between them."""

from __future__ import annotations

import ast
import bisect
import itertools
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar, cast

from tensorscope import limits

T = TypeVar("T")

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_PROMPT = re.compile(r"\s*(?:>>> ?|\.\.\.:? ?|In \[\d+\]: )?\s*(?:%time\s+)?")
_TIMED_LINE = re.compile(r"^([ \t]*)get_ipython\(\)\.run_line_magic\('time', (.+)\)$", re.MULTILINE)


def split_lines(text: str) -> list[str]:
    """Lines with their endings, split only where Python splits them."""
    return _LINE.findall(text)


def without_timing(python: str) -> str:
    """Put each `%time` statement back in the place of the call that IPython made of it."""

    def statement(call: re.Match[str]) -> str:
        try:
            text = ast.literal_eval(call[2])
            return call[1] + text if ast.parse(text).body and "\n" not in text else call[0]
        except (SyntaxError, ValueError, TypeError):
            return call[0]

    return _TIMED_LINE.sub(statement, python)


@dataclass(frozen=True)
class Patch:
    start: int
    stop: int
    text: str


@dataclass(eq=False)
class Unit:
    """A cell has a `cell_id` while it can be edited. An edited unit remembers its `parent` and `patches`."""

    raw: str
    python: str
    label: str
    cell_id: str | None = None
    path: str | None = None
    parent: Unit | None = None
    patches: tuple[Patch, ...] = ()
    _facts: dict[object, object] = field(default_factory=dict, repr=False)

    @cached_property
    def parsed(self) -> ast.Module | None:
        if len(self.python) > limits.CELL_CHARACTERS:
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self.python)
        except (SyntaxError, ValueError, RecursionError):
            return None

    @cached_property
    def tree(self) -> ast.Module:
        return self.parsed or ast.Module([], [])

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    @cached_property
    def nodes(self) -> list[ast.expr | ast.stmt]:
        return [node for node in self.parents if isinstance(node, ast.expr | ast.stmt)]

    def cached(self, key: object, work_out: Callable[[], T]) -> T:
        """For facts about the tree, which many rules ask for and which hold as long as the unit does."""
        if key not in self._facts:
            self._facts[key] = work_out()
        return cast(T, self._facts[key])

    @property
    def original(self) -> Unit:
        return self.parent.original if self.parent else self

    @cached_property
    def newline(self) -> str:
        return "\r\n" if "\r\n" in self.raw else "\n"

    @cached_property
    def python_lines(self) -> list[str]:
        return split_lines(self.python)

    @cached_property
    def raw_lines(self) -> list[str]:
        return split_lines(self.raw)

    @cached_property
    def _raw_starts(self) -> list[int]:
        return [0, *itertools.accumulate(len(line) for line in self.raw_lines)]

    @cached_property
    def _line_offsets(self) -> list[int | None]:
        """Where each Python line starts in the raw text. A line that IPython rewrote has no place."""
        offsets: list[int | None] = []
        raw = [line.rstrip("\r\n") for line in self.raw_lines]
        cursor = 0
        for line in (line.rstrip("\r\n") for line in self.python_lines):
            offsets.append(None)
            if not line.strip():
                continue
            for number in range(cursor, min(len(raw), cursor + 500)):
                margin, text = len(raw[number]) - len(line), line.lstrip()
                if margin >= 0 and raw[number].endswith(text) and _PROMPT.fullmatch(raw[number].removesuffix(text)):
                    offsets[-1], cursor = self._raw_starts[number] + margin, number + 1
                    break
        return offsets

    def offset(self, line: int, byte_column: int) -> int | None:
        """The raw offset of a position in the Python text."""
        start = self._line_offsets[line - 1] if 0 < line <= len(self._line_offsets) else None
        if start is None:
            return None
        return start + len(self.python_lines[line - 1].encode()[:byte_column].decode(errors="ignore"))

    def span(self, node: ast.AST) -> tuple[int, int] | None:
        if not isinstance(node, ast.expr | ast.stmt | ast.keyword | ast.arg):
            return None
        start = self.offset(node.lineno, node.col_offset)
        stop = self.offset(node.end_lineno or 0, node.end_col_offset or 0)
        return None if start is None or stop is None else (start, stop)

    def position(self, offset: int) -> tuple[int, int]:
        """The raw line, from 1, and column of a raw offset."""
        line = min(bisect.bisect_right(self._raw_starts, offset), max(len(self.raw_lines), 1))
        return line, offset - self._raw_starts[line - 1]

    def carry(self, span: tuple[int, int], source: Unit) -> tuple[int, int]:
        """Where a span of an earlier version of this unit is now."""
        if self is source or self.parent is None:
            return span
        start, stop = self.parent.carry(span, source)
        new_start, new_stop = start, stop
        for patch in self.patches:
            growth = len(patch.text) - (patch.stop - patch.start)
            if patch.stop <= start:
                new_start += growth
            elif patch.start < start:
                new_start -= start - patch.start
            if patch.start < stop:
                new_stop += growth + max(0, patch.stop - stop)
        return new_start, new_stop
