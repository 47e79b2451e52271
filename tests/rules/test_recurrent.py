from tests.rules.mending import check, table


def model(layer, *body, width=6, call="y = net(x)"):
    lines = "\n        ".join(body)
    return f"""
class Net(nn.Module):
    def __init__(self, hidden=6, layers=2):
        super().__init__()
        self.hidden, self.layers = hidden, layers
        self.rnn = nn.{layer}
        self.fc = nn.Linear({width}, 3)

    def forward(self, x):
        {lines}
# %%
net, x, labels = Net(), torch.randn(4, 7, 2), torch.tensor([0, 1, 2, 1])
# %%
{call}
"""


LSTM = "LSTM(2, hidden, layers, batch_first=True)"
GRU = "GRU(2, hidden, layers, batch_first=True)"
LAST = "return self.fc(out[:, -1])"
FROM_ZEROS = "assert net.rnn.batch_first and torch.allclose(y, net.fc(net.rnn(x)[0][:, -1]))"
LOSS = "y = net(x)\nloss = F.cross_entropy(y, labels)"
PACKED = "packed = nn.utils.rnn.pack_sequence([torch.randn(4, 2), torch.randn(1, 2)])\n"

TUPLES = {
    "features come first": (
        "layer-tuple",
        "def run(feats):\n"
        "    logits = feats[:, :2]\n"
        "    return feats, logits\n"
        "out = run(torch.rand(3, 5))\n"
        "F.cross_entropy(out, torch.ones(3).long())",
        "assert out.shape == (3, 2)",
    ),
    "indexed": ("layer-tuple", model(GRU, "out = self.rnn(x)", LAST), FROM_ZEROS),
    "the state is a pair too": (
        "layer-tuple",
        model("LSTM(2, hidden, batch_first=True)", "_, state = self.rnn(x)", "return self.fc(state.squeeze(0))"),
        FROM_ZEROS,
    ),
    "detached state": (
        "layer-tuple",
        "rnn = nn.LSTM(2, 3)\nout, state = rnn(torch.randn(5, 1, 2))\nstate = state.detach()",
        "assert torch.equal(state[0][0], out[-1]) and not state[1].requires_grad",
    ),
    "inside Sequential": (
        "layer-tuple",
        """
        net = nn.Sequential(nn.LSTM(2, 6, batch_first=True), nn.Linear(6, 3))
        # %%
        x = torch.randn(4, 7, 2)
        y = net(x)
        loss = F.cross_entropy(y, torch.tensor([0, 1, 2, 1]))
        """,
        "assert torch.allclose(y, net[-1](net[0](x)[0][:, -1]))",
    ),
    "attention": (
        "layer-tuple",
        "attend, x = nn.MultiheadAttention(4, 2), torch.randn(5, 3, 4)\ny = x + attend(x, x, x)",
        "assert torch.allclose(y, x + attend(x, x, x)[0])",
    ),
    "a model that returns its state": (
        "layer-tuple",
        model(GRU, "out, h = self.rnn(x)", f"{LAST}, h", call=LOSS),
        FROM_ZEROS,
    ),
    "two outputs of one shape": (
        "layer-tuple",
        "def encode(x):\n    return x + 1, x - 1\nz = encode(torch.ones(2))\nz.mean()",
        None,
    ),
}

INPUTS = {
    "a series without a feature axis": (
        "recurrent-input",
        "rnn, x = nn.LSTM(1, 3, batch_first=True), torch.randn(4, 7)\nout, _ = rnn(x)",
        "assert torch.equal(out, rnn(x[..., None])[0])",
    ),
    "the window length as input size": (
        "recurrent-input",
        "rnn = nn.GRU(input_size=7, hidden_size=3, batch_first=True)\nout, _ = rnn(torch.randn(4, 7, 1))",
        "assert out.shape == (4, 7, 3)",
    ),
    "after a convolution": (
        "recurrent-input",
        """
        conv, rnn, x = nn.Conv1d(1, 8, 3), nn.GRU(8, 3, batch_first=True), torch.randn(4, 1, 7)
        out, _ = rnn(conv(x))
        """,
        "assert torch.allclose(out, rnn(conv(x).mT)[0]) and out.shape == (4, 5, 3)",
    ),
    "after a bidirectional layer": (
        "recurrent-input",
        """
        first, second = nn.GRU(2, 3, bidirectional=True), nn.GRU(3, 3)
        out, _ = first(torch.randn(7, 4, 2))
        out, _ = second(out)
        """,
        "assert (second.input_size, second.hidden_size, first.hidden_size) == (6, 3, 3)",
    ),
    "images as rows": (
        "recurrent-input",
        "rnn, x = nn.RNN(5, 3, batch_first=True), torch.randn(4, 1, 6, 5)\nout, _ = rnn(x)",
        "assert torch.equal(out, rnn(x[:, 0])[0])",
    ),
    "packed input of another width": (
        "recurrent-input",
        f"{PACKED}rnn = nn.GRU(5, 3)\n_, h = rnn(packed)",
        "assert rnn.input_size == 2 and h.shape == (1, 2, 3)",
    ),
    "packed output into a layer": (
        "packed-output",
        f"{PACKED}rnn, fc = nn.GRU(2, 3, batch_first=True), nn.Linear(3, 1)\nout, h = rnn(packed)\ny = fc(out)",
        "assert y.shape == (2, 4, 1) and torch.allclose(y[1, 0], fc(h[0, 1]))",
    ),
    "the last step of packed output": (
        "packed-output",
        f"{PACKED}rnn = nn.GRU(2, 3, batch_first=True)\nout, _ = rnn(packed)\nout[:, -1]",
        None,
    ),
    "ids without an embedding": ("recurrent-input", "nn.LSTM(5, 8)(torch.randint(9, (4, 7)))", None),
    "a sequence for a cell": ("recurrent-input", "nn.GRUCell(2, 3)(torch.randn(4, 7, 2))", None),
}


