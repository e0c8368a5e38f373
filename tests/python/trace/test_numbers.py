"""Python's ints and floats as symbolic arguments."""

import dataclasses
import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plait

X = np.arange(6, dtype=np.float32)


def assert_eager(fn, calls, traces=1):
    compiled = plait.function(fn)
    for args in calls:
        actual = compiled(*args)
        expected = fn(*[plait.asarray(a) if isinstance(a, np.ndarray) else a for a in args])
        assert type(actual) is type(expected)
        np.testing.assert_array_equal(actual, expected, strict=True)
    assert compiled.trace_count == traces, compiled.explain()
    return compiled


BINARY = [operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv]
BINARY += [operator.mod, operator.lt, operator.eq]
NUMBERS = st.integers(-(2**40), 2**40) | st.floats(allow_nan=False) | st.integers(-3, 3)


@pytest.mark.parametrize("op", BINARY)
def test_arithmetic_follows_pythons_rules(op):
    compiled = plait.function(lambda a, b: op(a, b))

    @settings(derandomize=True, deadline=None, max_examples=60)
    @given(NUMBERS, NUMBERS)
    def check(a, b):
        try:
            expected = op(a, b)
        except ZeroDivisionError:
            with pytest.raises(ZeroDivisionError):
                compiled(a, b)
            return
        if type(expected) is int and not -(2**63) <= expected < 2**63:
            with pytest.raises(OverflowError):
                compiled(a, b)
        else:
            assert repr(compiled(a, b)) == repr(expected)

    check()
    assert compiled.trace_count <= 4


def test_an_integer_beyond_64_bits_raises():
    square = plait.function(lambda n: n * n)
    assert square(3) == 9
    with pytest.raises(OverflowError):
        square(2**63)
    with pytest.raises(OverflowError):
        square(2**40)
    assert square(2**31) == 2**62


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int64"])
def test_a_number_meets_a_tensor_as_a_plain_one_does(dtype):
    x = X.astype(dtype)
    assert_eager(lambda x, s: x * s + 1 / s, [(x, 0.1), (x, 2.7)])
    assert_eager(lambda x, n: n - x * (n // 2), [(x, 5), (x, -3)])


def test_an_integer_that_does_not_fit_the_tensor_raises_as_eagerly():
    add = plait.function(lambda x, n: x + n)
    x = np.zeros(2, np.uint8)
    assert add(x, 200).tolist() == [200, 200]
    with pytest.raises(OverflowError):
        add(x, 300)
    assert_eager(lambda x, n: x < n, [(x, 1), (x, 300), (x, -1)])


def test_an_int_is_a_multiplier_a_length_and_a_loop_count():
    @plait.function
    def fn(x, k):
        total = 0
        for i in range(k):
            total += i
        return x * k, plait.arange(k).sum(), total

    for k in [*range(1, 201), 0]:
        scaled, summed, total = fn(X, k)
        assert scaled.tolist() == (X * k).tolist()
        assert summed == total == k * (k - 1) // 2
    assert fn.trace_count == 1


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "min", "max", "var", "argmax"])
def test_the_first_n_are_reduced_with_n_equal_to_one_first(name):
    primes = np.array([3, 5, 7, 11], np.float32)
    reduce = getattr(plait, name)
    assert_eager(lambda x, n: reduce(x[:n]), [(primes, n) for n in (1, 2, 3, 4)])


def test_numbers_are_sizes_and_indices():
    assert_eager(lambda n, m: plait.ones((n, m + 1)).reshape(m + 1, n), [(2, 3), (1, 0), (5, 1)])
    assert_eager(lambda x, i: x[i] + x[i + 1 :].sum(), [(X, 0), (X, 4), (X, -2)])
    assert_eager(lambda x: x[: int(len(x) * 0.8)], [(X,), (X[:3],), (X[:1],)])


def test_built_in_functions_need_no_guard():
    def fn(x, n, s):
        return x * (math.sqrt(s) + max(n, 2) + abs(-n) + round(s) + int(s) + float(n) ** 2)

    assert_eager(fn, [(X, 1, 2.0), (X, 7, 0.3), (X, 0, 9.5)])


