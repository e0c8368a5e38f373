"""Checks against NumPy and against finite differences."""

import numpy as np

import plait


def as_list(result):
    return list(result) if isinstance(result, list | tuple) else [result]


def assert_matches(actual, expected):
    """Equal in shape, in value up to rounding, and in dtype, but for the width of integers."""
    for got, wanted in zip(as_list(actual), map(np.asarray, as_list(expected)), strict=True):
        assert isinstance(got, plait.Tensor)
        assert got.shape == wanted.shape
        if wanted.dtype.kind == "f":
            assert got.dtype == wanted.dtype
            tolerance = 1e-11 if wanted.dtype == np.float64 else 2e-5
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance)
        else:
            assert got.dtype.kind == wanted.dtype.kind
            np.testing.assert_array_equal(got, wanted)


def assert_gradient(fn, arrays, gradients, seed=0):
    """`gradients` give the central difference of the scalar `fn` along random directions."""
    step = 1e-6
    rng = np.random.default_rng(seed)
    for i, (array, gradient) in enumerate(zip(arrays, gradients, strict=True)):
        assert gradient.shape == array.shape
        direction = rng.uniform(-1, 1, array.shape)
        up, down = (
            float(fn(*arrays[:i], array + sign * step * direction, *arrays[i + 1 :]))
            for sign in (1, -1)
        )
        # The difference of two values is only as exact as they are.
        rounding = 1e-8 * max(abs(up), 10)
        np.testing.assert_allclose(
            np.sum(gradient.numpy() * direction), (up - down) / (2 * step), rtol=1e-6, atol=rounding
        )
