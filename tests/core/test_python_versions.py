"""Forms whose bytecode or frames differ between Python versions get the same report on each."""

import pytest

DATA = """
frames, keep, fits = torch.ones(2, 6, 4), torch.ones(2, 6), torch.ones(2, 6, 1)
masks, k = [fits, keep, torch.ones(5)], torch.ones(9, 9)
# %%
"""

COMPREHENSIONS = {
    "list": "[k * frames for k in masks]",
    "set": "{k * frames for k in masks}",
    "dict": "{at: k * frames for at, k in enumerate(masks)}",
    "generator": "list(k * frames for k in masks)",
    "index": "[masks[at] * frames for at in range(3)]",
    "condition": "[k for k in masks if (k * frames).sum()]",
    "two loops": "[k * f for f in [frames] for k in masks]",
    "nested": "[[k * f for k in masks] for f in [frames]]",
    "list in a generator": "list([k * f for k in masks] for f in [frames])",
    "generator in a list": "[list(k * f for k in masks) for f in [frames]]",
    "in a function": "def mask(k):\n    return [k * frames for k in k]\nmask(masks)",
    "in a class body": "class Masked:\n    parts = [k * frames for k in masks]",
    "around a call": "def mask(a):\n    return a * frames\n[mask(k) for k in masks]",
    "rows of a tensor": "[k * frames for k in torch.ones(3, 2, 6)]",
    "first iterable": "[keep for keep in keep * frames]",
}


@pytest.mark.parametrize("cell", COMPREHENSIONS.values(), ids=COMPREHENSIONS)
def test_a_comprehension_shows_the_round_that_failed(notebook, cell):
    result = notebook.run(DATA + cell)
    assert result.rule == "broadcast-axis"
    assert result.shapes[:2] == [(2, 6), (2, 6, 4)]


def test_a_variable_that_cannot_be_had_again_is_not_taken_from_outside(notebook):
    result = notebook.run(DATA + "stream = (mask for mask in masks)\n# %%\n[k * frames for k in stream]")
    assert (2, 6, 4) in result.shapes and (9, 9) not in result.shapes


def test_a_layer_in_a_comprehension_is_traced_to_its_constructor(notebook):
    result = notebook.run("""
        class Heads(nn.Module):
            def __init__(self):
                super().__init__()
                self.heads = nn.ModuleList([nn.Linear(8, 2), nn.Linear(7, 2)])
            def forward(self, x):
                return torch.cat([head(x) for head in self.heads], 1)
        Heads()(torch.ones(3, 8))
    """)
    assert result.apply() == ["self.heads = nn.ModuleList([nn.Linear(8, 2), nn.Linear(8, 2)])"]


TESTED = {
    "if": "if many: pass",
    "if not": "if not many: pass",
    "elif": "if not masks: pass\nelif many: pass",
    "while": "while many: break",
    "assert": "assert many",
    "choice": "1 if many else 2",
    "not": "a = not many",
    "and": "a = many and 1",
    "or in a condition": "if not masks or many: pass",
    "filter": "[1 for _ in masks if many]",
    "in a function": "def f(many):\n    if many: return 1\nf(many)",
    "after a store": "def f():\n    a = 1; many = keep; a = many\n    while many: break\nf()",
}


@pytest.mark.parametrize("cell", TESTED.values(), ids=TESTED)
def test_a_truth_test_points_at_what_was_tested(notebook, cell):
    assert notebook.run(f"{DATA}many = keep\n{cell}").report["excerpt"]["focus"] == "many"


@pytest.mark.parametrize(
    ("condition", "rule"), [("keep == keep", "condition-on-many-values"), ("keep > frames", "broadcast-axis")]
)
def test_a_comparison_that_fails_is_told_from_a_test_of_its_result(notebook, condition, rule):
    assert notebook.run(f"{DATA}if {condition}: pass").rule == rule


@pytest.mark.parametrize(
    "cell", ["for a in one: pass", "[a for a in one]", "list(a for a in one)", "[a for _ in masks for a in one]"]
)
def test_a_loop_points_at_what_was_looped_over(notebook, cell):
    assert notebook.run(f"{DATA}one = keep.sum()\n{cell}").report["excerpt"]["focus"] == "one"


@pytest.mark.parametrize("text", ["{keep:.2f}", "{1.0:.1f} {k} {keep:.2f} {k:.1f}", "{1.0:.{2}f} {keep:.{2}f}"])
def test_a_format_points_at_its_own_field(notebook, text):
    assert notebook.run(f"{DATA}f'{text}'").shapes[0] == (2, 6)
