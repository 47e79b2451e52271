from tests.rules.mending import check, table

RULE = "batch-not-unpacked"
DATA = """
from torch.utils.data import DataLoader, TensorDataset
X, net = torch.rand(4, 3), nn.Linear(3, 3)
inputs, pairs = DataLoader(TensorDataset(X), 4), DataLoader(TensorDataset(X, X[:, 0]), 4)
# %%
"""
SAME = "assert out.shape == (4, 3) and torch.equal(out, net(X))"

EXAMPLES = {
    "one part": (RULE, DATA + "for batch in inputs:\n    out = net(batch)", SAME),
    "counted": (RULE, DATA + "for i, data in enumerate(pairs):\n    out = net(data.view(4, -1))", SAME),
    "indexed elsewhere": (RULE, DATA + "b = next(iter(pairs))\nout, y = net(b), b[1]", f"{SAME} and y.shape == (4,)"),
    "in a comprehension": (RULE, DATA + "out = torch.cat([net(b) for b in inputs])", SAME),
    "either part could be meant": (RULE, DATA + "for b in pairs:\n    F.mse_loss(net(X), b)", None),
}


@table(EXAMPLES)
def test_batches(notebook, rule, source, outcome):
    check(notebook, rule, source, outcome)
