"""Counter-based random numbers. Each op takes a key: an integer, or a pair of 32-bit integers."""

from plait._core.random import *  # noqa: F403
