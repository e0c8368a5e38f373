"""Nests: tuples, lists, dicts and None around leaves, as optree sees them."""

import collections
import dataclasses
import functools
import threading
from collections.abc import Callable
from typing import Any

import optree

# optree's own annotations describe nests of one known leaf type, which these are not.
flatten: Callable[[Any], tuple[list[Any], optree.PyTreeSpec]] = optree.tree_flatten


def flatten_keeping_none(nest: Any) -> list[Any]:
    return optree.tree_leaves(nest, none_is_leaf=True)


class Template:
    """A nest with some of its leaves taken out, so that others can be put in their place."""

    __slots__ = ("_holes", "_leaves", "_structure")

    def __init__(self, structure: optree.PyTreeSpec, leaves: list[Any], holes: list[int]) -> None:
        self._structure = structure
        self._holes = holes
        self._leaves = list(leaves)
        for hole in holes:
            self._leaves[hole] = None

    @property
    def hole_count(self) -> int:
        return len(self._holes)

    def fill(self, values: list[Any]) -> Any:
        leaves = self._leaves.copy()
        for hole, value in zip(self._holes, values, strict=True):
            leaves[hole] = value
        return self._structure.unflatten(leaves)


# Python code can tell the order of a dict's keys, so what passes through a trace keeps it.
# Values that are only paired up need not.
_ORDERED = "plait"
_UNORDERED = "plait.unordered"
# The setting lasts as long as this context, which is never left.
_KEEP_ORDER = optree.dict_insertion_ordered(True, namespace=_ORDERED)
_KEEP_ORDER.__enter__()
_registering = threading.Lock()


def _open_dataclass(value: Any) -> tuple[list[Any], tuple[str, ...]]:
    fields = [field.name for field in dataclasses.fields(value) if hasattr(value, field.name)]
    names = tuple(dict.fromkeys([*fields, *getattr(value, "__dict__", ())]))
    return [getattr(value, name) for name in names], names


def _close_dataclass(kind: type, names: tuple[str, ...], values: Any) -> Any:
    result: Any = object.__new__(kind)
    for name, value in zip(names, values, strict=True):
        object.__setattr__(result, name, value)
    return result


def admit_dataclass(kind: type) -> bool:
    """Makes a dataclass a kind of nest from now on. Tells whether `kind` is one."""
    if not hasattr(kind, "__dataclass_fields__"):
        return False
    register: Callable[..., Any] = optree.register_pytree_node
    with _registering:
        for namespace in (_ORDERED, _UNORDERED):
            if optree.register_pytree_node.get(kind, namespace=namespace) is None:
                close = functools.partial(_close_dataclass, kind)
                register(kind, _open_dataclass, close, namespace=namespace)
    return True


def flatten_fully(nest: Any, *, ordered: bool = True) -> tuple[list[Any], optree.PyTreeSpec]:
    """As `flatten`, but it also opens dataclasses."""
    while True:
        leaves, structure = optree.tree_flatten(nest, namespace=_ORDERED if ordered else _UNORDERED)
        if not any([admit_dataclass(kind) for kind in set(map(type, leaves))]):
            return leaves, structure


def open_one_level(value: Any) -> tuple[list[Any], optree.PyTreeSpec] | None:
    """The items and the structure of a container or a dataclass. None for anything else."""
    kind = type(value)
    if not issubclass(kind, tuple | list | dict | collections.deque) and not admit_dataclass(kind):
        return None
    items, structure = optree.tree_flatten(
        value, lambda node: node is not value, namespace=_ORDERED
    )
    return None if structure.is_leaf() else (items, structure)


def attributes_of(tensor: Any) -> dict[str, Any]:
    """What has been set on a tensor, such as a Keras mask."""
    return {name: value for name, value in vars(tensor).items() if value is not None}


def with_attributes(tensor: Any, attributes: dict[str, Any]) -> Any:
    vars(tensor).update(attributes)
    return tensor


def flatten_around(kind: type, nest: Any) -> tuple[list[Any], optree.PyTreeSpec]:
    """As `flatten_call`, with each instance of `kind` a leaf."""
    return optree.tree_flatten(nest, lambda node: isinstance(node, kind), namespace=_ORDERED)


def flatten_call(nest: Any) -> tuple[list[Any], optree.PyTreeSpec]:
    """As `flatten_fully`, for a caller that looks at each leaf anyway and admits dataclasses."""
    return optree.tree_flatten(nest, namespace=_ORDERED)
