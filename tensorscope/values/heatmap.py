"""Reducing a slice to a small grid that keeps every NaN, Inf and lone non-zero."""

from __future__ import annotations

import base64
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorscope.report import Heatmap

_HEIGHT, _WIDTH = 48, 64


def heatmap(array: NDArray[Any]) -> Heatmap | None:
    if array.size < 2:
        return None
    long = [axis for axis, size in enumerate(array.shape) if size > 1][-2:]
    row_axis, column_axis = long if len(long) == 2 else (None, long[0])
    plane = np.atleast_2d(array[tuple(slice(None) if axis in long else 0 for axis in range(array.ndim))])
    low = high = plane.astype(np.float32)
    for axis, most in enumerate((_HEIGHT, _WIDTH)):
        starts = np.unique(np.arange(most) * plane.shape[axis] // most)
        low, high = np.minimum.reduceat(low, starts, axis), np.maximum.reduceat(high, starts, axis)
    cells = np.where(np.abs(low) > np.abs(high), low, high).astype("<f4")
    rows, columns = (0, plane.shape[0]), (0, plane.shape[1])
    encoded = base64.b64encode(cells.tobytes()).decode()
    return Heatmap(row_axis, column_axis, (0,) * array.ndim, rows, columns, cells.shape[0], cells.shape[1], encoded)
