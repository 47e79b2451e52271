"""A heatmap's cells and their colours, on the same scale as the panel's."""

from __future__ import annotations

import base64
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorscope.report import Heatmap, Stats

NAN_COLOUR, INF_COLOUR, ZERO_COLOUR = "#ff2bd6", "#ffc400", "#b4b9c0"
_PALE, _WHITE, _BLUE, _RED = "#d6e6f7", "#f7f7f7", "#0d47a1", "#b22218"


class Scale(NamedTuple):
    """`stops` are spread evenly from `low` to `high`. Signed values get a scale that is centred on zero."""

    low: float
    high: float
    stops: tuple[str, ...]

    @classmethod
    def of(cls, stats: Stats) -> Scale:
        low, high = stats.min or 0.0, stats.max or 0.0
        reach = max(-low, high)
        return cls(-reach, reach, (_RED, _WHITE, _BLUE)) if low < 0 else cls(low, high, (_PALE, _BLUE))


def keys(stats: Stats) -> list[tuple[str, str]]:
    """The colours outside the scale that occur, each with its meaning."""
    kinds = ((stats.zeros, ZERO_COLOUR, "exactly 0"), (stats.nan, NAN_COLOUR, "NaN"), (stats.inf, INF_COLOUR, "±Inf"))
    return [(colour, meaning) for count, colour, meaning in kinds if count]


def cells_of(heatmap: Heatmap) -> NDArray[np.float64]:
    cells = np.frombuffer(base64.b64decode(heatmap.cells), f"<f{heatmap.cell_bytes}")
    return cells.astype(np.float64).reshape(heatmap.height, heatmap.width)


def painted(cells: NDArray[np.float64], scale: Scale) -> NDArray[np.uint8]:
    """RGB bytes, with one more axis than `cells`."""
    with np.errstate(all="ignore"):
        reach = max(abs(scale.low), scale.high) or 1.0  # dividing first keeps the span from overflowing
        share = np.nan_to_num((cells / reach - scale.low / reach) / (scale.high / reach - scale.low / reach), nan=1.0)
    stops, places = np.array([_rgb(stop) for stop in scale.stops]), np.linspace(0, 1, len(scale.stops))
    pixels = np.stack([np.interp(share, places, levels) for levels in stops.T], axis=-1).round().astype(np.uint8)
    for where, colour in ((cells == 0, ZERO_COLOUR), (np.isinf(cells), INF_COLOUR), (np.isnan(cells), NAN_COLOUR)):
        pixels[where] = _rgb(colour)
    return pixels


def _rgb(colour: str) -> Any:
    return tuple(bytes.fromhex(colour[1:]))
