"""Small pieces of English that every message shares."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence


def shape_text(shape: Sequence[int | None]) -> str:
    sizes = ["?" if size is None else str(size) for size in shape]
    return f"({sizes[0]},)" if len(sizes) == 1 else f"({', '.join(sizes)})"


def number_text(value: float) -> str:
    if math.isfinite(value) and value == int(value) and abs(value) < 1e9:
        return str(int(value))
    return f"{value:.3g}" if abs(value) < 999 else f"{value:.5g}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 5, last: str = "and") -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return "".join(words) if len(words) < 2 else f"{', '.join(words[:-1])} {last} {words[-1]}"


def shortened(text: str, most: int = 60) -> str:
    line = " ".join(text[: most * 20].split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def sentence(text: str) -> str:
    """With a capital wherever a sentence starts with a name such as "the input of ..."."""
    return re.sub(r"(^|\. )the ", r"\1The ", text)


def code(text: str) -> str:
    """Source text inside a message. Every view draws backticks as code."""
    return f"`{shortened(text).replace('`', chr(39))}`"
