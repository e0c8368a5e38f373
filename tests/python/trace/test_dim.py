"""A symbolic size acts as the Python integer that it stands for."""

import copy
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plait

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)

ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
EXPRESSIONS = st.recursive(
    st.sampled_from("mn") | st.integers(-9, 9),
    lambda parts: (
        st.tuples(st.sampled_from(ARITHMETIC), parts, parts)
        | st.tuples(st.sampled_from([operator.neg, abs]), parts)
    ),
    max_leaves=8,
)
SIZES = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), min_size=2, max_size=6)


def evaluate(expression, m, n):
    if isinstance(expression, tuple):
        return expression[0](*(evaluate(part, m, n) for part in expression[1:]))
    return {"m": m, "n": n}.get(expression, expression)


def assert_agrees_with_integers(fn, sizes):
    """Returns the number of traces. Sizes at which Python divides by zero are left out."""
    traced = plait.function(lambda x, y: fn(x.shape[0], y.shape[0]))
    for m, n in sizes:
        try:
            expected = fn(m, n)
        except ZeroDivisionError:
            continue
        assert traced(np.zeros(m), np.zeros(n)) == expected
    return traced.trace_count


@seeded
@given(EXPRESSIONS, SIZES)
def test_arithmetic_equals_pythons_with_one_trace(expression, sizes):
    assert assert_agrees_with_integers(lambda m, n: evaluate(expression, m, n), sizes) <= 1


@seeded
@given(st.sampled_from(COMPARISONS), EXPRESSIONS, EXPRESSIONS, SIZES)
def test_a_comparison_guards_its_outcome_only(compare, left, right, sizes):
    def fn(m, n):
        return compare(evaluate(left, m, n), evaluate(right, m, n))

    assert assert_agrees_with_integers(fn, sizes) <= 2


@pytest.mark.parametrize("compare", COMPARISONS)
@pytest.mark.parametrize(
    "number",
    [2.0, 2.5, -0.5, float("inf"), float("nan"), 10**400, np.int8(3)],
    ids=lambda x: str(x)[:5],
)
def test_a_size_compares_with_any_number(compare, number):
    sizes = [(m, 0) for m in range(6)]
    assert assert_agrees_with_integers(lambda m, n: bool(compare(m, number)), sizes) <= 2


@pytest.mark.parametrize(
    "use",
    [
        int,
        float,
        bool,
        lambda n: list(range(n)),
        lambda n: [0] * n,
        {2: "two"}.get,
        lambda n: f"{n:3d}",
    ],
)
def test_python_gets_the_value_under_a_guard(use):
    assert assert_agrees_with_integers(lambda m, n: use(m), [(1, 0), (2, 0), (0, 0), (2, 1)]) <= 3


def test_a_size_stays_symbolic_until_it_meets_a_float_or_a_tensor():
    @plait.function
    def fn(x):
        n = x.shape[0]
        assert all(
            isinstance(size, plait.Dim) for size in (np.int64(2) * n, n**2, copy.deepcopy(n))
        )
        assert type(n - n) is type(x.shape[1]) is int
        assert None not in x.shape
        return n / 2, 0.5 * n, n * x[0, 0], plait.asarray(x.shape), plait.asarray(n)

    for n in (1, 3):
        results = fn(np.ones((n, 2), np.float16))
        assert repr(results[:2]) == repr((n / 2, n / 2))
        assert [y.tolist() for y in results[2:]] == [n, [n, 2], n]
        assert [y.dtype for y in results[2:]] == ["float16", "int32", "int32"]
    assert fn.trace_count == 1


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_real_number_made_from_a_size_scales_as_a_python_float_does(dtype):
    def scale(x):
        n = x.shape[0]
        return [x * (1 / n), x * (n * 0.1), x * n**-1, x * n**0.5]

    x = plait.ones(3, dtype)
    for traced, eager in zip(plait.function(scale)(x), scale(x), strict=True):
        assert (traced.dtype, traced.tolist()) == (eager.dtype, eager.tolist())


def test_overflow_and_division_by_zero_raise_as_in_python():
    with pytest.raises(OverflowError):
        plait.function(lambda x: x.shape[0] * 2**62)(np.zeros(4))
    with pytest.raises(ZeroDivisionError):
        plait.function(lambda x: 5 // x.shape[0])(np.zeros(0))
