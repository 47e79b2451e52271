"""Where things are in a tensor. Only the blocks that a scan points to are read again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorscope.values.source import Sparse
from tensorscope.values.statistics import Scan, Tally

Position = tuple[int, ...]

_OUTLIER_DEVIATIONS = 30


@dataclass(frozen=True)
class Places:
    """The first of each kind, in row-major order. `outlier` is a value far from all the others."""

    nan: Position | None = None
    inf: Position | None = None
    outlier: Position | None = None
    non_zero: Position | None = None

    @property
    def focus(self) -> Position | None:
        return self.nan or self.inf or self.outlier or self.non_zero


def places(scan: Scan) -> Places:
    if scan.dense.ragged or not scan.values.shape:
        return Places()
    xp, stats, outlier = scan.dense.backend.xp, scan.stats, None
    if stats.min is not None and stats.max is not None and stats.mean is not None and stats.std:
        peak = max(stats.min, stats.max, key=abs)
        if abs(peak - stats.mean) > _OUTLIER_DEVIATIONS * stats.std and 2 * stats.zeros < scan.values.size:
            widened = scan.dense.backend.widened
            outlier = _first(scan, lambda tally: peak in (tally.low, tally.high), lambda block: widened(block) == peak)
    return Places(
        _first(scan, lambda tally: tally.nan > 0, xp.isnan),
        _first(scan, lambda tally: tally.inf > 0, xp.isinf),
        outlier,
        _first(scan, _holds_non_zero, lambda block: block != 0) if stats.zeros else None,
    )


def non_zero_bounds(scan: Scan) -> list[tuple[int, int]]:
    """For each axis, the [start, stop) outside which all is zero. The tensor must hold something else too."""
    values, dense = scan.values, scan.dense
    if isinstance(values, Sparse):
        return [(int(along.min()), int(along.max()) + 1) for along in values.coordinates[:, values.stored != 0]]
    stored = tuple(dense.stored.shape)
    bounds = [(size, 0) for size in stored]
    boxes = [tally.box for tally in scan.tallies if _holds_non_zero(tally)]
    # With the first and last blocks known, most others lie inside the bounds and need no reading.
    for box in [boxes[-1], *boxes[:-1]]:
        open_axes = [axis for axis, cut in enumerate(box) if cut.start < bounds[axis][0] or cut.stop > bounds[axis][1]]
        flags = dense.read(box) != 0 if open_axes else None
        for axis in open_axes:
            (start, stop), cut = bounds[axis], box[axis]
            along = _any_along(flags, axis)
            found = cut.start + np.flatnonzero(dense.backend.to_host(along))
            bounds[axis] = min(start, int(found[0])), max(stop, int(found[-1]) + 1)
    return [span if kept == size else (0, size) for span, kept, size in zip(bounds, stored, dense.shape, strict=True)]


def _any_along(flags: Any, axis: int) -> Any:
    size = flags.shape[axis]
    return flags.reshape(int(np.prod(flags.shape[:axis])), size, -1).any(0).any(1)


def _holds_non_zero(tally: Tally) -> bool:
    return tally.zeros < tally.finite + tally.nan + tally.inf


def _first(scan: Scan, holds: Callable[[Tally], bool], test: Callable[[Any], Any]) -> Position | None:
    best: Position | None = None
    for box in (tally.box for tally in scan.tallies if holds(tally)):
        if best and best < tuple(cut.start for cut in box):
            break
        block = scan.dense.read(box)
        offsets = np.unravel_index(scan.dense.backend.first_true(test(block).reshape(-1)), tuple(block.shape))
        position = tuple(cut.start + int(offset) for cut, offset in zip(box, offsets, strict=True))
        best = min(best or position, position)
    return tuple(scan.values.coordinates[:, best[0]].tolist()) if best and isinstance(scan.values, Sparse) else best
