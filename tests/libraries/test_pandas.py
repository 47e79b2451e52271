import pytest

from tests.libraries.examples import Example, examples

PRELUDE = """
import numpy as np, pandas as pd, torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, TensorDataset
df = pd.DataFrame({"age": [31, 45, 22, 58], "fare": [7.5, 30.0, 8.0, 51.5], "port": list("SCSQ"), "paid": [1, 0, 1, 1]})
numbers = df[["age", "fare"]]
older = df[df["age"] > 31]
"""

DATASET = """
class Rows(Dataset):
    def __init__(self, features, labels):
        self.features, self.labels = features, labels
    def __len__(self):
        return len(self.labels)
    def __getitem__(self, index):
        return self.features[index], self.labels[index]
# %%
x, y = next(iter(DataLoader(Rows(older[["age", "fare"]], older["paid"]), batch_size=2)))
"""


@examples(
    frame=Example("t = torch.tensor(numbers)", "table-for-tensor", "t.tolist() == numbers.values.tolist()"),
    filtered=Example("t = torch.tensor(older['age'])", "table-for-tensor", "t.tolist() == [45, 58]", "1, 3"),
    from_numpy=Example("t = torch.from_numpy(df.fare)", "table-for-tensor", "t.tolist() == df.fare.tolist()"),
    layer=Example(
        "net = nn.Linear(2, 1)\n# %%\nout = net(numbers)",
        "table-for-tensor",
        "torch.equal(out, net(torch.tensor(numbers.values).float()))",
    ),
    tensor_dataset=Example(
        "data = TensorDataset(numbers, df['paid'])",
        "table-for-tensor",
        "data[1][0].tolist() == [45, 30] and data[1][1].dtype == torch.int64",
    ),
    text_column=Example("torch.tensor(df.values)", "object-columns", says="`port` holds text, such as 'S'"),
    text_labels=Example("torch.tensor(df['port'])", "object-columns", says="integer ids"),
    dummies=Example(
        "X = pd.get_dummies(df).values\n# %%\nt = torch.tensor(X)",
        "object-columns",
        "t[0].tolist() == [31, 7.5, 1, 0, 0, 1]",
        "`port_C` holds True and False",
    ),
    dummies_frame=Example(
        "t = torch.tensor(pd.get_dummies(df))", "object-columns", "t[1, 3] == 1 and t.shape == (4, 6)"
    ),
    sliced_objects=Example("t = torch.from_numpy(df.values[:, :2])", "object-columns", "t[3].tolist() == [58, 51.5]"),
    object_labels=Example("t = torch.tensor(df.values[:, 3])", "object-columns", "t.dtype == torch.int64"),
    digits=Example(
        "df['fare'] = df['fare'].astype(str)\n# %%\nt = torch.tensor(df[['age', 'fare']].to_numpy())",
        "object-columns",
        "t[0].tolist() == [31, 7.5]",
    ),
    one_bad_cell=Example(
        "df['fare'] = ['7.5', '?', '8', '9']\n# %%\ndf[['age', 'fare']].values.astype('float32')",
        "object-columns",
        says="such as '?'",
    ),
    categories=Example(
        "df['port'] = df['port'].astype('category')\n# %%\nt = torch.tensor(df['port'].values)",
        "object-columns",
        "t.tolist() == [2, 0, 2, 1]",
    ),
    vectors=Example(
        "df['vector'] = list(np.eye(4))\n# %%\nt = torch.tensor(df['vector'].values)",
        "object-columns",
        "torch.equal(t, torch.eye(4).double())",
    ),
    ufunc=Example("r = np.sqrt(df.values[:, :2])", "object-columns", "np.allclose(r**2, numbers)"),
    two_axes=Example("first = numbers[:, 0]", "table-indexed-like-array", "list(first) == [31, 45, 22, 58]"),
    shuffled=Example(
        "order = np.random.default_rng(0).permutation(4)\n# %%\nrows = numbers[order]",
        "table-indexed-like-array",
        "np.array_equal(rows, numbers.values[order])",
    ),
    counted=Example(
        "ages = [older['age'][i] for i in range(len(older))]", "table-indexed-like-array", "ages == [45, 58]"
    ),
    dataset=Example(
        DATASET, "table-indexed-like-array", "x.tolist() == [[45, 30], [58, 51.5]] and y.tolist() == [0, 1]"
    ),
    reshape=Example("column = df['age'].reshape(-1, 1)", "table-indexed-like-array", "column.shape == (4, 1)"),
    new_axis=Example("column = df['age'][:, None]", "table-indexed-like-array", "column.shape == (4, 1)"),
    output_column=Example(
        "guess = np.arange(4)[:, None]\nsheet = pd.DataFrame({'age': df.age, 'guess': guess})",
        "column-has-two-axes",
        "sheet.guess.tolist() == [0, 1, 2, 3]",
    ),
    residuals=Example("gaps = numbers.values[:, :1] - df.age", "column-has-two-axes", "gaps.tolist() == [0] * 4"),
    two_columns=Example("df['guess'] = np.ones((4, 2))", "column-has-two-axes", says="Pick one"),
    names_for_rows=Example(
        "sheet = pd.DataFrame(numbers.values.T, columns=['a', 'f'])", "column-has-two-axes", "sheet.a[1] == 45"
    ),
    masks=Example("kept = df[df.age > 30 and df.fare < 40]", None, "kept.age.tolist() == [31, 45]"),
    precedence=Example("kept = df[df.age > 30 & df.paid == 1]", None, "kept.age.tolist() == [31, 58]"),
    float_precedence=Example("kept = df[df.age > 30 & df.fare < 40]", None, "kept.age.tolist() == [31, 45]"),
    condition=Example("if df.age > 30:\n    print('old')", None, says="4 values"),
    math=Example("import math\nlogs = math.log(df.fare)", None, "np.allclose(logs, np.log(df.fare))"),
)
def test_mistakes(notebook, example):
    example.check(notebook, PRELUDE)


