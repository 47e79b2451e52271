"""A traced cell behaves as it would without the tracer, and leaves nothing behind."""

import builtins
import gc
import traceback
import weakref

import pytest
import torch

from tensorscope.recording.instrument import TAPS
from tests.support.kernel import Kernel
from tests.tracing.support import CLASSIFIER, examples, traced

SAME = examples("""
## training with dropout and a shuffling loader
model = mlp(3, nn.Dropout(0.5), nn.BatchNorm1d(16))
opt = torch.optim.Adam(model.parameters())
for epoch in range(2):
    for xb, yb in batches():
        opt.zero_grad()
        F.cross_entropy(model(xb), yb).backward()
        opt.step()
result = [*model.state_dict().values(), torch.tensor(np.random.default_rng(1).normal(size=3) / 3)]
## the attention fast path
encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
attention = nn.MultiheadAttention(8, 2, batch_first=True).eval()
x, padding = torch.randn(3, 5, 8), torch.arange(5) >= torch.tensor([[5], [2], [3]])
with torch.no_grad():
    result = [encoder(x, src_key_padding_mask=padding), *attention(x, x, x)]
## vmap and grad
def row_loss(w, row):
    return (row @ w).sqrt().nan_to_num()
w = torch.randn(6)
result = [torch.vmap(torch.func.grad(row_loss), (None, 0))(w, X).nan_to_num()]
## compile
def double(x):
    return torch.sin(x) * 2
layer = nn.TransformerEncoderLayer(6, 2, 8, dropout=0.0)
result = [torch.compile(double, backend="eager", fullgraph=True)(X), torch.compile(layer, backend="eager")(X)]
## autocast, inference mode and jit
model = mlp()
with torch.autocast("cpu"), torch.inference_mode():
    result = [model(X)]
result.append(torch.jit.trace(model, X)(X))
## a loader's workers
def collate(rows):
    return torch.stack(rows) * 2
result = list(torch.utils.data.DataLoader(X, batch_size=24, num_workers=1, collate_fn=collate))
## a dataset
class Rows(torch.utils.data.Dataset):
    def __init__(self, scale):
        self.scale = scale
    def __len__(self):
        return 8
    def __getitem__(self, at):
        return img[at] * self.scale
plain = Rows.__getitem__
result = list(torch.utils.data.DataLoader(Rows(0.5), batch_size=2, shuffle=True))
assert Rows.__getitem__ is plain
## threads
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(2) as pool:
    result = list(pool.map(lambda k: X.pow(k), range(4)))
## odd tensors
grown = torch.ones(2) * 2
grown.resize_(40).fill_(1)
with torch.device("meta"):
    shape = (torch.ones(2, 3) + 1).shape
result = [grown, (X.to_sparse() * 2).to_dense(), torch.fft.fft(X).conj().imag, torch.tensor(shape), X[:0] + 1]
## Python's own corners
order = []
def note(k):
    order.append(k)
    return k
def factorial(n, *, scale=1):
    return np.float64(scale) if n < 2 else n * factorial(n - 1, scale=scale)
class Base:
    def __call__(self, x):
        return x + 1
class Child(Base):
    def __call__(self, x):
        __hidden = super().__call__(x)
        return __hidden * len(locals())
grid = np.zeros((3, 3))
grid[note(1), note(0) :] = note(5)
grid[note(2)] += note(7)
squares = [(last := k) ** 2 for k in range(9) if k]
match squares:
    case [1, *_]:
        note(f"{grid.sum():>{note(4)}}".count("3"))
numbers = [*order, factorial(6, **{"scale": 2}), Child()(1), last, max(*squares, 0), *grid.ravel()]
result = [torch.tensor(numbers)]
""")


@pytest.mark.parametrize("name", SAME)
@pytest.mark.filterwarnings("ignore")
def test_results_and_random_state_are_identical(notebook, name):
    notebook.run(CLASSIFIER)
    runs = []
    for magic in ("", "%%tscope\n"):
        notebook.run_cell("torch.manual_seed(3);")
        outcome = notebook.run_cell(magic + SAME[name])
        assert outcome.error is None
        runs.append([*notebook["result"], torch.get_rng_state()])
    assert outcome.report["findings"] == []
    assert all(torch.equal(plain, watched) for plain, watched in zip(*runs, strict=True))


