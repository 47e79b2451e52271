import pytest

PRELUDE = """
import keras
import numpy as np
import tensorflow as tf
tf.random.set_seed(0)
a, b = tf.random.normal((3, 4)), tf.random.normal((5, 4))
rows = [[1, 2, 3], [4], [5, 6]]
"""
PRECISION = "from tensorflow.python.keras.metrics import Precision\nprecision = Precision()\n"


@pytest.fixture
def run(notebook):
    return lambda text: notebook.run(text, PRELUDE)


FIXED = {
    "ragged rows": ("out = tf.constant(rows)", "out.to_list() == rows"),
    "ragged rows that are used": (
        "ids = tf.convert_to_tensor(rows)\nout = tf.one_hot(ids, 7)",
        "ids.numpy().tolist() == [[1, 2, 3], [4, 0, 0], [5, 6, 0]]",
    ),
    "ragged tensors": ("out = tf.stack([a[0], a[1, :2]])", "out.row_lengths().numpy().tolist() == [4, 2]"),
    "ragged dataset": (
        "data = tf.data.Dataset.from_tensor_slices((rows, [0, 1, 0]))",
        "[row.numpy().tolist() for row, _ in data][1] == [4, 0, 0]",
    ),
    "matmul": ("out = tf.matmul(a, b)", "np.allclose(out, a.numpy() @ b.numpy().T)"),
    "matmul operator": ("weights = tf.Variable(b)\nout = a @ weights", "np.allclose(out, a.numpy() @ b.numpy().T)"),
    "integers times floats": ("out = tf.constant([1, 0, 2, 1]) * a", "np.allclose(out, a.numpy() * [1, 0, 2, 1])"),
    "float64 against float32": (
        "out = tf.matmul(tf.constant(np.ones((2, 3))), a)",
        "np.allclose(out[0], a.numpy().sum(0))",
    ),
    "sum of booleans": ("out = tf.reduce_mean(a > 0)", "np.isclose(out, (a.numpy() > 0).mean())"),
    "row sums": ("out = a / tf.reduce_sum(a, axis=1)", "np.allclose(tf.reduce_sum(out, 1), 1, atol=1e-4)"),
    "concat axis": ("out = tf.concat([a, b], axis=1)", "out.shape == (8, 4)"),
    "concat ranks": ("out = tf.concat([a, a[:, 0]], axis=1)", "np.allclose(out[:, 4], a[:, 0])"),
    "reshape": ("out = tf.reshape(tf.zeros((5, 3, 4)), (5, 10))", "out.shape == (5, 12)"),
    "many values as a number": (
        "losses = tf.square(a[0])\nout = float(losses)",
        "np.isclose(out, losses.numpy().mean())",
    ),
    "array methods": (
        "out = a.reshape(2, -1).astype('float64').T.sum(axis=0)",
        "np.allclose(out, a.numpy().reshape(2, 6).sum(1))",
    ),
    "argmax of everything": ("out = a.argmax()", "out == a.numpy().argmax()"),
    "variable assigned": ("out = tf.Variable(a)\nout[0] = tf.zeros(4)", "not out.numpy()[0].any()"),
    "class numbers for one-hot logits loss": (
        "out = tf.nn.softmax_cross_entropy_with_logits(labels=[0, 3, 1], logits=a)",
        "np.isclose(out[1], -tf.nn.log_softmax(a)[1, 3])",
    ),
    "forward pass outside the tape": (
        "w = tf.Variable(1.0)\ntwice = 2 * w\nwith tf.GradientTape() as tape:\n    loss = tf.square(twice)\n"
        "keras.optimizers.SGD(0.1).apply_gradients(zip(tape.gradient(loss, [w]), [w]))",
        "np.isclose(w, 0.2)",
    ),
    "inside tf.function": (
        "@tf.function\ndef scores(left, right):\n    total = 0.0\n    for scale in (1.0, 2.0):\n"
        "        total += scale * tf.matmul(left, right)\n    return total\n# %%\nout = scores(a, b)",
        "np.allclose(out, 3 * a.numpy() @ b.numpy().T, atol=1e-5)",
    ),
    "a temporary inside tf.function": (
        "wide = tf.ones((3, 5), tf.float64)\n@tf.function\ndef gaps(left, target):\n"
        "    return left @ tf.transpose(b) - target\n# %%\nout = gaps(a, wide)",
        "np.allclose(out, a.numpy() @ b.numpy().T - 1, atol=1e-5)",
    ),
    "logits into a metric": (
        PRECISION + "precision.update_state([1, 0, 0], tf.constant([2.0, 0.3, -1.0]))",
        "precision.result() == 0.5",
    ),
    "no activation": (
        PRECISION + "model = keras.Sequential([keras.layers.Dense(3)])\nmodel.compile(loss='binary_crossentropy')\n"
        "# %%\nscores = model(a)\nprecision.update_state(np.eye(3), scores)",
        "model.layers[0].activation is keras.activations.sigmoid",
    ),
    "logits on purpose": (
        PRECISION + "model = keras.Sequential([keras.layers.Dense(3)])\n"
        "model.compile(loss=keras.losses.CategoricalCrossentropy(from_logits=True))\n"
        "# %%\nprecision.update_state(np.eye(3), model(a))",
        "model.layers[0].activation is keras.activations.linear",
    ),
}


