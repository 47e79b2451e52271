import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorscope.repair.apply import apply_edits
from tensorscope.repair.diff import diff
from tensorscope.shell.cell_text import to_python
from tensorscope.source import edits
from tensorscope.source.edits import IT, F
from tensorscope.source.notebook import Notebook, Run
from tensorscope.source.site import Site


def parsed(*cells):
    notebook = Notebook(tuple(Run(str(at), raw, at, to_python) for at, raw in enumerate(cells, 1)))
    return notebook, Site(notebook.cells[-1], notebook.cells[-1].tree)


def edited(raw, target, change, *earlier):
    notebook, cell = parsed(*earlier, raw)
    site = next(site for site in cell.find(ast.expr) if site.text == target)
    result = apply_edits(notebook, [change(site)])
    return result and result.cells[-1].raw


@pytest.mark.parametrize(
    ("raw", "target", "change", "expected"),
    [
        ("f(a + b)", "a + b", lambda s: edits.wrap(s, f"{IT}.T"), "f((a + b).T)"),
        ("(a + b) * c", "a + b", lambda s: edits.wrap(s, f"{IT}.T"), "(a + b).T * c"),
        ("a * c", "a", lambda s: edits.wrap(s, f"{IT} - 1"), "(a - 1) * c"),
        ("f(a * 2)", "a * 2", lambda s: edits.wrap(s, f"{IT} - 1"), "f(a * 2 - 1)"),
        ("a.T", "a", lambda s: edits.replace(s, "b + c"), "(b + c).T"),
        ("f(a)", "f(a)", lambda s: edits.set_argument(s, 1, "k", "2"), "f(a, k=2)"),
        ("f(a, 1)", "f(a, 1)", lambda s: edits.set_argument(s, 1, "k", "2"), "f(a, 2)"),
        ("f((a))", "f((a))", lambda s: edits.set_argument(s, 1, "k", "2"), "f((a), k=2)"),
        (
            "f(\r\n  a,  # x\r\n)",
            "a",
            lambda s: edits.set_argument(s.parent, 1, "k", "2"),
            "f(\r\n  a,  # x\r\n  k=2,\r\n)",
        ),
        ("f(a, k=1)", "1", lambda s: edits.drop_argument(s.parent.parent, None, "k"), "f(a)"),
        ("f(a, (b), c)", "b", lambda s: edits.drop_argument(s.parent, 1), "f(a, c)"),
        ("f((a), b)", "b", lambda s: edits.drop_argument(s.parent, 1), "f((a))"),
        ("(a + b).to(d) * 2", "(a + b).to(d)", edits.drop_method, "(a + b) * 2"),
        ("a.view(2)", "a.view(2)", lambda s: edits.rename_call(s, "reshape"), "a.reshape(2)"),
        ("if x:\n\ta()", "a()", lambda s: edits.insert_before(s, "b()"), "if x:\n\tb()\n\ta()"),
        ("if x: a()", "a()", lambda s: edits.insert_before(s, "b()"), "if x: b(); a()"),
        ("a()  # c\r\nz", "a()", lambda s: edits.insert_after(s, "b()"), "a()  # c\r\nb()\r\nz"),
        ("z\na()  # mine\nz", "a()", edits.delete, "z\n# mine\nz"),
        ("if x:\n    a()\n    z", "a()", edits.delete, "if x:\n    z"),
        ("if x:\n    a()", "a()", edits.delete, "if x:\n    pass"),
        ("a", "a", lambda s: edits.replace(s, "a +"), None),
        ("a", "a", lambda s: edits.replace(None, "b"), None),
    ],
)
def test_edit(raw, target, change, expected):
    assert edited(raw, target, change) == expected


@pytest.mark.parametrize(
    ("imports", "expected"),
    [
        ("import torch.nn.functional as Fn", "y = Fn.relu(x)"),
        ("from torch import nn", "y = nn.functional.relu(x)"),
        ("import torch as th", "y = th.nn.functional.relu(x)"),
        ("", "import torch.nn.functional as F\ny = F.relu(x)"),
        ("F = 80", "import torch.nn.functional\ny = torch.nn.functional.relu(x)"),
    ],
)
def test_new_code_uses_the_notebooks_own_aliases(imports, expected):
    assert edited("y = x", "x", lambda site: edits.wrap(site, f"{F}.relu({IT})"), imports) == expected


EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "größe", "名", "2", "'😀'", "a.b"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                *("{} + {}", "{} * {}", "{} ** {}", "{} < {}", "(not {} or {})", "-{} @ {}", "({}) - ({})"),
                *("f({}, k={})", "f(  # c (\n  {},\n{})", "x[{}, {}]", "[{}, {}]", "({} if c else {})", "{} \\\n - {}"),
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=6,
)
TEMPLATES = st.sampled_from([f"{IT}.T", f"{IT}[:, None]", f"g({IT})", f"{IT} - 1", f"1 / {IT}", f"{IT} > 0", f"~{IT}"])


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(EXPRESSIONS, TEMPLATES, st.sampled_from(["\n", "\r\n"]), st.data())
def test_wrapping_any_expression_changes_that_node_and_only_inserts_text(expression, template, newline, data):
    raw = f"\n%pwd\nif c:\n\tz = 1; y = {expression}  # end\n".replace("\n", newline)
    notebook, cell = parsed(raw)
    value = cell.find(ast.Assign)[-1]
    site = data.draw(st.sampled_from(value.at(value.node.value).find(ast.expr)))
    new = apply_edits(notebook, [edits.wrap(site, template)]).cells[-1]

    class Expected(ast.NodeTransformer):
        def visit(self, node):
            if node is site.node:
                return ast.parse(template.replace(IT, f"({ast.unparse(node)})"), mode="eval").body
            return self.generic_visit(node)

    assert ast.dump(new.tree) == ast.dump(Expected().visit(cell.node))
    remaining = iter(new.raw)
    assert all(character in remaining for character in raw)


def test_an_added_call_is_marked_with_its_own_brackets():
    _, added = diff("loss = (net(x) - y).mean()", "loss = (net(x).squeeze(1) - y).mean()")
    assert [added.text[start:stop] for start, stop in added.changed] == [".squeeze(1)"]
