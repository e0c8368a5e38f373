"""Random numbers have the right distributions, and depend only on their key and position."""

import math

import numpy as np
import pytest

import plait
from plait import random
from plait._trace.function import Function

COUNT = 100_000


def normal_cdf(x):
    return (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2


def truncated_cdf(x):
    return (normal_cdf(x) - normal_cdf(-2)) / (normal_cdf(2) - normal_cdf(-2))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("sampler", "cdf"),
    [
        (random.uniform, lambda x: (x - 1) / 2),
        (random.normal, lambda x: normal_cdf((x - 1) / 3)),
        (random.truncated_normal, lambda x: truncated_cdf((x - 1) / 3)),
    ],
)
def test_draws_follow_their_distribution(sampler, cdf, dtype):
    draws = sampler(7, (COUNT,), 1, 3, dtype).numpy()
    assert draws.dtype == dtype
    # Kolmogorov and Smirnov's statistic, at the 0.1% level.
    distance = abs(cdf(np.sort(draws)) - np.arange(COUNT) / COUNT).max()
    assert distance < 1.95 / math.sqrt(COUNT)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_uniform_stays_below_its_upper_bound(dtype):
    draws = random.uniform(1, (COUNT,), 100, 101, dtype).astype("float64").numpy()
    assert draws.min() >= 100
    assert draws.max() < 101


def test_randint_covers_its_range_evenly():
    values, counts = np.unique(random.randint(3, (COUNT,), -2, 3), return_counts=True)
    assert values.tolist() == [-2, -1, 0, 1, 2]
    np.testing.assert_allclose(counts / COUNT, 0.2, atol=0.005)
    wide = random.randint(3, (COUNT,), -(2**63), 2**63 - 1, "int64").numpy()
    assert np.mean(wide > 0) == pytest.approx(0.5, abs=0.005)


def test_categorical_draws_each_class_with_its_probability():
    logits = [[0, math.log(3), -math.inf], [-math.inf, 50, 50]]
    draws = random.categorical(5, logits, COUNT).numpy()
    shares = [np.bincount(row, minlength=3) / COUNT for row in draws]
    np.testing.assert_allclose(shares, [[0.25, 0.75, 0], [0, 0.5, 0.5]], atol=0.005)


def test_dropout_keeps_the_mean_and_its_gradient_has_the_same_mask():
    x = np.ones(COUNT, np.float32)
    dropped = random.dropout(2, x, 0.2).numpy()
    assert set(dropped) == {0, 1.25}
    assert dropped.mean() == pytest.approx(1, abs=0.005)
    np.testing.assert_array_equal(plait.grad(lambda v: random.dropout(2, v, 0.2).sum())(x), dropped)
    np.testing.assert_array_equal(random.dropout(2, x, 0), x)
    np.testing.assert_array_equal(random.dropout(2, x, 1), 0 * x)


def test_dropout_shares_draws_where_its_noise_broadcasts():
    dropped = random.dropout(2, np.ones((50, 7)), 0.5, (50, 1)).numpy()
    assert {tuple(row) for row in dropped} == {(0,) * 7, (2,) * 7}


def test_shuffle_moves_whole_slices():
    x = np.arange(100).reshape(2, 50)
    shuffled = random.shuffle(4, x, axis=1).numpy()
    assert not np.array_equal(shuffled, x)
    np.testing.assert_array_equal(shuffled[:, np.argsort(shuffled[0])], x)


def test_neighbouring_keys_give_unrelated_draws():
    draws = [random.uniform(key, (COUNT,)).numpy() for key in ([1, 0], [1, 1], [2, 0], 1)]
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(4), atol=0.02)


@pytest.mark.parametrize("tile_rows", [0, 1, 7])
def test_tracing_and_tiling_leave_the_draws_alone(tile_rows):
    def noisy(x):
        return random.dropout(9, x, 0.5) + random.uniform(8, x.shape)

    traced = Function(noisy, compile_options={"tile_rows": tile_rows})
    for rows in (1, 30, 1001):
        x = np.ones((rows, 5), np.float32)
        np.testing.assert_array_equal(traced(x), noisy(x))
    assert traced.trace_count == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: random.uniform(0.5, (2,)), TypeError, "uniform: a key is an integer"),
        (lambda: random.uniform([1, 2, 3], (2,)), TypeError, r"shape \(3,\)"),
        (lambda: random.normal(0, (-1, 2)), ValueError, "normal: .* negative size"),
        (lambda: random.normal(0, (2,), dtype="int32"), TypeError, "gives floats"),
        (lambda: random.normal(0, (1,), [0, 1]), ValueError, "does not broadcast"),
        (lambda: random.randint(0, (2,), 0, 2, "float32"), TypeError, "gives integers"),
        (lambda: random.dropout(0, [1.0], 1.5), ValueError, "the rate 1.5"),
        (lambda: random.uniform(0, (2**40, 2**40)), (ValueError, MemoryError), "64 bits"),
    ],
)
def test_wrong_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
