"""Activations, normalizations and cross-entropies."""

from plait._core.nn import *  # noqa: F403
