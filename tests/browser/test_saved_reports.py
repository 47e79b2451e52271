"""Reports in a notebook file: untrusted, and unknown to the kernel."""

import copy
import json
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect

from tensorscope.report import MIME_TYPE
from tests.browser.lab import button

pytestmark = pytest.mark.browser

# Real reports of format version 1, which every later release must still draw whole.
SAVED = json.loads((Path(__file__).parents[1] / "data" / "reports-v1.json").read_text())
MARKUP = "<img src=x onerror=window.injected=1><b>bold</b>"
CORE_FIELDS_ONLY = {
    "version": 1,
    "tensors": [
        {"expr": "v", "shape": [2], "dtype": "int8", "device": "cpu", "role": "operand", "seen": "live", "stats": None}
    ],
    "findings": [
        {
            "rule": "r",
            "severity": "error",
            "headline": "A bare report",
            "cause": "c",
            "fixes": [{"title": "t", "checked": None, "edits": [{"cell_id": "a", "source": "new"}], "rerun": ["a"]}],
        }
    ],
}

CONTRAST = """panel => {
  const pen = document.createElement('canvas').getContext('2d', {willReadFrequently: true});
  const brightness = colours => {
    for (const colour of colours) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(c => ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const hasText = node => [...node.childNodes].some(child => child.nodeType === 3 && child.data.trim());
  return [...panel.querySelectorAll('*')].filter(node => hasText(node) && node.offsetParent).map(node => {
    const behind = [];
    for (let at = node; at; at = at.parentElement) behind.unshift(getComputedStyle(at).backgroundColor);
    const [a, b] = [brightness(behind), brightness([getComputedStyle(node).color])];
    return [Math.max(a, b) / Math.min(a, b), node.className];
  }).filter(([ratio]) => ratio < 4.5);
}"""


def saved_cell(report, source="kept"):
    cell_id = report.get("cell_id") if isinstance(report, dict) else None
    output = nbformat.v4.new_output("display_data", {MIME_TYPE: report, "text/plain": "fallback"})
    return nbformat.v4.new_code_cell(source, outputs=[output], **({"id": cell_id} if cell_id else {}))


def with_markup(value, key=None):
    if isinstance(value, dict):
        return {name: with_markup(member, name) for name, member in value.items()}
    if isinstance(value, list):
        return [with_markup(member, key) for member in value]
    structural = ("kind", "role", "seen", "severity", "sign", "id", "cell_id", "pixels")
    return MARKUP if isinstance(value, str) and key not in structural and len(value) < 200 and key != "cells" else value


def test_odd_reports_give_a_plain_message_and_text_stays_text(lab):
    lab.server.set_settings("@jupyterlab/notebook-extension:tracker", windowingMode="none")
    malformed = copy.deepcopy(SAVED["error"]) | {"findings": [{"headline": 7}], "cell_id": None}
    reports = [
        {"version": 2},
        {"version": 1},
        malformed,
        CORE_FIELDS_ONLY,
        with_markup(SAVED["ragged"]),
        SAVED["error"],
    ]
    lab.open(*map(saved_cell, reports))
    expect(lab.inline(0)).to_contain_text("made by a newer tensorscope")
    expect(lab.inline(1)).to_contain_text("cannot be read")
    expect(lab.inline(2)).to_contain_text("cannot be read")
    expect(lab.inline(3)).to_contain_text("A bare report")
    expect(lab.inline(4).get_by_role("heading")).to_contain_text(MARKUP)
    expect(lab.page.locator(".tscope-panel :is(img, b)")).to_have_count(0)
    assert lab.page.evaluate("window.injected") is None
    expect(lab.side).to_be_hidden()

    button(lab.inline(5), "Apply and run").click()
    expect(lab.inline(5)).to_contain_text("The running kernel does not know this report")
    assert lab.source(5) == "kept"


@pytest.mark.parametrize("theme", ["Light", "Dark", "Dark High Contrast"])
def test_every_kind_of_evidence_is_legible_wide_and_narrow_without_a_kernel(lab, theme):
    lab.server.set_settings("@jupyterlab/apputils-extension:themes", theme=f"JupyterLab {theme}")
    lab.server.set_settings("@jupyterlab/notebook-extension:tracker", windowingMode="none")
    lab.page.set_viewport_size({"width": 1400, "height": 2700})
    lab.open(*map(saved_cell, SAVED.values()))
    lab.on_notebook("panel.sessionContext.shutdown()")
    lab.command("tensorscope:show")
    for position, (name, report) in enumerate(SAVED.items()):
        lab.side.get_by_label("Reports of this notebook").select_option(index=len(SAVED) - 1 - position)
        for width, panel in (("wide", lab.inline(position)), ("narrow", lab.side.locator(".tscope-panel"))):
            for fold in panel.locator("summary").all():
                fold.click()
            headline = report["findings"][0]["headline"] if report["findings"] else report["title"]
            expect(panel.get_by_role("heading").first).to_contain_text(headline.replace("`", ""))
            expect(panel.locator("canvas")).to_have_count(sum(bool(t["heatmap"]) for t in report["tensors"]))
            lab.screenshot(f"{theme.lower().replace(' ', '-')}-{width}-{name}", panel)
            assert panel.evaluate("node => node.scrollWidth - node.clientWidth") <= 0
            assert panel.evaluate(CONTRAST) == []
    assert lab.side.bounding_box()["width"] == pytest.approx(300, abs=4)
