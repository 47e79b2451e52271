"""Outside JupyterLab: a notebook that is run without a browser and exported, and cells that have no ids."""

import copy
import html
import re
import sys

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient
from nbconvert import HTMLExporter

from tensorscope.report import MIME_TYPE

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
HEADLINE = "lines up with the wrong axis"
DATA = "import numpy as np\nframes, keep = np.ones((2, 6, 4)), np.ones((2, 6))"
MASK = "def mask(a, b):\n    return a * b"
FIXED_MASK = "def mask(a, b):\n    return a[:, :, None] * b"
CELLS = {
    "load": "%load_ext tensorscope\n%config Tensorscope.time_limit = 20",
    "data": DATA,
    "mask": MASK,
    "failing": "mask(keep, frames)",
    "fix": "%tscope fix",
    "values": "%tscope frames",
}


@pytest.fixture(scope="module")
def executed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("headless")
    document = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(text) for text in CELLS.values()])
    manager = AsyncKernelManager(transport="ipc", ip=f"{folder}/.kernel")
    manager.kernel_spec.argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    manager.kernel_spec.env["IPYTHONDIR"] = str(folder / ".ipython")
    return NotebookClient(document, manager, allow_errors=True).execute(cwd=folder, cleanup_kc=True)


def outputs(document, name):
    return document.cells[list(CELLS).index(name)].outputs


def visible_text(page):
    return html.unescape(re.sub(r"<(script|style)\b.*?</\1>|<[^>]+>", "", page, flags=re.S))


def test_nbclient_keeps_the_error_and_then_its_report(executed):
    nbformat.validate(executed)
    error, shown = outputs(executed, "failing")
    assert error.ename == "ValueError"
    assert set(shown.data) == {MIME_TYPE, "text/plain", "text/html"}
    assert shown.data[MIME_TYPE]["findings"][0]["fixes"][0]["edits"][0]["source"] == FIXED_MASK
    assert FIXED_MASK in "".join(output.text for output in outputs(executed, "fix"))


@pytest.mark.parametrize("saved_widget_view", [False, True])
def test_an_html_export_shows_the_reports_without_running_a_script(executed, saved_widget_view):
    document = copy.deepcopy(executed)
    if saved_widget_view:  # as a front end that shows the widget leaves it: the view, without the widget's state
        outputs(document, "failing")[1].data[WIDGET_VIEW] = {"version_major": 2, "version_minor": 0, "model_id": "gone"}
    text = visible_text(HTMLExporter().from_notebook_node(document)[0])
    after_error, _, after_values = text.partition("%tscope frames")
    assert HEADLINE in after_error.partition("%tscope fix")[0]
    assert "(2, 6, 4)" in after_values


def run_without_id(notebook, source):
    notebook.shell.run_cell(source, store_history=True)
    return notebook.bundles.pop()[MIME_TYPE] if notebook.bundles else None


def test_without_ids_a_rewritten_cell_is_the_one_that_is_fixed(notebook):
    for source in (DATA, "def mask(a, b):\n    return b", MASK, "mask(keep, frames)"):
        report = run_without_id(notebook, source)
    fix = report["findings"][0]["fixes"][0]
    assert [edit["source"] for edit in fix["edits"]] == [FIXED_MASK]
    assert fix["cost"] == "Runs cells 3 and 4 again."


def test_without_ids_the_fix_arrives_as_the_next_input(notebook):
    for source in (DATA, MASK, "masked = mask(keep, frames)", "%tscope fix"):
        run_without_id(notebook, source)
    assert run_without_id(notebook, notebook.shell.rl_next_input) is None
    assert notebook["masked"].shape == (2, 6, 4)
