import json

import numpy as np
import pytest

from tensorscope.shell.extension import extension_of
from tests.values.support import cells_of

WINDOW = {"tensor": 0, "row_axis": 2, "column_axis": 0, "index": [0, 1, 0], "rows": [1, 4], "columns": [0, 2]}


def asker(notebook, source):
    report = notebook.run(source).report
    answer = extension_of(notebook.shell).publisher.answer

    def ask(action="slice", **details):
        reply = answer({"id": 1, "report": report["id"], "action": action, **WINDOW, **details})
        return json.loads(json.dumps(reply, allow_nan=False))

    return ask


@pytest.fixture
def ask(notebook):
    return asker(notebook, "x = torch.arange(24.0).reshape(2, 3, 4)\ny = torch.ones(5)\nx + y")


def test_a_slice_has_the_values_of_its_window(ask):
    expected = np.arange(24).reshape(2, 3, 4)[:, 1, 1:4].T
    assert cells_of(ask()["result"]["heatmap"]).tolist() == expected.tolist()


def test_every_field_is_validated(ask):
    wrong = {
        "tensor": [-1, 9, "0", None, True],
        "row_axis": [0, 3, -1, "2", 2.0, None, [2]],
        "column_axis": [2, 7, None, {}],
        "index": [[0, 3, 0], [0, -1, 0], [0, 0], "000", None, [0, 0.5, 0], [0, True, 0]],
        "rows": [[0, 5], [2, 2], [3, 1], [-1, 2], [0], None, [0, None], ["0", "2"]],
        "columns": [[0, 3], [0, 10**30], 2],
    }
    for field, values in wrong.items():
        for value in values:
            assert ask(**{field: value}).keys() == {"id", "error"}, (field, value)


@pytest.mark.parametrize(
    "change", ["x.add_(1)", "x.data[1, 2, 3] = -1", "x.numpy()[0] = x.numpy()[0, ::-1]", "x.unsqueeze_(0)"]
)
def test_a_tensor_changed_in_place_is_refused(notebook, ask, change):
    notebook.holds(f"{change};")
    assert ask()["error"] == "This tensor has changed since the report. Show it again to see its values now."


def test_a_freed_tensor_is_refused(notebook, ask):
    notebook.holds("del x\nimport gc; gc.collect();")
    assert ask()["error"].startswith("This tensor has been freed.")


def test_a_recomputed_temporary_is_refused(notebook):
    ask = asker(notebook, "x = torch.ones(2, 3, 4)\n(x * 2) + torch.ones(5)")
    assert ask()["error"].startswith("This value was a temporary")


def test_markdown_is_the_whole_report(ask):
    assert "| `x` | (2, 3, 4) | float32 |" in ask("markdown")["result"]