@pytest.mark.parametrize(("source", "outcome"), FIXED.values(), ids=FIXED)
def test_the_fix_gives_the_right_value(run, notebook, source, outcome):
    run(source).apply()
    notebook.holds(f"assert {outcome}")


def test_the_whole_message_for_ragged_rows(run):
    result = run("tf.constant([np.ones(3), np.ones(3), np.ones(2)])")
    assert result.rule == "non-rectangular"
    assert result.message == (
        "The rows of `[np.ones(3), np.ones(3), np.ones(2)]` have different lengths\n"
        "2 of the 3 have length 3, but `np.ones(2)` has length 2. A plain tensor is rectangular, so its rows must be "
        "padded to one size, or kept as they are in a ragged tensor."
    )
    assert [fix["checked"] for fix in result.fixes] == ["values", "values"]


@pytest.mark.parametrize("seed", ["", ", seed=1"])
def test_a_rehearsal_leaves_variables_and_random_draws_alone(run, notebook, seed):
    draw = f"tf.random.uniform((3, 4){seed})"
    result = run(f"""
        tf.random.set_seed(3)
        expected = [{draw} for _ in range(2)]
        tf.random.set_seed(3)
        count = tf.Variable(0)
        # %%
        count.assign_add(1)
        tf.matmul({draw}, b)
    """)
    assert result.fixes[0]["checked"] == "values"
    notebook.holds(f"assert count == 1 and np.array_equal({draw}, expected[1])")


def test_tscope_counts_a_ragged_tensor_without_padding(run):
    shown = run("%tscope tf.ragged.constant(rows)").report["tensors"][0]
    assert (tuple(shown["shape"]), shown["stats"]["min"], shown["stats"]["zeros"]) == ((3, None), 1, 0)


def test_numpy_inside_a_graph_is_explained(run):
    result = run("@tf.function\ndef total(x):\n    return x.numpy().sum()\ntotal(a)")
    assert (result.rule, result.fixes) == ("array-methods", [])
    assert result.finding["location"]["line"] == 3


@pytest.mark.parametrize(("activation", "seen"), [("'relu'", "recomputed"), ("logged", "unknown")])
def test_only_a_model_of_stock_layers_is_called_again_and_it_does_not_change(run, notebook, activation, seen):
    result = run(f"""
        calls = []
        def logged(x):
            calls.append(1)
            return x
        norm = keras.layers.BatchNormalization(momentum=0.5)
        model = keras.Sequential([keras.Input((4,)), norm, keras.layers.Dense(2, activation={activation})])
        calls.clear()
        # %%
        model(a, training=True) - b
    """)
    assert result.report["tensors"][0]["seen"] == seen
    notebook.holds("assert len(calls) <= 1 and np.allclose(norm.moving_mean, a.numpy().mean(0) / 2)")


def test_a_step_without_a_gradient_is_named_and_gets_no_fix(run):
    result = run("""
        w = tf.Variable(1.0)
        with tf.GradientTape() as tape:
            loss = tf.square(tf.stop_gradient(w))
        keras.optimizers.SGD(0.1).apply_gradients(zip(tape.gradient(loss, [w]), [w]))""")
    assert result.rule == "no-gradients" and "`tf.stop_gradient(w)`" in result.message
    assert not result.fixes


def test_a_symbolic_temporary_shows_its_shape_and_no_values(run):
    result = run("@tf.function\ndef f(x):\n    return (x + 1) * b\n# %%\nf(a)")
    temporary = result.report["tensors"][0]
    assert (temporary["shape"], temporary["seen"], temporary["stats"]) == ([3, 4], "shape-only", None)
