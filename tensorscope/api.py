"""The handle that `tensorscope.show` and `tensorscope.last` return."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tensorscope.render.markdown import to_markdown
from tensorscope.render.text import to_text
from tensorscope.report import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class Handle:
    """A report, in the forms that are useful outside the panel. It holds no tensor."""

    report: Report
    _display: Callable[[], None] = field(compare=False)

    def to_frame(self) -> DataFrame:
        """One row for each tensor, with its shape, type, device and statistics."""
        from tensorscope.render.frame import to_frame

        return to_frame(self.report)

    def plot(self) -> Figure:
        """The heatmaps and histograms as a matplotlib figure, of which pyplot knows nothing."""
        from tensorscope.render.figure import to_figure

        return to_figure(self.report)

    def to_markdown(self) -> str:
        """For pasting into a forum or an issue."""
        return to_markdown(self.report)

    def to_json(self) -> dict[str, Any]:
        """The report as a saved notebook holds it."""
        return self.report.to_json()

    def __str__(self) -> str:
        return to_text(self.report)

    def __repr__(self) -> str:
        return f"<tensorscope report: {to_text(self.report).partition(chr(10))[0].removeprefix('tensorscope: ')}>"

    def _ipython_display_(self) -> None:
        self._display()
