"""Answering the panel's request for another slice, or a closer look, from the live tensor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tensorscope.frameworks import adapter_for, facts_of
from tensorscope.report import Heatmap, Tensor, encode
from tensorscope.shell.refusal import Refusal
from tensorscope.values.heatmap import Span, Window, heatmap
from tensorscope.values.picture import FETCHED_SIDE, picture
from tensorscope.values.source import Unreadable, Values
from tensorscope.values.statistics import statistics

_NO_SUCH_SLICE = "This tensor has no such slice."


def slice_of(entry: Tensor, value: Any, request: Mapping[str, Any]) -> dict[str, Any]:
    """`value` is None once the tensor has been freed."""
    if entry.heatmap is None or entry.stats is None:
        raise Refusal("The report has no heatmap of this tensor.")
    if entry.seen != "live":
        raise Refusal("This value was a temporary and is gone. Assign it to a variable to explore it.")
    if value is None:
        raise Refusal("This tensor has been freed. Keep it in a variable, and show it again to explore it.")
    values = _unchanged(entry, entry.heatmap, value)
    window = _window(request, values.shape)
    image = picture(values, window, entry.stats, FETCHED_SIDE)
    return {"heatmap": encode(heatmap(values, window)), "picture": encode(image)}


def _unchanged(entry: Tensor, first: Heatmap, value: Any) -> Values:
    """Compares contents: arrays have no version counter, and torch's misses writes through `.data` or NumPy."""
    facts = facts_of(value)
    adapter = adapter_for(facts.framework) if facts and facts.shape == entry.shape else None
    try:
        values = adapter.values(value) if adapter else None
    except Unreadable:
        values = None
    shown = Window(first.row_axis, first.column_axis, first.index, first.rows, first.columns)
    if values is None or statistics(values) != entry.stats or heatmap(values, shown) != first:
        raise Refusal("This tensor has changed since the report. Show it again to see its values now.")
    return values


def _window(request: Mapping[str, Any], shape: tuple[int, ...]) -> Window:
    row_axis, column_axis, index = request.get("row_axis"), request.get("column_axis"), request.get("index")
    axes_exist = all(axis is None or _below(axis, len(shape)) for axis in (row_axis, column_axis))
    if not axes_exist or row_axis == column_axis or type(index) is not list or len(index) != len(shape):
        raise Refusal(_NO_SUCH_SLICE)
    if not all(map(_below, index, shape)):
        raise Refusal(_NO_SUCH_SLICE)
    rows = _span(request.get("rows"), 1 if row_axis is None else shape[row_axis])
    columns = _span(request.get("columns"), 1 if column_axis is None else shape[column_axis])
    return Window(row_axis, column_axis, tuple(index), rows, columns)


def _span(given: Any, size: int) -> Span:
    if type(given) is not list or len(given) != 2 or not (_below(given[1], size + 1) and _below(given[0], given[1])):
        raise Refusal(_NO_SUCH_SLICE)
    return given[0], given[1]


def _below(number: Any, limit: int) -> bool:
    return type(number) is int and 0 <= number < limit
