from tests.rules.mending import check, table


def joined(first, second, call, library="torch.randn"):
    return f"a, b = {library}{first}, {library}{second}\nc = {call}"


EXAMPLES = {
    "features along the batch": (
        "join-axis",
        joined((4, 3), (4, 2), "torch.cat([a, b])"),
        "assert torch.equal(c, torch.hstack([a, b]))",
    ),
    "numpy rows along the columns": (
        "join-axis",
        joined((4, 3), (2, 3), "np.concatenate((a, b), axis=1)", "np.random.rand"),
        "assert (c == np.vstack([a, b])).all()",
    ),
    "a class token": (
        "join-axis",
        joined((1, 1, 3), (4, 5, 3), "torch.cat([a, b], dim=1)"),
        "assert c.shape == (4, 6, 3) and torch.equal(c[3, 0], a[0, 0])",
    ),
    "a lost row": ("join-axis", joined((10, 3), (9, 3), "torch.cat([a, b], 1)"), None),
    "batches of two lengths": ("join-axis", "torch.cat([torch.ones(4, steps) for steps in (5, 7)])", None),
    "nothing in common": ("join-axis", joined((4, 3), (5, 2), "torch.cat([a, b], 1)"), None),
    "a row short": (
        "skip-size",
        joined((1, 2, 5, 4), (1, 3, 4, 4), "torch.cat([a, b], 1)"),
        "assert torch.equal(c[:, :2], a) and torch.equal(c[:, 2:, :4], b)",
    ),
    "an upsampled map a row short": (
        "skip-size",
        joined((1, 2, 5, 4), (1, 3, 2, 2), "torch.cat([a, F.interpolate(b, scale_factor=2)], 1)"),
        "assert c.shape == (1, 5, 5, 4) and torch.equal(c[:, :2], a)",
    ),
    "a level apart": ("skip-size", joined((1, 2, 8, 8), (1, 2, 4, 4), "torch.cat([a, b], 1)"), None),
    "a flat column": (
        "join-rank",
        joined((4, 3), "(4)", "torch.cat([a, b], dim=1)"),
        "assert torch.equal(c, torch.column_stack([a, b]))",
    ),
    "a numpy row": (
        "join-rank",
        joined((4, 3), "(3)", "np.concatenate([a, b])", "np.random.rand"),
        "assert (c == np.vstack([a, b])).all()",
    ),
    "a state with its layer axis": (
        "join-rank",
        joined((1, 4, 3), (4, 2), "torch.cat([a, b], dim=1)"),
        "assert torch.equal(c, torch.hstack([a[0], b]))",
    ),
    "a context for every step": (
        "join-rank",
        joined((4, 5, 3), (4, 2), "torch.cat([a, b], dim=-1)"),
        "assert c.shape == (4, 5, 5) and torch.equal(c[:, 4, 3:], b)",
    ),
    "single numbers": (
        "join-rank",
        "losses = [torch.tensor(1.0), torch.tensor(2.0)]\nc = torch.cat(losses)",
        "assert c.tolist() == [1, 2]",
    ),
    "vectors side by side": (
        "join-rank",
        joined("(4)", "(4)", "torch.cat((a, b), dim=1)"),
        "assert torch.equal(c, torch.column_stack([a, b]))",
    ),
    "the next step of a window": (
        "join-rank",
        joined((1, 5, 1), (1, 1), "torch.cat([a, b], dim=1)"),
        "assert c.shape == (1, 6, 1) and c[0, -1] == b",
    ),
    "the next token": (
        "join-rank",
        "c = torch.cat([torch.tensor([[1, 2]]), torch.tensor(3)], dim=1)",
        "assert c.tolist() == [[1, 2, 3]]",
    ),
    "an embedding of a column": (
        "join-rank",
        joined((4, 1, 3), (4, 2), "torch.cat([a, b], dim=1)"),
        "assert torch.equal(c, torch.hstack([a[:, 0], b]))",
    ),
    "rows collected in an empty array": (
        "empty-start",
        "c = np.array([])\nfor i in range(2):\n    c = np.concatenate([c, np.full((2, 3), i)])",
        "assert c[:, 0].tolist() == [0, 0, 1, 1]",
    ),
    "unrelated ranks": ("join-rank", joined((4, 3, 2), "(5)", "torch.cat([a, b])"), None),
    "separate arguments": (
        "join-arguments",
        joined((4, 3), (4, 2), "torch.cat(a, b, dim=1)"),
        "assert torch.equal(c, torch.hstack([a, b]))",
    ),
    "separate numpy arguments": (
        "join-arguments",
        joined("(4)", "(2)", "np.concatenate(a, b)", "np.random.rand"),
        "assert c.tolist() == [*a, *b]",
    ),
    "a generator": (
        "join-arguments",
        "c = torch.stack(torch.ones(2) * i for i in range(3))",
        "assert c[:, 0].tolist() == [0, 1, 2]",
    ),
    "an empty list": ("join-arguments", "found = []\ntorch.cat(found)", None),
}


@table(EXAMPLES)
def test_joining_mistakes(notebook, rule, source, outcome):
    check(notebook, rule, source, outcome)


def test_message_for_the_wrong_axis(notebook):
    assert notebook.run(joined((4, 3), (4, 2), "torch.cat([a, b])")).message == (
        "The tensors are joined along axis 0, but differ on axis 1: 3 and 2\n"
        "`a` has shape (4, 3) and `b` has shape (4, 2). "
        "`cat` needs equal sizes on every axis except the one that it joins along."
    )
