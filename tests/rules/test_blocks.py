"""Parallel paths and position tables inside a model's blocks."""

from tests.rules.mending import check, table

SHORTCUT = "shortcut-does-not-fit"
SAMPLER = """
class Writer(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(4, 5, batch_first=True)

    def start(self, n):
        return torch.zeros(1, n, 5)

writer, batch_size = Writer(), 16
# %%
state = writer.start(batch_size)
out, state = writer.rnn(torch.ones(1, 3, 4), state)
"""
ATTENTION = """
q, mask = torch.randn(1, 2, 4, 3), torch.ones(4, 4, dtype=torch.long).{}
out = F.scaled_dot_product_attention(q, q, q, attn_mask=mask)
"""
TIME_FIRST = "x, pe = torch.randn(4, 10, 8), torch.randn(50, 1, 8)\n"


def block(side, forward):
    return f"""
class Block(nn.Module):
    def __init__(self, stride):
        super().__init__()
        self.main = nn.Conv2d(3, 6, 3, stride, 1)
        self.side = {side}

    def forward(self, x):
        return {forward}

x = torch.rand(2, 3, 8, 8)
# %%
block = Block(2)
# %%
out = block(x)
"""


@table(
    {
        "a projection without the stride": (
            SHORTCUT,
            block("nn.Conv2d(3, 6, 1)", "self.main(x) + self.side(x)"),
            "assert out.shape == (2, 6, 4, 4) and Block(1)(x).shape == (2, 6, 8, 8)",
        ),
        "a projection that is never called": (
            SHORTCUT,
            block("nn.Sequential(nn.Conv2d(3, 6, 1, stride))", "self.main(x) + x"),
            "assert torch.equal(out, block.main(x) + block.side(x))",
        ),
        "no projection": (SHORTCUT, block("nn.ReLU()", "self.main(x) + x"), None),
        "a wide branch with too little padding": (
            "skip-size",
            block("nn.Conv2d(3, 2, 5, padding=1)", "torch.cat([x, self.side(x)], 1)"),
            "assert block.side.padding == (2, 2) and out.shape == (2, 5, 8, 8)",
        ),
        "a training batch's state for one sequence": (
            "state-shape",
            SAMPLER,
            "assert state.shape == (1, 1, 5) and batch_size == 16",
        ),
        "a time-first table in a batch-first model": (
            "position-table",
            TIME_FIRST + "layer = nn.TransformerEncoderLayer(8, 2, batch_first=True)\n# %%\nout = x + pe[: x.size(1)]",
            "assert torch.equal(out, x + pe[:10, 0])",
        ),
        "the state of a bidirectional encoder": (
            "state-shape",
            "enc, dec, x = nn.GRU(3, 4, bidirectional=True), nn.GRU(3, 8), torch.randn(6, 5, 3)\n# %%\n"
            "_, h = enc(x)\nout, _ = dec(x, h)",
            "assert torch.equal(out, dec(x, torch.cat([h[0], h[1]], 1)[None])[0])",
        ),
        "a causal mask of integers": (
            "functional-mask",
            ATTENTION.format("tril()"),
            "assert torch.allclose(out, F.scaled_dot_product_attention(q, q, q, is_causal=True))",
        ),
        "integers that mark what to hide": ("functional-mask", ATTENTION.format("triu(1)"), None),
        "a result of autocast is stored": (
            "dtype-mismatch",
            "out, layer, x = torch.zeros(4, 3), nn.Linear(3, 3), torch.rand(2, 3)\nrows = torch.tensor([0, 2])\n# %%\n"
            "with torch.autocast('cpu', dtype=torch.bfloat16):\n    out[rows] = layer(x)",
            "assert out.dtype == torch.float32 and torch.allclose(out[rows], layer(x), atol=0.02)",
        ),
        "a rotary table": (
            "lengths-differ",
            "cos, q = torch.randn(32, 4), torch.randn(2, 3, 7, 4)\n# %%\nout = q * cos",
            "assert torch.equal(out, q * cos[:7])",
        ),
    }
)
def test_blocks(notebook, rule, source, outcome):
    check(notebook, rule, source, outcome)
