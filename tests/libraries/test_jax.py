from tests.libraries.examples import Example, examples

PRELUDE = """
import math
from functools import partial
import jax, jax.numpy as jnp, numpy as np
x = jnp.array([-1.0, 2.0, 3.0])
m = jnp.arange(6.0).reshape(2, 3)
"""


def jitted(body, call, parameters="v"):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return f"@jax.jit\ndef f({parameters}):\n{lines}# %%\nout = {call}"


@examples(
    one_element=Example(
        "def f(v):\n    return (m @ v)[:1]\nf(x)\n# %%\ng = jax.grad(f)(x)",
        "grad-needs-scalar",
        "g.tolist() == [0, 1, 2] and f(x).shape == (1,)",
    ),
    loss_per_sample=Example(
        "def loss(w):\n    return m @ w\nstep = jax.jit(jax.value_and_grad(loss))\n# %%\nvalue, g = step(x)",
        "grad-needs-scalar",
        "g.tolist() == [1.5, 2.5, 3.5]",
    ),
    elementwise=Example("g = jax.grad(lambda v: v**2)(x)", "grad-needs-scalar", "g.tolist() == [-2, 4, 6]"),
    vector=Example("jax.grad(jax.nn.softmax)(x)", "grad-needs-scalar", says="jacobian"),
    extras=Example(
        "def loss(w):\n    return w.sum(), w\n# %%\n(value, seen), g = jax.value_and_grad(loss)(x)",
        "grad-needs-scalar",
        "g.tolist() == [1, 1, 1] and value == 4",
    ),
    integer=Example("g = jax.grad(lambda v: v**2)(3)", "grad-of-integers", "g == 6"),
    integers_first=Example(
        "labels, params = jnp.arange(3), x\njax.grad(jnp.dot)(labels, params)", "grad-of-integers", says="argnums"
    ),
    branches=Example(
        jitted("if v < 0:\n    return 0.0  # floor\nelif 0 <= v < 1:\n    return v\nelse:\n    return 1.0", "f(0.5)"),
        "traced-condition",
        "[f(-1.0), out, f(3.0)] == [0, 0.5, 1]",
    ),
    clipping=Example(
        jitted("total = v.sum()\nif total > 1 and total < 9:\n    v = v * 2\nreturn v", "f(x)"),
        "traced-condition",
        "out.tolist() == [-2, 4, 6] and f(x * 10)[0] == -10",
    ),
    root=Example(
        jitted("return jnp.sqrt(v) if v > 0 else 0.0", "f(4.0)"),
        "traced-condition",
        "out == 2 and jax.grad(f)(-1.0) == 0",
    ),
    mapped=Example("out = jax.vmap(lambda v: max(v, 0))(x)", "traced-condition", "out.tolist() == [0, 2, 3]"),
    temporaries=Example(
        jitted("n = 0\nif v.sum() > 1:\n    step = v * 2\n    v -= step\n    n = v[0]\nreturn v, n", "f(x)"),
        "traced-condition",
        "out[0].tolist() == [1, -2, -3] and out[1] == 1 and f(-x)[1] == 0",
    ),
    pairs=Example(
        jitted("if a > b:\n    return a, b\nreturn b, a", "f(1, 2)", "a, b"),
        "traced-condition",
        "out == (2, 1) == f(2, 1)",
    ),
    side_effect=Example(jitted("if v > 0:\n    print(v)\nreturn v", "f(1.0)"), "traced-condition"),
    formatted=Example(jitted("print(f'{v:.2f}')", "f(1.0)"), "tracer-leaves-jax", says="jax.debug.print"),
    string=Example(
        jitted("return v.sum() if how == 'sum' else v.max()", "f(x, 'sum')", "v, how"),
        "untraceable-argument",
        "out == 4",
    ),
    carry=Example(
        "total, _ = jax.lax.scan(lambda c, row: (c + row, c), 0.0, m)", "loop-carry", "total.tolist() == [3, 5, 7]"
    ),
    carry_from_an_array=Example("jax.lax.scan(lambda c, row: (c + row, c), jnp.zeros(1), m)", "loop-carry"),
    object_argument=Example(jitted("return v", "f(x, object())", "v, settings"), "untraceable-argument"),
    listed_sizes=Example(
        "sizes = [5, 4, 1]\nweights = [jnp.ones((a, b)) for a, b in zip(sizes, sizes[1:])]\n# %%\n"
        "out = m\nfor W in weights:\n    out = out @ W",
        "matmul-operands",
        "sizes == [3, 4, 1] and out.shape == (2, 1)",
    ),
    labels_times_log_probabilities=Example(
        "y = jnp.array([2, 0])\nout = (y * jax.nn.log_softmax(m)).sum(-1)",
        "labels-need-one-hot",
        "np.allclose(out, jax.nn.log_softmax(m)[jnp.arange(2), y])",
    ),
    masked_assignment=Example(jitted("v[v < 0] = 0\nreturn v", "f(x)"), "immutable-array", "out.tolist() == [0, 2, 3]"),
    one_against_many=Example("out = jax.vmap(jnp.dot)(m, x)", "unmapped-argument", "out.tolist() == [8, 20]"),
    flag=Example(
        jitted("if training:\n    v = v + 1\n    v = v * 2\nreturn v", "f(x, training=True)", "v, training"),
        "traced-condition",
        "out[0] == 0 and f(x, False)[0] == -1",
    ),
    loop=Example(jitted("while v > 1:\n    v = v / 2\nreturn v", "f(9.0)"), "traced-condition", says="while_loop"),
    size=Example(jitted("return jnp.zeros((n, 2)) + v[0]", "f(x, 4)", "v, n"), "traced-size", "out.shape == (4, 2)"),
    second_static=Example(
        "def f(v, a, n):\n    for _ in range(n):\n        v = v * a\n    return v\n"
        "fast = jax.jit(f, static_argnums=1)\n# %%\nout = fast(x, 2, 3)",
        "traced-size",
        "out[0] == -8",
    ),
    top=Example(jitted("return v[:k]", "f(x, 2)", "v, k"), "traced-size", "out.tolist() == [-1, 2]"),
    size_from_data=Example(jitted("return jnp.arange((v > 0).sum())", "f(x)"), "traced-size", says="traced data"),
    masked_mean=Example(jitted("return v[v > 0].mean()", "f(x)"), "traced-size", "out == 2.5"),
    numpy=Example(jitted("return np.sum(np.abs(v)) + math.exp(v[0] + 1)", "f(x)"), "tracer-leaves-jax", "out == 7"),
    numpy_table=Example(
        "table = np.array([5, 6, 7])\n" + jitted("return table[v]", "f(1)"), "tracer-leaves-jax", "out == 6"
    ),
    float=Example("g = jax.grad(lambda v: float(v) * v)(3.0)", "tracer-leaves-jax", "g == 6"),
    assignment=Example("m[0][1] = 9", "immutable-array", "m[0].tolist() == [0, 9, 2]"),
    accumulation=Example(
        "counts = jnp.zeros(2)\nfor i in [0, 1, 1]:\n    counts[i] += 1", "immutable-array", "counts.tolist() == [1, 2]"
    ),
    caller_keeps_old=Example("def clear(v):\n    v[0] = 0\nclear(x)", "immutable-array", says="have to return"),
    shared_weights=Example(
        "w, rows = x, m\nout = jax.vmap(jnp.dot)(w, rows)", "unmapped-argument", "out.tolist() == [8, 20]"
    ),
    list=Example("out = jnp.sum([1, 2])", "list-for-array", "out == 3"),
    list_index=Example("out = x[[0, 2]]", "list-for-array", "out.tolist() == [-1, 3]"),
    broadcast=Example("out = m / m.sum(axis=1)", "broadcast-axis", "jnp.allclose(out.sum(1), 1)"),
    broadcast_under_jit=Example(
        jitted("return v / v.sum(axis=1)", "f(m)"), "broadcast-axis", "jnp.allclose(out.sum(1), 1)"
    ),
    matmul_under_jit=Example(
        "w = jnp.ones((4, 3))\n" + jitted("return jnp.dot(jnp.tanh(v), w)", "f(m, w)", "v, w"),
        None,
        "jnp.allclose(out[:, 0], jnp.tanh(m).sum(1))",
    ),
    matmul_under_grad=Example(
        "def loss(w):\n    return (m @ w).sum()\nslope = jax.grad(loss)\n# %%\ng = slope(jnp.ones((4, 3)))",
        None,
        "g[0].tolist() == [3, 5, 7]",
    ),
    join=Example("out = jnp.concatenate([m, x])", None, "out[2].tolist() == x.tolist()"),
    masks=Example("out = x > 0 and x < 3", None, "out.tolist() == [False, True, False]"),
    ragged=Example("jnp.stack([x, x[:2]])", None),
)
def test_mistakes(notebook, example):
    example.check(notebook, PRELUDE)


def test_message_and_tracers_without_values(notebook):
    result = notebook.run(jitted("if v.sum() > 0:\n    return v\nreturn -v", "f(x)"), PRELUDE)
    assert result.message == (
        "Python's `if` needs the value of `v.sum() > 0`, which JAX is tracing\n"
        "Under `jit`, and inside `vmap` or `scan`, JAX runs a function once on tracers, which have a shape and no "
        "values. So Python cannot tell whether the condition `v.sum() > 0` is true. A choice that depends on values "
        "has to be made by JAX, with `jnp.where` or `lax.cond`."
    )
    tracers = [tensor for tensor in result.report["tensors"] if tensor["expr"] in ("v", "v.sum() > 0")]
    assert [tensor["stats"] for tensor in tracers] == [None, None]


def test_transformed_functions_are_interpreted_and_never_run(notebook):
    source = """
    calls = []
    def loss(w):
        calls.append(1)
        return w.sum()
    slope = jax.jit(jax.vmap(jax.grad(loss)))
    # %%
    out = m / m.sum(axis=1)
    later = slope(out)
    """
    assert notebook.run(source, PRELUDE).fixes[0]["checked"] == "values"
    assert notebook["calls"] == []
