"""A heatmap for the static HTML: a small PNG with its axes and legend."""

from __future__ import annotations

import base64
import html
import struct
import zlib

import numpy as np
from numpy.typing import NDArray

from tensorscope.render import phrases
from tensorscope.render.colours import Scale, cells_of, keys, painted
from tensorscope.report import Heatmap, Stats, Tensor
from tensorscope.wording import number_text

_WIDEST, _TALLEST, _STRIP, _CELL = 300, 160, 22, 24
_TICKS = "display:flex;justify-content:space-between;font-size:10px;opacity:.75"


def heatmap_html(tensor: Tensor, heatmap: Heatmap, stats: Stats, name: str) -> str:
    """`name` is HTML already."""
    scale, (width, height) = Scale.of(stats), _size(heatmap)
    image = (
        f'<img alt="Heatmap: {html.escape(tensor.summary)}" width="{width}" height="{height}" '
        f'style="width:{width}px;height:{height}px;margin:0;image-rendering:pixelated;outline:1px solid #8886" '
        f'src="data:image/png;base64,{_png(painted(cells_of(heatmap), scale))}">'
    )
    down = _ticks(heatmap.row_axis, heatmap.rows, "writing-mode:vertical-lr")
    across = _ticks(heatmap.column_axis, heatmap.columns, "")
    reduced = "<br>reduced: a cell shows its most extreme value" if phrases.is_reduced(heatmap) else ""
    return (
        f"<div><div>{name}<code>{phrases.slice_text(tensor, heatmap)}</code></div>"
        f'<div style="display:inline-grid;grid-template-columns:auto auto;gap:2px">{down}{image}<div></div>{across}'
        f'</div><div style="font-size:11px">{_legend(scale, stats)}{reduced}</div></div>'
    )


def _size(heatmap: Heatmap) -> tuple[int, int]:
    width = max(3 * _CELL, min(_WIDEST, heatmap.width * _CELL))
    if heatmap.row_axis is None:
        return width, _STRIP
    ratio = min(4.0, max(0.5, (heatmap.columns[1] - heatmap.columns[0]) / (heatmap.rows[1] - heatmap.rows[0])))
    width = min(width, round(_TALLEST * ratio))
    return width, max(3 * _CELL, round(width / ratio))


def _ticks(axis: int | None, span: tuple[int, int], style: str) -> str:
    labels = () if axis is None else (span[0], f"axis {axis}", span[1] - 1)
    return f'<div style="{_TICKS};{style}">{"".join(f"<span>{label}</span>" for label in labels)}</div>'


def _legend(scale: Scale, stats: Stats) -> str:
    def swatch(background: str, width: int = 10) -> str:
        return f'<span style="display:inline-block;width:{width}px;height:10px;background:{background}"></span>'

    entries = [f"{swatch(colour)} {meaning}" for colour, meaning in keys(stats)]
    if scale.low < scale.high:
        ramp = swatch(f"linear-gradient(to right,{','.join(scale.stops)})", 60)
        entries.insert(0, f"{number_text(scale.low)} {ramp} {number_text(scale.high)}")
    elif scale.high:
        entries.insert(0, f"{swatch(scale.stops[-1])} {number_text(scale.high)}")
    return " &ensp; ".join(entries)


def _png(pixels: NDArray[np.uint8]) -> str:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 2, 0, 0, 0)  # 8-bit RGB
    body = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels), 1)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", body) + chunk(b"IEND", b"")
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + chunks).decode()
