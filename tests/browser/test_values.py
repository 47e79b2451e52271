import pytest
from playwright.sync_api import expect

from tests.browser.cells import DATA, FAILING, FIXED, HEADLINE
from tests.browser.lab import Lab, Server, button

pytestmark = pytest.mark.browser

VOLUME = "import numpy as np\nvolume = np.arange(3 * 200 * 300.0).reshape(3, 200, 300)\nvolume[1, 150, 222] = np.nan"


def readout_at(figure, across, down):
    canvas = figure.locator("canvas")
    box = canvas.bounding_box()
    canvas.hover(position={"x": box["width"] * across, "y": box["height"] * down})
    return figure.locator(".tscope-readout")


def test_slices_are_fetched_live_down_to_exact_values(lab):
    lab.open(VOLUME, "%tscope volume", "del volume")
    lab.run(0, 1)
    figure = lab.inline(1).locator(".tscope-heatmap")
    expect(figure.locator("figcaption")).to_contain_text("volume[1, :, :]")
    expect(lab.inline(1)).to_contain_text("[1, 150, 222]")
    expect(readout_at(figure, 222.5 / 300, 150.5 / 200)).to_contain_text("most extreme: NaN")

    lab.page.mouse.down()
    lab.page.mouse.up()
    expect(button(figure, "Zoom out")).to_be_visible()
    caption = figure.locator("figcaption code").last.inner_text()
    row, column = (int(part.split(":")[0]) for part in caption.strip("[]").split(", ")[1:])
    expect(readout_at(figure, 0.02, 0.02)).to_have_text(f"[1, {row}, {column}] = {60000 + row * 300 + column}")
    figure.locator("canvas").press("ArrowRight")
    expect(figure.locator(".tscope-readout")).to_have_text(f"[1, {row}, {column + 1}] = {60001 + row * 300 + column}")
    lab.screenshot("zoomed", lab.inline(1))
    figure.locator("canvas").press("Backspace")
    expect(figure.locator("figcaption")).to_contain_text("volume[1, :, :]")

    figure.get_by_role("slider", name="position on axis 0").press("ArrowRight")
    expect(figure.locator("figcaption")).to_contain_text("volume[2, :, :]")
    figure.get_by_label("rows ↓").select_option("0")
    expect(figure.get_by_role("slider", name="position on axis 1")).to_be_visible()
    expect(figure.locator("figcaption")).to_contain_text("volume[:, ")

    button(lab.inline(1), "Copy as Markdown").click()
    expect(lab.inline(1)).to_contain_text("Copied as Markdown")
    assert "(3, 200, 300)" in lab.page.evaluate("navigator.clipboard.readText()")

    lab.run(2)
    figure.get_by_role("slider", name="position on axis 1").press("ArrowRight")
    expect(figure.get_by_role("status")).to_contain_text("freed")


def test_trace_this_cell_shows_an_operand_that_was_unknown(lab):
    lab.open(DATA + "\nstream = iter([keep, keep])", "next(stream) * frames")
    lab.run(0, 1)
    expect(lab.inline(1).get_by_role("row").nth(1)).to_contain_text("unknown")
    button(lab.inline(1), "Trace this cell").click()
    expect(lab.inline(1).locator(".tscope-clash")).to_have_count(4)
    assert lab.source(1) == "%%tscope\nnext(stream) * frames"


def test_the_widget_slices_and_copies_without_the_lab_extension(page, tmp_path):
    server = Server(tmp_path, {"disabledExtensions": {"jupyter-tensorscope": True}})
    try:
        lab = Lab(server, page)
        lab.open("%load_ext tensorscope\n" + DATA, FAILING)
        lab.run(0, 1)
        widget = lab.cell(1).locator(".jupyter-widgets .tscope-panel, .lm-Widget:not(.tscope-output) > .tscope-panel")
        expect(widget).to_contain_text(HEADLINE)
        expect(lab.side).to_have_count(0)
        expect(widget.get_by_role("button", name="Apply")).to_have_count(0)
        button(widget, "Copy").click()
        expect(widget).to_contain_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == FIXED

        figure = widget.locator(".tscope-heatmap", has_text="frames")
        figure.get_by_role("slider").first.press("ArrowRight")
        expect(figure.locator("figcaption")).to_contain_text("frames[1, :, :]")
        lab.screenshot("widget", widget)
    finally:
        server.stop()
