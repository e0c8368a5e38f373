"""Choices that a traced function makes when it runs."""

from collections.abc import Callable
from typing import Any

import optree

from plait import _core
from plait._nest import flatten
from plait._typing import TensorLike


def cond(pred: TensorLike, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    """The result of one of the two functions, as tensors.

    If `pred` is traced, both are traced, and they must give the same nest of shapes and dtypes, or
    None. They may use any tensor in scope, assign variables, and be differentiated.
    """
    structures: list[optree.PyTreeSpec] = []

    def run(branch: Callable[[], Any]) -> list[Any]:
        leaves, structure = flatten(branch())
        structures.append(structure)
        if structure != structures[0]:
            raise ValueError(f"cond: one branch gives {structures[0]} and the other {structure}.")
        return leaves

    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("cond: each branch must be a function that takes no arguments.")
    results = _core.cond(pred, lambda: run(true_fn), lambda: run(false_fn))
    return structures[0].unflatten(results)
