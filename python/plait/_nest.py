"""Nests: tuples, lists, dicts and None around leaves, as optree sees them."""

from collections.abc import Callable
from typing import Any

import optree

# optree's own annotations describe nests of one known leaf type, which these are not.
flatten: Callable[[Any], tuple[list[Any], optree.PyTreeSpec]] = optree.tree_flatten


def flatten_with_orders(nest: Any) -> tuple[list[Any], optree.PyTreeSpec, list[tuple[Any, ...]]]:
    """Also gives each dict's keys in order. Structures ignore that, but a loop over one sees it."""
    orders = []

    def note_order(node: Any) -> bool:
        if isinstance(node, dict):
            orders.append(tuple(node))
        return False

    leaves, structure = optree.tree_flatten(nest, note_order)
    return leaves, structure, orders


class Template:
    """A nest with some of its leaves taken out, so that others can be put in their place."""

    __slots__ = ("_holes", "_leaves", "_structure")

    def __init__(self, structure: optree.PyTreeSpec, leaves: list[Any], holes: list[int]) -> None:
        self._structure = structure
        self._holes = holes
        self._leaves = list(leaves)
        for hole in holes:
            self._leaves[hole] = None

    def fill(self, values: list[Any]) -> Any:
        leaves = self._leaves.copy()
        for hole, value in zip(self._holes, values, strict=True):
            leaves[hole] = value
        return self._structure.unflatten(leaves)
