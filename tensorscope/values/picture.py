"""Image-like slices as pictures."""

from __future__ import annotations

import base64

import numpy as np

from tensorscope.report import Picture, Stats
from tensorscope.values.heatmap import Window, plane
from tensorscope.values.source import Dense, Values

EMBEDDED_SIDE, FETCHED_SIDE = 64, 192
_SMALLEST_SIDE, _LONGEST_RATIO = 8, 4
_NOT_FINITE = (255, 43, 214)


def channel_axis(shape: tuple[int, ...]) -> int | None:
    """The axis of colours in (..., 3, height, width) or (..., height, width, 3 or 4)."""
    if len(shape) >= 3 and shape[-3] == 3 and _is_frame(*shape[-2:]):
        return len(shape) - 3
    return len(shape) - 1 if len(shape) >= 3 and shape[-1] in (3, 4) and _is_frame(*shape[-3:-1]) else None


def picture(values: Values, window: Window, stats: Stats, side: int) -> Picture | None:
    """None unless the window lies on the height and width of something that looks like images."""
    if not isinstance(values, Dense) or stats.min is None or stats.max is None:
        return None
    channels = channel_axis(values.shape)
    frame = [axis for axis, size in enumerate(values.shape) if size > 1 and axis != channels][-2:]
    if frame != [window.row_axis, window.column_axis] or (channels is None and not _is_grey(values, frame, stats)):
        return None
    rows, columns = window.rows[1] - window.rows[0], window.columns[1] - window.columns[0]
    step = -(-max(rows, columns) // side)
    height, width = -(-rows // step), -(-columns // step)
    levels = np.empty((height, width, 3))
    with np.errstate(all="ignore"):
        for colour in range(3):
            position = tuple(colour if axis == channels else at for axis, at in enumerate(window.position))
            thinned = plane(values, window._replace(position=position))[::step, ::step]
            levels[..., colour] = values.backend.to_host(values.backend.real(thinned))
        black, white = _range(stats.min, stats.max)
        pixels = np.nan_to_num((levels - black) / (white - black) * 255).clip(0, 255).round().astype(np.uint8)
    pixels[~np.isfinite(levels).all(axis=2)] = _NOT_FINITE
    return Picture(height, width, channels, base64.b64encode(pixels.tobytes()).decode())


def _is_frame(height: int, width: int) -> bool:
    return min(height, width) >= _SMALLEST_SIDE and max(height, width) <= _LONGEST_RATIO * min(height, width)


def _is_grey(values: Dense, frame: list[int], stats: Stats) -> bool:
    """One channel, or a square of brightnesses."""
    height, width = (values.shape[axis] for axis in frame)
    one_channel = len(values.shape) >= 3 and 1 in (values.shape[-3], values.shape[-1])
    brightness = stats.min == 0 and stats.max in (1, 255) and height == width
    return _is_frame(height, width) and (one_channel or brightness)


def _range(low: float, high: float) -> tuple[float, float]:
    """The usual ranges keep their brightness. Any other, as after normalising, is stretched."""
    if low >= 0 and high <= 1:
        return 0, 1
    return (0, 255) if low >= 0 and 32 <= high <= 255 else (low, high if high > low else low + 1)
