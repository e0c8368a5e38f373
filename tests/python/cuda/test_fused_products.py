"""Products that read halves on tensor cores, or select from scores that they never store."""

import numpy as np
import pytest

import plait


@pytest.fixture(autouse=True)
def on_the_gpu():
    with plait.device("cuda"):
        yield


def integers(seed, high, *shape):
    """Their products are exact, and full of ties."""
    return np.random.default_rng(seed).integers(-high, high, shape).astype("float32")


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_halves_on_tensor_cores_give_exact_sums(dtype):
    plait.set_tf32_enabled(True)
    a, b = integers(0, 100, 70, 41), integers(1, 100, 67, 41) / 2**20

    def multiply(a, b):
        return a.astype("float32") @ b.T.astype("float32")

    compiled = plait.function(multiply)
    found = compiled(plait.asarray(a).astype(dtype), plait.asarray(b).astype(dtype))
    assert "WideningMatmul" in compiled.explain()
    np.testing.assert_array_equal(found, a @ b.T)


@pytest.mark.parametrize(
    ("rows", "depth", "columns", "k"),
    [(35, 40, 300, 20), (3, 5, 32, 32), (0, 3, 9, 1), (300, 2, 3400, 3)],
)
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_the_top_of_a_product_is_that_of_a_stable_sort(rows, depth, columns, k, dtype):
    x, weights, bias = (
        integers(0, 4, rows, depth),
        integers(1, 4, depth, columns),
        integers(2, 4, columns),
    )
    bias[[1, 7]] = -np.inf, np.nan
    held = plait.Variable(weights), plait.Variable(bias)

    @plait.function
    def best(x):
        values, indices = plait.top_k(x @ held[0] + held[1], k)
        return values, indices.astype(dtype)

    values, indices = best(x)
    scores = x @ weights + bias
    order = np.argsort(-np.nan_to_num(scores, nan=np.inf, neginf=-np.inf), 1, kind="stable")[:, :k]
    assert "TopOfMatmul" in best.explain()
    np.testing.assert_array_equal(indices, order)
    np.testing.assert_array_equal(values, np.take_along_axis(scores, order, 1))