def test_a_number_is_an_instance_of_its_type():
    assert_eager(lambda n, s: isinstance(n, int) and isinstance(s, float), [(1, 2.0), (3, 4.0)])


def test_where_python_needs_the_value_it_is_guarded():
    calls = [(X, 0), (X, 1), (X, 0), (X, 2)]
    assert_eager(lambda x, n: x * [10, 20, 30][n], calls, traces=3)
    assert_eager(lambda x, n: x * {0: 1, 1: 2, 2: 3}[n], calls, traces=3)
    assert_eager(lambda x, n: x * len(f"{n * 60}"), calls, traces=3)
    assert_eager(lambda x, n: x * float(np.exp(n)), calls, traces=3)


def test_a_comparison_guards_its_outcome_and_not_the_value():
    def fn(x, n):
        return x[:2] if n > 5 else x[:, None]

    assert_eager(fn, [(X, n) for n in (1, 9, 2, 8, 3)], traces=2)


def test_arithmetic_that_a_branch_avoids_does_not_raise():
    def fn(x, k):
        return x * (1 / k) if k != 0 else x

    assert_eager(fn, [(X, 2), (X, 0), (X, 4)], traces=2)


def test_code_that_needs_a_real_int_gets_one():
    assert_eager(lambda x, n: x * int.bit_length(n), [(X, 5), (X, 9), (X, 5)], traces=2)


@dataclasses.dataclass
class Batch:
    x: object
    scale: float = 1.0
    mode: str = "sum"


def test_dataclasses_dicts_keywords_and_defaults_act_as_eagerly():
    @plait.function
    def fn(batch, options, *, shift=1, negate=False):
        value = getattr(plait, batch.mode)(batch.x) * batch.scale * options["gain"] + shift
        return Batch(-value if negate else value, mode=batch.mode)

    assert fn(Batch(X, 2.0), {"gain": 1}).x == 31
    assert fn(Batch(X[:3], 0.5), {"gain": 4}).x == 7
    assert fn.trace_count == 1
    assert fn(Batch(X, mode="max"), {"gain": 1}, negate=True, shift=0) == Batch(-5, mode="max")


def test_a_nested_function_is_traced_into_its_caller():
    inner = plait.function(lambda x, n: x * n if x.sum() > n else x)
    outer = assert_eager(lambda x, n: inner(x, n + 1) + 1, [(X, 1), (X, 50), (X[:2], -1)])
    assert "Cond" in outer._graph_text()


@pytest.mark.parametrize(
    ("turn", "error"),
    [
        (lambda t, i: t * 10**6, OverflowError),
        (lambda t, i: t + 2**61, OverflowError),
        (lambda t, i: t - 2**62, OverflowError),
        (lambda t, i: 1000 ** (i * 3), OverflowError),
        (lambda t, i: t << 20, OverflowError),
        (lambda t, i: 6 // (i - 2), ZeroDivisionError),
        (lambda t, i: int(6.0 / (i - 2)), ZeroDivisionError),
        (lambda t, i: int(plait.asarray(i * 2**30)), OverflowError),
    ],
)
def test_numbers_in_a_loop_raise_and_never_wrap(turn, error):
    def fn(n):
        total = 1
        for i in range(n):
            total = turn(total, i)
        return total

    compiled = assert_eager(fn, [(1,), (2,)])
    with pytest.raises(error, match=r"test_numbers\.py"):
        compiled(5)


def test_a_branch_on_a_number_does_not_turn_an_int_into_a_float():
    assert_eager(lambda n: 0.5 if n > 2 else 0, [(1,), (5,)], traces=2)


def test_a_uint64_beyond_a_signature_is_named_as_too_large():
    same = plait.function(lambda x: x, input_signature=[plait.TensorSpec((), "int64")])
    with pytest.raises(OverflowError, match="is over 9223372036854775807"):
        same(np.uint64(2**63))
