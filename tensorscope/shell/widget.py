"""The panel as an ipywidgets widget, for front ends without the lab extension."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import traitlets

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


@functools.cache
def _script() -> str:
    return (Path(__file__).parent / "static" / "widget.js").read_text(encoding="utf-8")


class ReportWidget(anywidget.AnyWidget):
    report = traitlets.Dict().tag(sync=True)

    def __init__(self, report: dict[str, Any], answer: Callable[[Any], dict[str, Any]]) -> None:
        self._esm = _script()
        super().__init__(report=report)
        self.on_msg(lambda widget, request, _buffers: widget.send(answer(request)))

    def view(self) -> dict[str, Any]:
        return {_WIDGET_VIEW: {"version_major": 2, "version_minor": 0, "model_id": self.model_id}}

    def close(self) -> None:
        layout = self.layout
        super().close()
        layout.close()  # ipywidgets gives every widget a second one, and leaves it open
