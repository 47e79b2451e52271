"""A report for viewers that run no scripts."""

from __future__ import annotations

import html

from tensorscope.render.text import to_text
from tensorscope.report import Report


def to_html(report: Report) -> str:
    return f"<pre>{html.escape(to_text(report))}</pre>"