@pytest.mark.parametrize("ending", ["pass", "raise KeyboardInterrupt", "1 / 0", "X @ X", "x = ("])
def test_it_always_disarms(notebook, ending):
    notebook.run(f"{CLASSIFIER}\n# %%\n%%tscope\ndef twice(x):\n    return x * 2\ntwice(img)\n{ending}")
    assert torch._C._len_torch_function_stack() == 0
    assert "__call__" not in vars(torch.nn.MultiheadAttention)
    assert not hasattr(builtins, TAPS) and notebook.shell.ast_transformers == []
    assert ending == "x = (" or TAPS not in notebook["twice"].__code__.co_names


def test_a_generator_goes_on_after_its_cell(notebook):
    traced(notebook, "def rows():\n    for row in img:\n        yield row / 2\nstream = rows()\nnext(stream)")
    notebook.holds("assert np.array_equal(next(stream), img[1] / 2)")


def test_an_interrupted_cell_reports_what_it_had_done(notebook):
    result = traced(notebook, "ratio = X / 0\nraise KeyboardInterrupt")
    assert result.rule == "first-nan" and result.report["title"].endswith("before the cell stopped")


def test_a_traceback_has_the_same_lines_and_columns(notebook):
    source = "def f(a):\n    return (a\n        .reshape(2, 5)\n        .reshape(7))\nf(np.ones(10) + 1)"
    places = []
    for first in ("# plain\n", "%%tscope\n"):
        frames = traceback.extract_tb(notebook.run(first + source).error.__traceback__)[1:]
        places.append([(frame.name, frame.lineno, frame.colno, frame.end_colno) for frame in frames])
    assert places[0] == places[1]


def test_no_tensor_or_graph_outlives_its_last_use(notebook):
    notebook.shell.user_ns.update(weakref=weakref, gc=gc)
    traced(
        notebook,
        """
        model = mlp()
        out = model(X)
        F.cross_entropy(out, y).backward()
        array = np.ones(5) * 2
        watched = [weakref.ref(thing) for thing in (out, array, model, model[0].weight)]
        del out, array, model
        alive = [ref() is not None for ref in watched]
        """,
    )
    assert notebook["alive"] == [False] * 4


def test_the_record_does_not_grow_with_the_loop(notebook):
    loop = """
        w = torch.zeros(3, requires_grad=True)
        sizes = []
        for k in range(700):
            w.grad = None
            (w * float(np.ones(2).sum())).sum().backward()
            if k in (50, 699):
                sizes.append(len(getattr(builtins, "__tensorscope__").recorder.steps))
        """
    notebook.shell.user_ns["builtins"] = builtins
    report = traced(notebook, loop).report
    assert notebook["sizes"][0] == notebook["sizes"][1]
    assert all(len(block["steps"]) <= 200 for block in report["evidence"] if block["kind"] == "series")


@pytest.mark.parametrize(
    ("source", "shapes"),
    [
        ("def noise(n):\n    print(end='')\n    return rng.random(n)\n# %%\nnoise(3) + noise(4)", [(3,), (4,)]),
        (
            "rows = iter([torch.ones(2, 3), torch.ones(5, 4)])\n"
            "class Net(nn.Module):\n    def forward(self):\n        return next(rows) @ next(rows)\n# %%\nNet()()",
            [(2, 3), (5, 4)],
        ),
    ],
)
def test_an_error_report_has_the_temporaries(notebook, source, shapes):
    report = traced(notebook, source).report
    operands = [(tuple(tensor["shape"]), tensor["seen"]) for tensor in report["tensors"] if tensor["role"] == "operand"]
    assert report["kind"] == "error" and operands == [(shape, "live") for shape in shapes]


def test_in_a_real_kernel_with_await_other_magics_and_a_first_import():
    with Kernel() as kernel:
        first = kernel.ok("%%tscope\nimport asyncio, torch\nawait asyncio.sleep(0)\nx = torch.zeros(3) / 0\nlen(x)")
        assert first.report["findings"][0]["rule"] == "first-nan"
        assert first.contents("execute_result")[0]["data"]["text/plain"] == "3"
        for magic in ("%%time", "%%capture"):
            reply = kernel.ok(f"%%tscope\n{magic}\nimport numpy as np\nroot = np.sqrt(-np.ones(3))")
            assert reply.report["findings"][0]["excerpt"]["focus"] == "np.sqrt(-np.ones(3))"
        assert kernel.ok("%%tscope\n%time y = torch.ones(2) * 2\ny;").contents("execute_result") == []