@pytest.mark.parametrize(
    "source",
    [
        "df['agee']",
        "df.agee",
        "df[0]",
        "older['age'][0]",
        "df.merge(df, on='x')",
        "df.port.astype(float)",
        "df.port - 1",
    ],
)
def test_ordinary_table_errors_get_no_report(notebook, source):
    result = notebook.run(source, PRELUDE)
    assert result.error and result.report is None


def test_message_names_the_columns(notebook):
    result = notebook.run("features = df.to_numpy()\n# %%\ntorch.tensor(features)", PRELUDE)
    assert result.message == (
        "`df` has dtype `object` because of `port`\n"
        "An array has one dtype for all of its 4 columns, and `port` holds text, such as 'S'. Only numeric input is "
        "accepted: encode such a column, with `pd.get_dummies` say, or leave it out."
    )


def test_a_rehearsal_writes_draws_and_changes_nothing(notebook, tmp_path):
    source = """
    import matplotlib.pyplot as plt
    # %%
    t = torch.tensor(numbers)
    df.to_csv("out.csv"); df.to_pickle("out.pkl"); df.apply("to_json", path_or_buf="out.json")
    df.plot(); df.plot.hist(); df.hist(); df.groupby("port").plot()
    pd.set_option("display.max_rows", 3); pd.options.display.max_columns = 3
    df["age"] = 0; df.drop(columns="port", inplace=True)
    """
    assert notebook.run(source, PRELUDE).fixes[0]["checked"] == "values"
    assert not list(tmp_path.iterdir())
    notebook.holds("assert not plt.get_fignums() and df.age[0] == 31 and 'port' in df")
    notebook.holds("assert 3 not in (pd.options.display.max_rows, pd.options.display.max_columns)")


def test_objects_in_a_table_are_never_asked_anything(notebook):
    source = """
    calls = []
    class Spy:
        def __float__(self): calls.append("float"); return 1.0
        def __repr__(self): calls.append("repr"); return "spy"
        def __deepcopy__(self, memo): calls.append("copy"); return self
    df["spy"] = [Spy() for _ in range(4)]
    # %%
    torch.tensor(df[["age", "spy"]].values)
    """
    assert "`spy` holds other objects" in notebook.run(source, PRELUDE).message
    assert notebook["calls"] == []


def test_show_lists_the_columns(notebook):
    report = notebook.run("%tscope df", PRELUDE).report
    assert {"df['age']", "df['fare']"} <= {tensor["expr"] for tensor in report["tensors"]}


def test_an_accessor_of_the_users_is_never_run(notebook, monkeypatch):
    monkeypatch.setattr("pandas.DataFrame.spy", None, raising=False)
    monkeypatch.setattr("pandas.DataFrame._accessors", {"sparse"})
    source = """
    calls = []
    @pd.api.extensions.register_dataframe_accessor("spy")
    class Spy:
        def __init__(self, frame): calls.append(frame)
    # %%
    t = torch.tensor(numbers)
    df.spy
    """
    assert notebook.run(source, PRELUDE).rule == "table-for-tensor"
    assert notebook["calls"] == []
