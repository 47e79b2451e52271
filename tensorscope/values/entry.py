"""Everything that a report says about one tensor's values."""

from __future__ import annotations

from dataclasses import replace

from tensorscope.report import Tensor
from tensorscope.values.heatmap import heatmap, opening_window
from tensorscope.values.histogram import histogram
from tensorscope.values.picture import EMBEDDED_SIDE, channel_axis, picture
from tensorscope.values.places import places
from tensorscope.values.remarks import remarks, summary
from tensorscope.values.source import Values
from tensorscope.values.statistics import scan


def with_values(entry: Tensor, values: Values, pictured: bool) -> Tensor:
    scanned = scan(values)
    stats, found = scanned.stats, places(scanned)
    grid = image = None
    if pictured and values.size > 1 and not scanned.dense.ragged:
        window = opening_window(values.shape, found.focus, channel_axis(values.shape))
        grid, image = heatmap(values, window), picture(values, window, stats, EMBEDDED_SIDE)
    return replace(
        entry,
        stats=stats,
        summary=summary(stats, values.size),
        remarks=(*entry.remarks, *remarks(scanned, found, entry.dtype or "")),
        histogram=histogram(scanned),
        heatmap=grid,
        picture=image,
    )
