"""Less usual forms of the mistakes with Linear layers and products."""

from tests.rules.mending import check, table

FURTHER_FORMS = {
    "sized by the rows of the data": (
        "linear-in-features",
        """
        X = torch.rand(9, 4)
        n = X.shape[0]
        model = nn.Linear(n, 1)
        out = model(X)
        """,
        "assert out.shape == (9, 1)",
    ),
    "sized by the steps": (
        "linear-in-features",
        """
        seq_len = 5
        X, model = torch.rand(2, 5, 7), nn.Linear(seq_len, 1)
        out = model(X)
        """,
        "assert out.shape == (2, 5, 1)",
    ),
    "features said to be last": (
        "linear-in-features",
        """
        X = torch.rand(2, 5, 7)  # batch, steps, features
        model = nn.Linear(5, 1)
        out = model(X)
        """,
        "assert out.shape == (2, 5, 1)",
    ),
    "patches": (
        "feature-axis",
        """
        x, model = torch.rand(2, 3, 4, 4), nn.Conv2d(3, 8, 2, 2)
        out = nn.Linear(8, 1)(model(x).flatten(2))
        """,
        "assert out.shape == (2, 4, 1)",
    ),
    "labels in the last column": (
        "label-among-features",
        """
        data, model = torch.rand(6, 4), nn.Linear(3, 1)
        y = data[:, -1]
        # %%
        out = model(data)
        """,
        "assert torch.allclose(out, model(data[:, :3]), atol=1e-5)",
    ),
    "labels in the middle": (
        "label-among-features",
        """
        data = torch.rand(6, 4)
        y = data[:, 1]
        nn.Linear(3, 1)(data)
        """,
        None,
    ),
    "labels of their own": (
        "linear-in-features",
        """
        X, y, model = torch.rand(6, 4), torch.rand(6), nn.Linear(3, 1)
        out = model(X)
        """,
        "assert model.in_features == 4",
    ),
    "other columns than before": (
        "unlike-earlier-input",
        """
        a, b, model = torch.rand(6, 4), torch.rand(2, 4), nn.Linear(3, 1)
        model(a[:, 1:])
        # %%
        out = model(b)
        """,
        "assert torch.allclose(out, model(b[:, 1:]), atol=1e-5)",
    ),
    "larger images than before": (
        "unlike-earlier-input",
        """
        model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(8, 1))
        model(torch.rand(2, 1, 4, 4))
        # %%
        out = model(torch.ones(1, 1, 9, 9))
        """,
        "assert torch.allclose(out, model(torch.ones(1, 1, 4, 4)), atol=1e-5)",
    ),
    "wider than before": (
        "linear-in-features",
        """
        model = nn.Linear(3, 1)
        model(torch.rand(6, 3))
        # %%
        model(torch.rand(2, 4))
        """,
        None,
    ),
    "pooling thrown away": (
        "layer-miswired",
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.pool, self.fc = nn.MaxPool2d(2), nn.Linear(4, 1)
            def forward(self, x):
                self.pool(x)
                return self.fc(x.flatten(1))
        model = Net()
        # %%
        out = model(torch.ones(2, 1, 4, 4))
        """,
        "assert torch.allclose(out, model.fc(torch.ones(2, 4)), atol=1e-5)",
    ),
    "pooling never called": (
        "layer-miswired",
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.conv, self.pool, self.fc = nn.Conv2d(1, 1, 1), nn.MaxPool2d(2), nn.Linear(4, 1)
            def forward(self, x):
                return self.fc(self.conv(x).flatten(1))
        model = Net()
        # %%
        out = model(torch.ones(2, 1, 4, 4))
        """,
        "assert model.fc.in_features == 4 and out.shape == (2, 1)",
    ),
    "labels not one-hot": (
        "features-combined-wrongly",
        """
        classes, z, y = 3, torch.rand(2, 4), torch.tensor([2, 0])
        model = nn.Linear(4 + classes, 1)
        out = model(torch.cat([z, y[:, None]], 1))
        """,
        "assert torch.allclose(out, model(torch.cat([z, torch.eye(3)[y]], 1)), atol=1e-5)",
    ),
    "crossed arguments": (
        "wrong-input",
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.fa, self.fb = nn.Linear(5, 1), nn.Linear(3, 1)
            def forward(self, a, b):
                return self.fa(a) + self.fb(b)
        model = Net()
        # %%
        a, b = torch.rand(2, 5), torch.rand(2, 3)
        out = model(b, a)
        """,
        "assert torch.allclose(out, model.fa(a) + model.fb(b), atol=1e-5)",
    ),
    "a code that is never used": (
        "wrong-input",
        """
        encode, decode, x = nn.Linear(6, 2), nn.Linear(2, 6), torch.rand(3, 6)
        # %%
        z = encode(x)
        out = decode(x)
        """,
        "assert torch.allclose(out, decode(z), atol=1e-5)",
    ),
    "a shortcut from the output": (
        "wrong-input",
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.fc, self.skip = nn.Linear(2, 4), nn.Linear(2, 4)
            def forward(self, x):
                h = self.fc(x)
                return h + self.skip(h)
        model = Net()
        # %%
        x = torch.rand(3, 2)
        out = model(x)
        """,
        "assert torch.allclose(out, model.fc(x) + model.skip(x), atol=1e-5)",
    ),
    "twin layers in a row": (
        "linear-in-features",
        """
        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.a = nn.Linear(2, 4)
                self.b = nn.Linear(2, 4)
                self.c = nn.Linear(4, 1)
            def forward(self, x):
                h = self.a(x)
                return self.c(self.b(h))
        model = Net()
        # %%
        out = model(torch.rand(3, 2))
        """,
        "assert model.b.in_features == 4",
    ),
    "divided by the samples": (
        "matmul-operands",
        """
        X = torch.rand(9, 4)
        C = X @ X / (len(X) - 1)
        """,
        "assert torch.allclose(C, X.T @ X / 8, atol=1e-5)",
    ),
    "a gate": (
        "matmul-operands",
        """
        gate, h = torch.rand(2, 4, 6)
        out = h + gate @ h
        """,
        "assert torch.allclose(out, h + gate * h, atol=1e-5)",
    ),
    "two vectors": (
        "matmul-operands",
        """
        a, b = np.arange(2), np.arange(3)
        out = a @ b.T
        """,
        "assert (out == np.outer(a, b)).all()",
    ),
    "a dot product for each row": (
        "matmul-function",
        """
        u, v, y = torch.rand(4, 6), torch.rand(4, 6), torch.rand(4)
        out = torch.dot(u, v) - y
        """,
        "assert torch.allclose(out, (u @ v.T).diag() - y, atol=1e-5)",
    ),
    "a dot product of matrices": (
        "matmul-function",
        "torch.dot(torch.rand(4, 6), torch.rand(4, 6))",
        None,
    ),
}


@table(FURTHER_FORMS)
def test_further_forms(notebook, rule, source, outcome):
    check(notebook, rule, source, outcome)
