"""`plait check`: compares a GPU with the CPU."""

from plait._check.report import check

__all__ = ["check"]
