"""The changed lines of a cell, with the changed words marked."""

from __future__ import annotations

import difflib
import itertools
import re

from tensorscope.report import DiffLine
from tensorscope.source.unit import split_lines

_Ranges = tuple[tuple[int, int], ...]


def diff(before: str, after: str) -> tuple[DiffLine, ...]:
    old, new = ([line.rstrip("\r\n") for line in split_lines(text)] for text in (before, after))
    lines: list[DiffLine] = []
    for tag, old_start, old_stop, new_start, new_stop in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            continue
        removed, added = old[old_start:old_stop], new[new_start:new_stop]
        paired = len(removed) == len(added)
        marks = [_changes(*pair) for pair in zip(removed, added, strict=True)] if paired else []
        lines += [
            DiffLine("-", old_start + at + 1, text, marks[at][0] if paired else ()) for at, text in enumerate(removed)
        ]
        lines += [
            DiffLine("+", new_start + at + 1, text, marks[at][1] if paired else ()) for at, text in enumerate(added)
        ]
    return tuple(lines)


def _changes(old: str, new: str) -> tuple[_Ranges, _Ranges]:
    words = [re.findall(r"\w+|.", text) for text in (old, new)]
    old_at, new_at = ([0, *itertools.accumulate(map(len, side))] for side in words)
    steps = [step for step in difflib.SequenceMatcher(None, words[0], words[1]).get_opcodes() if step[0] != "equal"]
    return (
        tuple(_balanced(old, old_at[start], old_at[stop]) for _, start, stop, _, _ in steps if stop > start),
        tuple(_balanced(new, new_at[start], new_at[stop]) for _, _, _, start, stop in steps if stop > start),
    )


def _balanced(text: str, start: int, stop: int) -> tuple[int, int]:
    """`).sum(` in `f(x).sum()` is the same change as `.sum()`, which reads better."""
    while text[start] in ")]" and text[stop : stop + 1] == text[start]:
        start, stop = start + 1, stop + 1
    return start, stop
