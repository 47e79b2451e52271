from tests.rules.mending import check, table

X = "x = torch.arange(12.0).view(3, 4)\n"
A = "a = np.arange(12).reshape(3, 4)\n"

AXES = {
    "a squeezed batch of one": (
        "axis-out-of-range",
        f"{X}s = x[:1].squeeze()\ny = s.argmax(1)",
        "assert y.tolist() == [3]",
    ),
    "a second reduction": (
        "axis-out-of-range",
        "x = torch.randn(2, 3, 4, 5)\ny = x.mean(2).mean(3)",
        "assert torch.allclose(y, x.mean((2, 3)), atol=1e-6)",
    ),
    "one sample's scores": (
        "axis-out-of-range",
        "net, x = nn.Sequential(nn.Linear(4, 3), nn.Softmax(dim=1)), torch.randn(4)\n# %%\ny = net(x)",
        "assert y.shape == (1, 3) and torch.allclose(y[0], net[0](x).softmax(0))",
    ),
    "one score per sample": (
        "axis-out-of-range",
        "net = nn.Linear(4, 1)\nscores = net(torch.randn(5, 4)).squeeze(1)\nscores.argmax(dim=1)",
        None,
    ),
    "labels that are not one-hot": (
        "axis-out-of-range",
        "labels = np.array([2, 0, 1])\ny = np.argmax(labels, axis=1)",
        "assert y.tolist() == [2, 0, 1]",
    ),
    "a new axis counted from 1": (
        "axis-out-of-range",
        f"{X}y = torch.stack([x, x], dim=3)",
        "assert y.shape == (3, 4, 2)",
    ),
    "a sum counted from 1": ("axis-out-of-range", f"{X}y = x.sum(dim=2)", "assert y.tolist() == [6, 22, 38]"),
    "a sum over a far axis": ("axis-out-of-range", f"{X}x.sum(dim=3)", None),
    "a probability per sample": ("axis-out-of-range", "np.argmax(np.array([0.9, 0.2, 0.7]), axis=1)", None),
    "a probability per class": (
        "axis-out-of-range",
        "y = np.argmax(np.array([0.1, 0.2, 0.7]), axis=1)",
        "assert y == 2",
    ),
    "a size that is not there": ("axis-out-of-range", f"{X}x.shape[2]", None),
    "indices against labels": (
        "values-and-indices",
        f"{X}best = torch.max(x, 1)\nhits = (best == torch.tensor([3, 3, 0])).sum()",
        "assert hits == 2",
    ),
    "values into a layer": (
        "values-and-indices",
        f"{X}fc = nn.Linear(4, 2)\ny = fc(x.max(dim=0))",
        "assert torch.equal(y, fc(x[2]))",
    ),
    "values in arithmetic": (
        "values-and-indices",
        f"{X}target = 1 + 0.5 * x.max(1)",
        "assert target.tolist() == [2.5, 4.5, 6.5]",
    ),
    "either could be meant": ("values-and-indices", f"{X}r = x.max(1)\nr.numpy()", None),
    "argmax unpacked": ("unpack-tensor", f"{X}_, best = x.argmax(1)", "assert best.tolist() == [3, 3, 3]"),
    "max without a dim": ("unpack-tensor", f"{X}top, at = torch.max(x[1])", "assert (top, at) == (7, 3)"),
    "max of a volume": ("unpack-tensor", "top, at = torch.ones(2, 3, 4).max()", None),
    "one image for a batch": (
        "unpack-shape",
        """
        def pool(x):
            b, c, h, w = x.shape
            return x.view(b, c, h * w).mean(-1)
        y = pool(torch.ones(3, 5, 4))
        """,
        "assert y.shape == (1, 3)",
    ),
    "the sides of a colour image": (
        "unpack-shape",
        "image = np.zeros((6, 8, 3))\nheight, width = image.shape",
        "assert (height, width) == (6, 8)",
    ),
    "names that say nothing": ("unpack-shape", f"{X}p, q, r = x.size()", None),
}

