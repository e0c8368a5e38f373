"""Fourier transforms. A complex tensor is a pair of a real and an imaginary part."""

from plait._core.fft import *  # noqa: F403
