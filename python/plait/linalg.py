"""Decompositions, solvers and norms. The last two axes hold matrices."""

from plait._core.linalg import *  # noqa: F403
