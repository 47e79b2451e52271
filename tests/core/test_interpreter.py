"""The rehearsal's interpreter against Python itself."""

import ast
import textwrap
import warnings

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorscope.introspect import MISSING
from tensorscope.limits import Deadline
from tensorscope.rehearsal.stage import Staging, rehearse
from tensorscope.scene import Frame
from tensorscope.source.notebook import Notebook, Run
from tensorscope.source.site import Site


def fresh():
    x, v = torch.arange(6.0).reshape(2, 3), torch.tensor([1, 0, 2])
    return {"torch": torch, "nn": torch.nn, "np": np, "x": x, "v": v, "n": 2, "items": [3, 1, 2]}


def rehearsed(source, variables):
    notebook = Notebook((Run("1", source, 1, str),))
    cell = notebook.cells[0]
    last = Site(cell, cell.tree.body[-1].value)
    outcome = rehearse(notebook, [Frame(last, "evaluate", variables, variables)], Staging((cell,)), Deadline(60))
    return outcome.failure.error_name if outcome.failure else outcome.value(last)


def really(source):
    variables, tree = fresh(), ast.parse(source)
    last = ast.Expression(tree.body.pop().value)
    try:
        with warnings.catch_warnings(action="ignore"):
            exec(compile(tree, "real", "exec"), variables)
            return eval(compile(last, "real", "eval"), variables)
    except Exception as error:
        return type(error).__name__


FORMS = [
    *("({} + {})", "({} - {})", "({} * {})", "({} / {})", "({} @ {})", "({} % {})", "({} < {})", "({} == {})"),
    *("({} and {})", "({} or {})", "({} if {} else n)", "({} < {} < 4)", "(not {}, -{})", "[{}, {}]", "({})[{}]"),
    *("({})[:{}]", "torch.cat([{}, {}])", "torch.stack(({}, {}), dim=-1)", "({}).sum({})", "max({}, {})"),
    *("[i * {} for i in {} if i]", "(lambda a, b={}: a + b)({})", "dict(a={}, **{{'b': {}}})", "[*{}, {}]"),
    *("(len({}), {})", "({}).add_({})", "np.add({}, {})", "sum(i for i in {} for _ in {})"),
]
EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "x.T", "x[0]", "v", "v.float()", "n", "0", "1", "2.5", "items", "None", "x.shape"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=4,
)


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(EXPRESSIONS)
def test_an_expression_gives_pythons_value_or_error_and_changes_nothing(expression):
    variables = fresh()
    assert repr(rehearsed(expression, variables)) == repr(really(expression))
    assert repr(variables) == repr(fresh())


PROGRAMS = {
    "closures": """
        def counter(start, *, step=1):
            def bump(*more, **named):
                nonlocal start
                global n
                start += step + sum(more) + len(named)
                n += 1
                return start
            return bump
        bump = counter(1, step=2)
        bump(), bump(3, a=0), n""",
    "loops": """
        seen = []
        for i, (a, *rest) in enumerate([(1, 2, 3), (4, 5), (6,)]):
            if i == 1:
                continue
            while rest:
                seen.append(rest.pop())
                if a: break
            else:
                seen.append("empty")
        seen""",
    "exceptions": """
        def attempt(key):
            try:
                return {"a": 1}[key]
            except (KeyError, IndexError) as error:
                return type(error).__name__
            finally:
                items.append(key)
        attempt("a"), attempt("b"), items""",
    "classes": """
        from dataclasses import dataclass
        @dataclass
        class Settings:
            width: int = 3
        class Base(nn.Module):
            gain = 2
            def forward(self, value):
                return value * self.gain
        class Net(Base):
            def __init__(self, settings):
                super().__init__()
                torch.manual_seed(1)
                self.layers = nn.ModuleList([nn.Linear(settings.width, 3) for _ in range(2)])
            @property
            def depth(self):
                return len(self.layers)
            @torch.no_grad()
            def forward(self, value):
                for layer in self.layers:
                    value = layer(value)
                return super().forward(value) + self.depth
        Net(Settings())(x)""",
    "loaders": """
        from torch.utils.data import DataLoader, Dataset
        class Rows(Dataset):
            def __len__(self): return 5
            def __getitem__(self, at): return {"row": x[at % 2], "at": at}
        def sizes(loader):
            for batch in loader:
                yield batch["row"].shape, f"{batch['at'].sum().item():03d}"
        list(sizes(DataLoader(Rows(), batch_size=2)))""",
    "training": """
        w = torch.zeros(3, requires_grad=True)
        opt = torch.optim.SGD([w], lr=0.1)
        for _ in range(3):
            opt.zero_grad()
            ((x @ w) - 1).pow(2).mean().backward()
            opt.step()
        w""",
    "random numbers": "import random\nrandom.seed(1); np.random.seed(1)\n"
    "random.random(), np.random.rand(2), np.random.default_rng(1).integers(9, size=2)",
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_a_program_gives_pythons_result(program):
    source = textwrap.dedent(program)
    expected = really(source)
    assert not isinstance(expected, str)
    assert repr(rehearsed(source, fresh())) == repr(expected)


@pytest.mark.parametrize(
    "call",
    [
        "open('made', 'w')",
        "torch.save(x, 'made') or open('made')",
        "x.numpy().tofile('made')",
        "np.save('made', items)",
        "list(map(__import__('os').mkdir, ['made']))",
        "getattr(np, 'savetxt')('made', items)",
        'eval(\'open("made", "w")\')',
        "torch.set_default_dtype(torch.float64)",
    ],
)
def test_a_call_with_side_effects_is_unknown_and_not_made(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert rehearsed(call, fresh()) is MISSING
    assert not list(tmp_path.iterdir()) and torch.get_default_dtype() is torch.float32


@pytest.mark.parametrize(
    "call",
    [
        "torch.zeros(10**6, 10**6)",
        "torch.ones(10**6, 1) + torch.ones(10**6)",
        "torch.ones(10**5, 300) @ torch.ones(300, 10**5)",
        "x[:1, :1].expand(10**6, 10**6).contiguous()",
        "np.ones((10**6, 1)) * np.ones(10**6)",
        "np.random.rand(10**6, 10**6)",
        "[0] * 10**12",
        "9 ** 9 ** 9",
        "sum(range(10**12))",
    ],
)
def test_a_huge_operation_is_refused_before_it_starts(call):
    assert rehearsed(call, fresh()) is MISSING
