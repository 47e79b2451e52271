"""Exact statistics in one pass over blocks, so that no tensor-sized temporary is made."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorscope.report import Stats
from tensorscope.values.source import Backend, Box, Dense, Sparse, Values

EXACT_HISTOGRAM = 2**18
_SAMPLE = 2**16
_ALWAYS_WIDENED = 2**14


class Tally(NamedTuple):
    """What one block holds. `low`, `high`, `mean` and `std` are over its `finite` values."""

    box: Box
    finite: int
    zeros: int = 0
    nan: int = 0
    inf: int = 0
    low: float = 0.0
    high: float = 0.0
    mean: float = 0.0
    std: float = 0.0


@dataclass(frozen=True)
class Scan:
    """One pass over `dense`: the tensor itself, or the stored values of a sparse one.

    `sample` is every `step`-th finite value of each block, on the host.
    """

    values: Values
    dense: Dense
    stats: Stats
    tallies: Sequence[Tally]
    sample: NDArray[Any]
    step: int


def statistics(values: Values) -> Stats:
    return scan(values).stats


def scan(values: Values) -> Scan:
    dense = Dense(values.stored, values.stored.shape) if isinstance(values, Sparse) else values
    backend, step = dense.backend, _sampling_step(dense.cost)
    tallies, samples = [], []
    with np.errstate(all="ignore"):
        for number, box in enumerate(dense.boxes(backend.block_size)):
            tally, finite = _tally(backend, box, backend.flat(dense.read(box)), dense.cost <= _ALWAYS_WIDENED)
            tallies.append(tally)
            samples.append(backend.to_host(finite[number % step :: step]).astype(np.float64))
    implicit = values.size - dense.size
    everything = [*tallies, Tally((), implicit, implicit)] if implicit else tallies
    stats = _merged(everything, dense.size // dense.cost if dense.cost else 1)
    sample = samples[0] if len(samples) == 1 else np.concatenate([np.empty(0), *samples])
    return Scan(values, dense, stats, tallies, sample, step)


def _sampling_step(count: int) -> int:
    """It shares no factor with the shape, or it would meet the same columns in every row."""
    step = 1 if count <= EXACT_HISTOGRAM else count // _SAMPLE
    while math.gcd(step, count) > 1:
        step += 1
    return step


def _tally(backend: Backend, box: Box, block: Any, widen: bool) -> tuple[Tally, Any]:
    """Also gives the block's finite values. NaN and Inf are counted only where the extremes betray one."""
    xp, nan, inf = backend.xp, 0, 0
    low, high = float(block.min()), float(block.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        nan, size = int(xp.count_nonzero(xp.isnan(block))), len(block)
        block = block[xp.isfinite(block)]
        inf = size - len(block) - nan
        if not len(block):
            return Tally(box, 0, 0, nan, inf), block
        low, high = float(block.min()), float(block.max())
    zeros = int(xp.count_nonzero(block == 0)) if low <= 0 <= high else 0
    mean, std = (low, 0.0) if low == high else _moments(backend, block, max(-low, high), widen)
    return Tally(box, len(block), zeros, nan, inf, low, high, mean, std), block


def _moments(backend: Backend, block: Any, largest: float, widen: bool) -> tuple[float, float]:
    count = len(block)
    if not widen and block.dtype == np.float32 and 1e-12 < largest < 1e12:
        # Two dot products need no temporary. They will do unless the mean dwarfs the spread.
        centre = 0.0
        for _ in range(2):
            mean = float(np.dot(block, _ones()[:count])) / count
            variance = float(np.dot(block, block)) / count - mean * mean
            if 16 * variance > mean * mean:
                return centre + mean, math.sqrt(variance)
            shift = np.float32(mean)
            block, centre = block - shift, centre + float(shift)
        mean, std = _moments(backend, block, largest, widen=True)
        return centre + mean, std
    wide, scale = backend.widened(block), 1.0 if 1e-12 < largest < 1e12 else largest
    if scale != 1:  # or the squares would overflow or vanish
        wide /= scale
    mean = float(wide.sum()) / count
    wide -= mean
    wide *= wide
    return mean * scale, math.sqrt(float(wide.sum()) / count) * scale


@functools.cache
def _ones() -> NDArray[np.float32]:
    return np.ones(Backend.block_size, np.float32)


def _merged(tallies: Sequence[Tally], repeats: int) -> Stats:
    zeros = repeats * sum(tally.zeros for tally in tallies)
    nan, inf = repeats * sum(tally.nan for tally in tallies), repeats * sum(tally.inf for tally in tallies)
    filled = [tally for tally in tallies if tally.finite]
    if not filled:
        return Stats(None, None, zeros, nan, inf)
    low, high = min(tally.low for tally in filled), max(tally.high for tally in filled)
    if low == high:
        return Stats(low, high, zeros, nan, inf, low, 0.0)
    count, scale = sum(tally.finite for tally in filled), 2.0 ** (math.frexp(max(-low, high))[1] - 1)
    shares = [(tally.finite / count, tally.mean / scale, tally.std / scale) for tally in filled]
    mean = math.fsum(share * centre for share, centre, _ in shares)
    variance = math.fsum(share * (std * std + (centre - mean) ** 2) for share, centre, std in shares)
    return Stats(low, high, zeros, nan, inf, min(high, max(low, mean * scale)), math.sqrt(variance) * scale)
