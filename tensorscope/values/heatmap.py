"""Reducing a slice to a small grid that keeps every NaN, Inf and lone non-zero."""

from __future__ import annotations

import base64
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorscope.report import Heatmap
from tensorscope.values.source import NUMPY, Backend, Dense, Sparse, Values

_HEIGHT, _WIDTH, _STRIP = 48, 64, 256

Span = tuple[int, int]


class Window(NamedTuple):
    """Part of one slice. An axis that is None has the span (0, 1)."""

    row_axis: int | None
    column_axis: int | None
    position: tuple[int, ...]
    rows: Span
    columns: Span

    def spans(self) -> list[Span]:
        """For each axis of the tensor."""
        shown = {self.row_axis: self.rows, self.column_axis: self.columns}
        return [shown.get(axis, (at, at + 1)) for axis, at in enumerate(self.position)]


def opening_window(shape: tuple[int, ...], focus: tuple[int, ...] | None, channel_axis: int | None = None) -> Window:
    """The whole slice through `focus`, over the last two axes that are longer than 1 and are not colours."""
    long = [axis for axis, size in enumerate(shape) if size > 1 and axis != channel_axis][-2:]
    row_axis, column_axis = long if len(long) == 2 else (None, long[0])
    position = tuple(0 if axis in long or not focus else focus[axis] for axis in range(len(shape)))
    rows = 0, 1 if row_axis is None else shape[row_axis]
    return Window(row_axis, column_axis, position, rows, (0, shape[long[-1]]))


def heatmap(values: Values, window: Window) -> Heatmap:
    """Each cell holds the most extreme value that it covers: NaN, else the furthest from zero."""
    rows, columns = window.rows[1] - window.rows[0], window.columns[1] - window.columns[0]
    height, width = min(rows, _HEIGHT), min(columns, _STRIP if rows == 1 else _WIDTH)
    with np.errstate(all="ignore"):
        if isinstance(values, Sparse):
            low, high = _scattered(values, window, height, width)
        else:
            low, high = _reduced(plane(values, window), values.backend, height, width)
        cells = np.broadcast_to(np.where(-low > high, low, high), (height, width))
        narrow = cells.astype("<f4")
        lossless = bool(((narrow == cells) | np.isnan(narrow)).all())
    encoded = base64.b64encode((narrow if lossless else cells.astype("<f8")).tobytes()).decode()
    return Heatmap(*window, height, width, encoded, 4 if lossless else 8)


def plane(dense: Dense, window: Window) -> Any:
    """A view of the window as a matrix, still in the tensor's own type. An axis that repeats has size 1."""
    box = tuple(
        slice(*span) if kept > 1 else slice(0, 1) for span, kept in zip(window.spans(), dense.stored.shape, strict=True)
    )
    shown = (window.row_axis, window.column_axis)
    view = dense.stored[box][(*(slice(None) if axis in shown else 0 for axis in range(len(box))), ...)]
    if window.row_axis is None or window.column_axis is None:
        return view[None, :] if window.row_axis is None else view[:, None]
    return view.T if window.row_axis > window.column_axis else view


def _starts(length: int, count: int) -> NDArray[np.int64]:
    cells = np.arange(count, dtype=np.int64)
    return cells * (length // count) + cells * (length % count) // count  # floor(i * length / count) without overflow


def _reduced(matrix: Any, backend: Backend, height: int, width: int) -> tuple[NDArray[Any], NDArray[Any]]:
    shape, strides = tuple(matrix.shape), backend.strides(matrix)
    if strides[0] < strides[1] and min(shape) > 1:  # reading across memory is many times slower
        low, high = _reduced(matrix.T, backend, width, height)
        return low.T, high.T
    grid = min(height, shape[0]), min(width, shape[1])
    if grid == shape:
        exact = backend.to_host(backend.real(matrix)).astype(np.float64)
        return exact, exact
    starts = [_starts(length, count) for length, count in zip(shape, grid, strict=True)]
    low, high = np.full(grid, np.inf), np.full(grid, -np.inf)
    tiles = Dense(matrix, shape, backend)
    for box in tiles.boxes(backend.tile_size):
        (down, row_starts), (across, column_starts) = map(_bands_in, starts, box)
        tile = tiles.read(box)
        for kept, merge, highest in ((low, np.minimum, False), (high, np.maximum, True)):
            part = tile
            for axis, local in enumerate((row_starts, column_starts)):
                if len(local) < part.shape[axis]:
                    part = backend.band_extreme(part, local, axis, highest)
            kept[down, across] = merge(kept[down, across], backend.to_host(part))
    return low, high


def _bands_in(starts: NDArray[np.int64], cut: slice) -> tuple[slice, NDArray[np.int64]]:
    """The cells that a tile touches along one axis, and where each starts inside the tile."""
    cells = slice(int(starts.searchsorted(cut.start, "right")) - 1, int(starts.searchsorted(cut.stop)))
    return cells, np.maximum(starts[cells] - cut.start, 0)


def _scattered(sparse: Sparse, window: Window, height: int, width: int) -> tuple[NDArray[Any], NDArray[Any]]:
    inside = np.ones(sparse.cost, bool)
    for along, (start, stop) in zip(sparse.coordinates, window.spans(), strict=True):
        inside &= (start <= along) & (along < stop)
    stored = NUMPY.real(sparse.stored[inside]).astype(np.float64)

    def cells(axis: int | None, span: Span, count: int) -> NDArray[Any]:
        offsets = np.zeros(len(stored), int) if axis is None else sparse.coordinates[axis, inside] - span[0]
        return _starts(span[1] - span[0], count).searchsorted(offsets, "right") - 1

    where = cells(window.row_axis, window.rows, height), cells(window.column_axis, window.columns, width)
    low, high = np.zeros((height, width)), np.zeros((height, width))
    np.minimum.at(low, where, stored)
    np.maximum.at(high, where, stored)
    return low, high