INDICES = {
    "lengths as positions": (
        "index-range",
        f"{X}lens = torch.tensor([4, 1, 2])\ny = x[torch.arange(3), lens]",
        "assert y.tolist() == [3, 4, 9]",
    ),
    "rows for a full batch": (
        "index-lists-differ",
        f"{X}y = x[torch.arange(8), torch.tensor([1, 1, 0])]",
        "assert y.tolist() == [1, 5, 8]",
    ),
    "indices that do not pair up": ("index-lists-differ", f"{X}x[torch.tensor([0, 1]), torch.tensor([1, 1, 0])]", None),
    "more than there are": ("too-few-to-choose", f"{X}x.topk(5)", None),
    "a single number": ("too-many-indices", "loss = torch.tensor(2.5)\ny = loss.data[0]", "assert y == 2.5"),
    "a column of a vector": ("too-many-indices", "v = np.arange(3)\ny = v[:, 0]", "assert y.tolist() == [0, 1, 2]"),
    "a second column of a vector": ("too-many-indices", "v = np.arange(3)\nv[:, 1]", None),
    "a mask for the columns": ("mask-shape", f"{A}y = a[a[0] > 1]", "assert (y == a[:, 2:]).all()"),
    "a column as a mask": ("mask-shape", f"{X}y = x[x[:, :1] > 0]", "assert torch.equal(y, x[1:])"),
    "a mask that was not flattened": ("mask-shape", f"{X}y = x.view(-1)[x > 9]", "assert y.tolist() == [10, 11]"),
    "a stale mask": ("mask-shape", f"{X}keep = torch.ones(5).bool()\nx[keep]", None),
    "the length as an index": ("index-range", f"{X}y = x[len(x)]", "assert torch.equal(y, x[2])"),
    "a loop over the other axis": (
        "index-range",
        f"{A}y = [a[i].sum() for i in range(a.shape[1])]",
        "assert y == [6, 22, 38]",
    ),
    "an index from elsewhere": ("index-range", f"{X}x[torch.tensor([0, 7])]", None),
    "float positions": (
        "float-index",
        f"{X}rows = torch.Tensor([2, 0])\ny = x[rows]",
        "assert y[:, 0].tolist() == [8, 0]",
    ),
    "a float mask": ("float-index", f"{X}y = x[torch.tensor([1.0, 0, 1])]", "assert y[:, 0].tolist() == [0, 8]"),
    "a half": ("float-index", f"{A}half = a.shape[1] / 2\ny = a[:, :half]", "assert y.shape == (3, 2)"),
    "a share": ("float-index", f"{X}y = x[: 0.7 * len(x)]", "assert len(y) == 2"),
    "one action per row": (
        "gather-index",
        f"{X}q = x.gather(1, torch.tensor([0, 1, 3]))\nerror = q - torch.zeros(3)",
        "assert error.tolist() == [0, 5, 11]",
    ),
    "a column of targets": (
        "gather-index",
        f"{X}q = x.gather(1, torch.tensor([0, 1, 3]))\nerror = q - torch.zeros(3).unsqueeze(1)",
        "assert error.tolist() == [[0], [5], [11]]",
    ),
    "one-hot by scatter": (
        "gather-index",
        "y = torch.zeros(2, 3).scatter_(1, torch.tensor([2, 0]), 1)",
        "assert y.tolist() == [[0, 0, 1], [1, 0, 0]]",
    ),
    "an action that is not there": ("gather-index", f"{X}x.gather(1, torch.tensor([[0], [1], [4]]))", None),
}


@table(AXES | INDICES)
def test_axis_mistakes(notebook, rule, source, outcome):
    check(notebook, rule, source, outcome)


def test_message_for_a_squeeze_after_a_reduction(notebook):
    result = notebook.run(f"{X}total = x.sum(1)\ntotal = total.squeeze(1)")
    assert result.message == (
        "`total` has no axis 1\n"
        "It has shape (3,): 1 axis, numbered 0. `x.sum(1)` in cell 2, line 2 has already removed axis 1."
    )
    result.apply()
    assert notebook["total"].tolist() == [6, 22, 38]


def test_topk_along_a_missing_axis_is_not_blamed_on_k(notebook):
    assert notebook.run("torch.ones(5).topk(2, dim=1)").rule == "axis-out-of-range"
