"""Transforms of every kind of length, beside NumPy's."""

import numpy as np
import pytest

import plait


# The last would take minutes if the time grew with the square of a prime length.
@pytest.mark.parametrize("length", [1, 2, 61, 67, 128, 2 * 67, 3 * 5 * 257, 67 * 71, 200_003])
def test_a_transform_equals_numpys(length):
    real, imaginary = np.random.default_rng(length).normal(size=(2, 2, length))
    found = plait.fft.fft((plait.asarray(real), plait.asarray(imaginary)))
    expected = np.fft.fft(real + 1j * imaginary)
    np.testing.assert_allclose(found, [expected.real, expected.imag], atol=1e-13 * length, rtol=0)


def test_the_ends_of_a_real_signals_spectrum_are_real():
    _, imaginary = plait.fft.rfft(plait.asarray(np.random.default_rng(0).normal(size=2 * 67)))
    assert imaginary[0] == 0 and imaginary[-1] == 0