def with_state(layer, sizes, state="(h0, c0)", width=6):
    zeros = [f"{name} = torch.zeros({sizes}).to(x.device)" for name in ("h0", "c0")]
    return model(layer, *zeros, f"out, _ = self.rnn(x, {state})", LAST, width=width)


STATES = {
    "one layer of state": ("state-shape", with_state(LSTM, "1, x.size(0), self.hidden"), FROM_ZEROS),
    "one direction of state": (
        "state-shape",
        with_state(f"{LSTM[:-1]}, bidirectional=True)", "self.layers, x.size(0), self.hidden", width=12),
        FROM_ZEROS,
    ),
    "a batch-first state": ("state-shape", with_state(LSTM, "x.size(0), self.layers, self.hidden"), FROM_ZEROS),
    "no layer axis": ("state-shape", with_state(GRU, "x.size(0), self.hidden", "h0"), FROM_ZEROS),
    "sized by time": ("state-shape", with_state(LSTM, "self.layers, x.size(1), self.hidden"), FROM_ZEROS),
    "batch_first is missing": (
        "state-shape",
        with_state("LSTM(2, hidden, layers)", "self.layers, x.size(0), self.hidden"),
        FROM_ZEROS,
    ),
    "time-first data keeps its layout": (
        "state-shape",
        model("GRU(2, hidden)", "out, _ = self.rnn(x, torch.zeros(1, x.size(0), 6))", "return self.fc(out[-1])"),
        "assert not net.rnn.batch_first and y.shape == (7, 3)",
    ),
    "a state for the training batch": (
        "state-shape",
        """
        rnn, batch_size, prompt = nn.GRU(2, 3, batch_first=True), 8, torch.ones(1, 5, 2)
        def new_state(n):
            return torch.zeros(1, n, 3)
        # %%
        out, _ = rnn(prompt, new_state(batch_size))
        """,
        "assert batch_size == 8 and torch.equal(out, rnn(prompt)[0])",
    ),
    "a computed state": (
        "state-shape",
        """
        rnn, project, z, x = nn.GRU(2, 3), nn.Linear(5, 3), torch.randn(4, 5), torch.randn(7, 4, 2)
        # %%
        out, _ = rnn(x, project(z))
        """,
        "assert z.shape == (4, 5) and torch.equal(out, rnn(x, project(z)[None])[0])",
    ),
    "an encoder with more layers": (
        "state-shape",
        "encoder, decoder, x = nn.GRU(2, 3, 2), nn.GRU(2, 3), torch.randn(7, 4, 2)\n_, h = encoder(x)\ndecoder(x, h)",
        None,
    ),
    "an LSTM with one state": ("state-pair", with_state(LSTM, "2, x.size(0), 6", "h0"), FROM_ZEROS),
    "states without brackets": ("state-pair", with_state(LSTM, "2, x.size(0), 6", "h0, c0"), FROM_ZEROS),
    "a GRU with two states": ("state-pair", with_state(GRU, "2, x.size(0), 6"), FROM_ZEROS),
    "a GRU unpacked like an LSTM": (
        "state-pair",
        model("GRU(2, hidden, batch_first=True)", "out, (h, c) = self.rnn(x)", "return self.fc(h[-1])"),
        FROM_ZEROS,
    ),
}

STEPS = {
    "every step": ("last-step", model(LSTM, "out, _ = self.rnn(x)", "return self.fc(out)", call=LOSS), FROM_ZEROS),
    "the last sample": (
        "last-step",
        model(LSTM, "out, _ = self.rnn(x)", "return self.fc(out[-1])", call=LOSS),
        FROM_ZEROS,
    ),
    "every layer": (
        "last-step",
        model(LSTM, "_, (h, _) = self.rnn(x)", "return self.fc(h.squeeze(0))", call=LOSS),
        FROM_ZEROS,
    ),
    "the state of a time-first layer": (
        "last-step",
        model("GRU(2, hidden)", "_, h = self.rnn(x)", "return self.fc(h[-1])", call=LOSS),
        FROM_ZEROS,
    ),
    "labels of another size": (
        "unmatched-target",
        model(LSTM, "out, _ = self.rnn(x)", LAST, call="F.cross_entropy(net(x), labels[:3])"),
        None,
    ),
    "one sequence without a batch": (
        "too-many-indices",
        model(LSTM, "out, _ = self.rnn(x)", "return self.fc(out[:, -1, :])", call="y = net(x[1])"),
        "assert torch.allclose(y, net(x)[1:2], atol=1e-6)",
    ),
}


@table(TUPLES | INPUTS | STATES | STEPS)
def test_recurrent_mistakes(notebook, rule, source, outcome):
    check(notebook, rule, source, outcome)


def test_message_for_a_state_with_too_few_layers(notebook):
    result = notebook.run("rnn, x, h = nn.GRU(2, 6, 2), torch.ones(7, 4, 2), torch.zeros(1, 4, 6)\nrnn(x, h)")
    assert result.message == (
        "`rnn` needs a hidden state of shape (2, 4, 6), but `h` is (1, 4, 6)\n"
        "The layer reads `x` (7, 4, 2) as (time, batch, features), and its state is "
        "(layers × directions, batch, hidden). It has 2 layers."
    )
