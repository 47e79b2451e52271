"""Running a small notebook whose last cell is traced."""

from tests.support.notebook import split_cells

CLASSIFIER = """
X = torch.randn(48, 6)
y = (X[:, 0] > 0).long() + (X[:, 1] > 0.5).long()
t = X[:, 0] * 2 - X[:, 1]
def mlp(outputs=3, *extra):
    return nn.Sequential(nn.Linear(6, 16), nn.ReLU(), *extra, nn.Linear(16, outputs))
def batches(targets=y):
    return torch.utils.data.DataLoader(torch.utils.data.TensorDataset(X, targets), batch_size=8, shuffle=True)
rng = np.random.default_rng(0)
img = rng.integers(0, 256, (12, 10), dtype=np.uint8)
"""


def traced(notebook, text, options=""):
    *earlier, last = split_cells(text)
    result = notebook.run("\n# %%\n".join([CLASSIFIER, *earlier, f"%%tscope{options}\n{last}"]))
    assert result.report is not None
    return result


def examples(text):
    """Blocks that start with `## name`, as test parameters by name."""
    blocks = (block.partition("\n") for block in text.split("\n## ")[1:])
    return {name: body for name, _, body in blocks}
