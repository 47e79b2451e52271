"""Exact statistics, read in chunks so that no tensor-sized temporary is made."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorscope.report import Histogram, Stats
from tensorscope.wording import counted, number_text

_CHUNK = 128 * 1024
_BINS = 24


def _chunks(array: NDArray[Any]) -> Iterator[NDArray[np.float64]]:
    for start in range(0, array.size, _CHUNK):
        yield array.flat[start : start + _CHUNK].astype(np.float64)


def statistics(array: NDArray[Any]) -> Stats:
    low, high, zeros, nan, inf, count, mean, squares = math.inf, -math.inf, 0, 0, 0, 0, 0.0, 0.0
    with np.errstate(all="ignore"):
        for chunk in _chunks(array):
            finite = chunk[np.isfinite(chunk)]
            missing = int(np.isnan(chunk).sum())
            nan, inf = nan + missing, inf + chunk.size - finite.size - missing
            if finite.size:
                low, high = min(low, float(finite.min())), max(high, float(finite.max()))
                zeros += finite.size - int(np.count_nonzero(finite))
                shift, total = float(finite.mean()) - mean, count + finite.size
                squares += float(finite.var()) * finite.size + shift * shift * count * finite.size / total
                mean, count = mean + shift * finite.size / total, total
    if not count:
        return Stats(None, None, 0, nan, inf)
    return Stats(low, high, zeros, nan, inf, mean, math.sqrt(squares / count))


def histogram(array: NDArray[Any], stats: Stats) -> Histogram | None:
    if stats.min is None or stats.max is None or not 0 < stats.max - stats.min < math.inf:
        return None
    with np.errstate(all="ignore"):
        scaled = ((chunk - stats.min) / (stats.max - stats.min) for chunk in _chunks(array))
        counts = sum(np.histogram(chunk[np.isfinite(chunk)], _BINS, (0, 1))[0] for chunk in scaled)
    return Histogram(tuple(int(count) for count in np.asarray(counts)))


def summary(stats: Stats, size: int) -> str:
    if size == 0:
        return "empty"
    if stats.zeros == size:
        return "all zeros" if size > 1 else "0"
    parts = []
    if stats.min is not None and stats.max is not None:
        low, high = number_text(stats.min), number_text(stats.max)
        parts.append(low if stats.min == stats.max else f"{low} to {high}")
    counts = ((stats.zeros, "zero", "zeros"), (stats.nan, "NaN", "NaN"), (stats.inf, "Inf", "Inf"))
    return ", ".join(parts + [counted(count, one, many) for count, one, many in counts if count])
