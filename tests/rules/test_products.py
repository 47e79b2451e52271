"""Matrix products and einsum."""

import pytest


def test_numpy_weights(notebook):
    result = notebook.run("""
        x, weights = np.random.rand(5, 4), np.random.rand(3, 4)
        out = np.dot(x, weights)
    """)
    assert result.rule == "matmul-operands"
    assert result.message == (
        "The inner sizes of `x` and `weights` differ: 4 against 3\n"
        "`x` has shape (5, 4) and `weights` has shape (3, 4). A matrix product needs as many columns on the left "
        "as rows on the right. They agree once the right one is transposed."
    )
    assert result.apply() == ["out = np.dot(x, weights.T)"]
    notebook.holds('assert np.allclose(out, np.einsum("ni,oi->no", x, weights))')


def test_needless_transpose(notebook):
    result = notebook.run("""
        x, w = torch.rand(5, 4), torch.rand(4, 3)
        out = x.mm(w.t())
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["out = x.mm(w)"]
    notebook.holds("assert torch.equal(out, x @ w)")


def test_operands_in_the_wrong_order(notebook):
    result = notebook.run("""
        x, w = torch.rand(5, 4), torch.rand(4, 3)
        out = torch.matmul(w, x)
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["out = torch.matmul(x, w)"]
    notebook.holds("assert torch.equal(out, x @ w)")


def test_covariance(notebook):
    result = notebook.run("""
        x = np.random.rand(9, 4)
        cov = x @ x / 9
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["cov = x.T @ x / 9"]
    notebook.holds("assert np.allclose(cov, x.T @ x / 9)")


def test_same_shapes_and_no_clue_gets_no_fix(notebook):
    result = notebook.run("""
        a, b = torch.rand(2, 3), torch.rand(2, 3)
        c = a @ b
    """)
    assert result.rule == "matmul-operands"
    assert not result.fixes


def test_keys_not_transposed(notebook):
    result = notebook.run("""
        q, k = torch.rand(2, 2, 5, 4)
        out = torch.bmm(q, k)
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["out = torch.bmm(q, k.transpose(-2, -1))"]
    notebook.holds("assert torch.equal(out, q @ k.mT)")


@pytest.mark.filterwarnings("ignore:The use of")
def test_all_axes_reversed(notebook):
    result = notebook.run("""
        q, k = torch.rand(2, 2, 3, 5, 4)
        out = q @ k.T
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["out = q @ k.transpose(-2, -1)"]
    notebook.holds("assert torch.equal(out, q @ k.mT)")


def test_t_on_a_batch(notebook):
    result = notebook.run("""
        q, k = torch.rand(2, 2, 5, 4)
        out = q @ k.t()
    """)
    assert result.rule == "transpose-of-batch"
    assert result.apply() == ["out = q @ k.transpose(-2, -1)"]
    notebook.holds("assert torch.equal(out, q @ k.mT)")


def test_batch_of_vectors(notebook):
    result = notebook.run("""
        weights, states = torch.rand(2, 5), torch.rand(2, 5, 4)
        context = torch.bmm(weights, states)
    """)
    assert result.rule == "matmul-function"
    assert result.apply() == ["context = torch.bmm(weights.unsqueeze(1), states).squeeze(1)"]
    notebook.holds("assert torch.allclose(context, (weights[..., None] * states).sum(1))")


def test_batch_of_queries(notebook):
    result = notebook.run("""
        states, query = torch.rand(2, 5, 4), torch.rand(2, 4)
        scores = torch.bmm(states, query).squeeze(2)
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["scores = torch.bmm(states, query.unsqueeze(-1)).squeeze(2)"]
    notebook.holds("assert torch.allclose(scores, (states * query[:, None]).sum(2))")


def test_mm_on_a_batch(notebook):
    result = notebook.run("""
        x, w = torch.rand(2, 5, 4), torch.rand(4, 3)
        out = torch.mm(x, w)
    """)
    assert result.rule == "matmul-function"
    assert result.apply() == ["out = torch.matmul(x, w)"]
    notebook.holds("assert torch.equal(out, x @ w)")


def test_weights_of_the_wrong_size(notebook):
    result = notebook.run("""
        x = torch.rand(5, 4)
        W1 = torch.randn(6, 3) * 0.1
        # %%
        out = x @ W1
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["W1 = torch.randn(4, 3) * 0.1"]
    notebook.holds("assert W1.shape == (4, 3)")


def test_functional_linear(notebook):
    result = notebook.run("""
        x, w = torch.rand(5, 4), torch.rand(4, 3)
        out = F.linear(x, w)
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["out = F.linear(x, w.T)"]
    notebook.holds("assert torch.allclose(out, x @ w)")


def test_einsum_letters_exchanged(notebook):
    result = notebook.run("""
        q, k = torch.rand(2, 5, 4), torch.rand(2, 6, 4)
        out = torch.einsum("bid,bdj->bij", q, k)
    """)
    assert result.rule == "einsum-operands"
    assert result.apply() == ['out = torch.einsum("bid,bjd->bij", q, k)']
    notebook.holds("assert torch.allclose(out, q @ k.mT)")


def test_einsum_without_the_batch(notebook):
    result = notebook.run("""
        x, w = np.random.rand(2, 5, 4), np.random.rand(4, 3)
        out = np.einsum("ij,jk->ik", x, w)
    """)
    assert result.rule == "einsum-operands"
    assert result.apply() == ['out = np.einsum("bij,jk->bik", x, w)']
    notebook.holds("assert np.allclose(out, x @ w)")


def test_backpropagation_by_hand(notebook):
    result = notebook.run("""
        X, delta, W = np.random.rand(9, 4), np.random.rand(9, 2), np.zeros((4, 2))
        W -= 0.1 * X.dot(delta)
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["W -= 0.1 * X.T.dot(delta)"]
    notebook.holds("assert np.allclose(W, -0.1 * X.T @ delta)")


def test_normal_equations(notebook):
    result = notebook.run("""
        X, y = np.random.rand(9, 4), np.random.rand(9)
        theta = np.linalg.inv(X.T @ X) @ X @ y
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["theta = np.linalg.inv(X.T @ X) @ X.T @ y"]
    notebook.holds("assert np.allclose(theta, np.linalg.lstsq(X, y)[0])")


def test_square_weights_on_the_left(notebook):
    result = notebook.run("""
        X, W = torch.rand(9, 4), torch.rand(4, 4)
        out = W @ X
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["out = X @ W.T"]
    notebook.holds("assert torch.allclose(out[0], W @ X[0])")


def test_transposed_in_an_earlier_line(notebook):
    result = notebook.run("""
        q, k = torch.rand(2, 2, 5, 4)
        keys = k.transpose(0, 1)
        out = q @ keys
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["keys = k.transpose(-2, -1)"]
    notebook.holds("assert torch.equal(out, q @ k.mT)")


def test_values_transposed(notebook):
    result = notebook.run("""
        attention, v = torch.rand(2, 5, 5), torch.rand(2, 5, 4)
        out = attention @ v.transpose(1, 2)
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["out = attention @ v"]
    notebook.holds("assert torch.equal(out, attention @ v)")


def test_attention_in_the_wrong_order(notebook):
    result = notebook.run("""
        attention, v = torch.rand(2, 5, 5), torch.rand(2, 5, 4)
        out = torch.bmm(v, attention)
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["out = torch.bmm(attention, v)"]
    notebook.holds("assert torch.equal(out, attention @ v)")


def test_vectors_of_two_lengths_gets_no_fix(notebook):
    result = notebook.run("""
        out = np.ones(3) @ np.ones(4)
    """)
    assert result.rule == "matmul-operands"
    assert not result.fixes


def test_batch_second(notebook):
    result = notebook.run("""
        states, query = torch.rand(5, 2, 4), torch.rand(2, 4, 1)
        scores = torch.bmm(states, query)
    """)
    assert result.rule == "matmul-operands"
    assert result.apply() == ["scores = torch.bmm(states.transpose(0, 1), query)"]
    notebook.holds("assert torch.equal(scores, states.transpose(0, 1) @ query)")


def test_the_next_factor_decides_the_order_of_a_product(notebook):
    result = notebook.run("A, H, W = torch.rand(7, 7), torch.rand(7, 4), torch.rand(4, 2)\n# %%\nout = H @ A @ W")
    assert result.apply() == ["out = A @ H @ W"]
