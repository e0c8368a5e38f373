"""Ops on integers, on 16-bit floats, and at infinities, ties and NaN."""

import math

import ml_dtypes
import numpy as np
import pytest
from numeric import assert_matches

import plait

EXTREMES = np.array([-np.inf, -1e30, -1.5, -0.0, 0.0, 0.5, 2.5, 1e30, np.inf, np.nan], np.float32)


@pytest.mark.parametrize(
    "name",
    [
        "isnan",
        "isinf",
        "isfinite",
        "nan_to_num",
        "log2",
        "log10",
        "exp2",
        "arctan",
        "round",
        "trunc",
        "sort",
    ],
)
def test_unary_op_at_extremes_equals_numpy(name):
    with np.errstate(all="ignore"):
        assert_matches(getattr(plait, name)(EXTREMES), getattr(np, name)(EXTREMES))


@pytest.mark.parametrize("name", ["logaddexp", "isclose", "maximum", "minimum", "logical_xor"])
def test_binary_op_at_extremes_equals_numpy(name):
    operands = EXTREMES[:, None], EXTREMES
    with np.errstate(all="ignore"):
        assert_matches(getattr(plait, name)(*operands), getattr(np, name)(*operands))


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "subtract",
        "multiply",
        "floor_divide",
        "remainder",
        "bitwise_and",
        "bitwise_or",
        "bitwise_xor",
        "minimum",
        "less",
    ],
)
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "int64", "uint64"])
def test_integer_op_equals_numpy(name, dtype):
    a, b = np.arange(-100, 100, 7).astype(dtype)[:, None], np.array([-9, 1, 2, 50]).astype(dtype)
    result = getattr(plait, name)(a, b)
    assert result.dtype == getattr(np, name)(a, b).dtype
    assert_matches(result, getattr(np, name)(a, b))


def test_shifts_and_inversion_equal_numpy():
    x = np.arange(-8, 8, dtype=np.int32)
    assert_matches(~(plait.asarray(x) << 3) >> 1, ~(x << 3) >> 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logarithms_of_whole_powers_are_exact(dtype):
    assert plait.log2((2.0 ** np.arange(-60, 60)).astype(dtype)).tolist() == list(range(-60, 60))
    assert plait.log10((10 ** np.arange(11)).astype(dtype)).tolist() == list(range(11))


def test_logaddexp_is_smooth_where_its_operands_are_equal():
    slope = plait.grad(lambda x: plait.logaddexp(x, 1.0))
    assert float(slope(1.0)) == 0.5
    assert float(plait.grad(slope)(1.0)) == 0.25


def test_erf_and_rsqrt_equal_the_math_module():
    x = np.linspace(0.1, 2, 9)
    np.testing.assert_allclose(plait.erf(x), [math.erf(v) for v in x], rtol=1e-14)
    np.testing.assert_allclose(plait.erfinv(plait.erf(x)), x, rtol=1e-12)
    np.testing.assert_allclose(plait.rsqrt(x), x**-0.5, rtol=1e-14)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", ["sum", "mean", "var", "std", "log2", "cumsum", "sort"])
def test_half_floats_compute_in_float32_and_round_once(name, dtype):
    x = np.random.default_rng(0).uniform(1, 2, 1000).astype(dtype)
    result = getattr(plait, name)(x)
    assert result.dtype == dtype
    expected = getattr(plait, name)(x.astype(np.float32)).numpy().astype(dtype)
    assert result.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("float16", 1.5, "float16"),
        ("int8", 1, "int8"),
        ("int8", 1.5, "float32"),
        ("bool", 1, "int32"),
        ("float32", np.ones(2), "float32"),
        ("float32", plait.ones(2, "float64"), "float64"),
        ("float16", [1.5, 2.5], "float16"),
        ("float32", np.ones(2, np.int64), "float32"),
        ("uint8", np.ones(2, np.int8), "int16"),
        ("bfloat16", np.ones(2, np.float16), "float32"),
    ],
)
def test_dtypes_combine_by_the_documented_rules(left, right, expected):
    x = plait.ones(2, left)
    assert (x + right).dtype == (right + x).dtype == plait.result_type(x, right) == expected


def test_python_numbers_keep_their_digits_beside_float64():
    x = plait.ones(1, "float64")
    assert (x * 0.1).item() == (x * [0.1]).item() == ([0.1] * x).item() == 0.1


def test_reductions_take_a_dtype():
    x = np.full(3, 2**30, np.int32)
    assert plait.sum(x, dtype="int64").item() == 3 * 2**30
    assert plait.cumsum(x, dtype="int64").tolist() == [2**30, 2**31, 3 * 2**30]
    assert plait.mean(x, dtype="float64").dtype == plait.var(x, dtype="float64").dtype == "float64"
