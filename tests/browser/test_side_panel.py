import pytest
from playwright.sync_api import expect

from tests.browser.cells import DATA, FAILING, FIXED, HEADLINE
from tests.browser.lab import button

pytestmark = pytest.mark.browser

LOADED = "import sys\n'tensorscope' in sys.modules"


def result(lab, index):
    return [output.get("data", {}).get("text/plain") for output in lab.outputs(index)]


def test_loads_itself_before_run_all_and_again_after_a_restart(lab):
    lab.open(DATA, FAILING)
    for _ in range(2):
        lab.command("notebook:run-all-cells")
        expect(lab.inline(1)).to_contain_text(HEADLINE)
        lab.command("notebook:clear-all-cell-outputs")
        lab.on_notebook("panel.sessionContext.restartKernel().then(() => null)")
        lab.wait_until_idle()

    for kernel in ("other-language", "without-package"):
        lab.open_another(LOADED, kernel=kernel)
        lab.run(0)
        assert result(lab, 0) == ["False"]


def test_settings_switch_autoload_and_popup_off(lab):
    lab.server.set_settings("jupyter-tensorscope:plugin", popup=False, autoload=False)
    lab.open(LOADED, DATA, "%load_ext tensorscope", FAILING)
    lab.run(0, 1, 2, 3)
    assert result(lab, 0) == ["False"]
    expect(lab.inline(3)).to_contain_text(HEADLINE)
    expect(lab.side).to_contain_text(HEADLINE)
    expect(lab.side).to_be_hidden()

    button(lab.inline(3), "Apply and run").click()
    expect(lab.page.locator(".jp-Notification-Toast-info")).to_contain_text("it ran without an error")
    assert lab.source(3) == FIXED
    button(lab.page.locator(".jp-Notification-Toast-info"), "Undo").click()
    assert lab.source(3) == FAILING


def test_follows_the_notebook_keeps_a_history_and_stays_closed(lab):
    first = lab.open(DATA, FAILING, "frames @ keep.T[:5]", "{}['no tensor']")
    lab.run(0, 3)
    expect(lab.side).to_be_hidden()
    lab.run(1, 2)
    history = lab.side.get_by_role("combobox", name="Reports of this notebook")
    expect(history.get_by_role("option")).to_have_count(2)
    history.select_option(index=1)
    expect(lab.side.get_by_role("heading")).to_contain_text(HEADLINE)

    button(lab.side, "cell 1, line 4").click()
    assert lab.on_notebook("panel.content.activeCellIndex") == 0
    lab.page.wait_for_function("getSelection().toString() === 'np.arange(12).reshape(2, 6) % 2'")

    expect(lab.cell(1).locator(".tscope-underline").first).to_be_visible()
    lab.cell(1).locator(".cm-content").click()
    lab.page.keyboard.type(" ")
    expect(lab.cell(1).locator(".tscope-underline")).to_have_count(0)

    lab.open_another("1")
    expect(lab.side).to_contain_text("its cause and fix appear here")
    lab.show(first)
    expect(history.get_by_role("option")).to_have_count(2)

    lab.page.evaluate("window.jupyterapp.shell.collapseRight()")
    lab.run(2)
    expect(lab.side.locator(".tscope-history option")).to_have_count(3)
    expect(lab.side).to_be_hidden()
    lab.command("tensorscope:show")
    expect(lab.side).to_be_visible()
