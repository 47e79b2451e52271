"""Calls that are written as another library, or another attribute, would want them."""

from tests.rules.mending import check, table

DATA = "t = torch.arange(6.0).view(2, 3)\na = t.numpy()\n"


@table(
    {
        "shape called": ("size-brackets", "n = t.shape(1)", "assert n == 3"),
        "shape called on an array": ("size-brackets", "n = a.shape()", "assert n == (2, 3)"),
        "size indexed": ("size-brackets", "n = t.size[0]", "assert n == 2"),
        "size sliced": ("size-brackets", "n = t.size[1:]", "assert n == (3,)"),
        "dim for a method": ("axis-keyword", "n = a.sum(dim=1, keepdim=True)", "assert n.tolist() == [[3], [12]]"),
        "dim for a function": ("axis-keyword", "n = np.concatenate([a, a], dim = 1)", "assert n.shape == (2, 6)"),
        "softmax of rows": ("softmax-needs-axis", "p = torch.softmax(t)", "assert torch.equal(p, t.softmax(1))"),
        "softmax of maps": ("softmax-needs-axis", "t.view(1, 2, 1, 3).log_softmax()", None),
    }
)
def test_spelling_mistakes(notebook, rule, source, outcome):
    check(notebook, rule, DATA + source, outcome)


def test_the_shape_of_something_else_is_not_about_tensors(notebook):
    assert notebook.run("import types\nbox = types.SimpleNamespace(shape=(1, 2))\nbox.shape(0)").report is None


def test_a_keyword_that_has_no_twin_gets_no_fix(notebook):
    assert not notebook.run(DATA + "a.reshape(6, dim=0)").fixes
    assert not notebook.run("a.sum(along=0)").finding
