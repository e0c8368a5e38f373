"""`plait demo`, for a program to call."""

from plait._cli.demo import run

__all__ = ["run"]
