"""How an exported function's arguments and results nest, and the JSON that a file holds for it.

A pattern is a nest of tuples, lists and dicts around plain values and slots.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from plait._trace.outputs import Deferred

# What a file can hold beside tensors.
PLAIN = (bool, int, float, str, type(None))


class Slot:
    """The place of one tensor of a flat list."""

    __slots__ = ("index",)

    def __init__(self, index: int) -> None:
        self.index = index


def _entries(nest: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(nest, Mapping):
        yield from nest.items()
    elif isinstance(nest, tuple | list):
        yield from enumerate(nest)


def split(nest: Any, kind: type) -> tuple[list[Any], Any]:
    """The leaves of type `kind`, and the pattern around them."""
    leaves: list[Any] = []

    def visit(node: Any) -> Any:
        if isinstance(node, kind):
            leaves.append(node)
            return Slot(len(leaves) - 1)
        if isinstance(node, Mapping):
            return {key: visit(value) for key, value in node.items()}
        if isinstance(node, tuple | list):
            return [*map(visit, node)] if isinstance(node, list) else tuple(map(visit, node))
        return node

    return leaves, visit(nest)


def fill(pattern: Any, values: Sequence[Any]) -> Any:
    kind = type(pattern)
    if kind is Slot:
        return values[pattern.index]
    if kind is dict:
        return {key: fill(part, values) for key, part in pattern.items()}
    return kind([fill(part, values) for part in pattern]) if kind in (tuple, list) else pattern


def match(pattern: Any, nest: Any, values: list[Any]) -> bool:
    """Puts what `nest` has for each slot into `values`. A list and a tuple match each other."""
    if type(pattern) is Slot:
        values[pattern.index] = nest
        return True
    if type(pattern) is dict:
        alike = isinstance(nest, Mapping) and nest.keys() == pattern.keys()
    elif type(pattern) in (tuple, list):
        alike = isinstance(nest, tuple | list) and len(nest) == len(pattern)
    else:
        return nest is None
    return alike and all(match(part, nest[key], values) for key, part in _entries(pattern))


def names(pattern: Any) -> list[str]:
    """For each slot, the keys that lead to it: `loss`, `output_1` or `heads/0`."""

    def visit(node: Any, path: tuple[Any, ...]) -> Iterator[tuple[int, str]]:
        if type(node) is Slot:
            first, *rest = path or (0,)
            root = first if isinstance(first, str) else f"output_{first}"
            yield node.index, "/".join(map(str, [root, *rest]))
        for key, part in _entries(node):
            yield from visit(part, (*path, key))

    return [name for _, name in sorted(visit(pattern, ()))]


def encoded(node: Any) -> Any:
    if type(node) is Slot:
        return {"tensor": node.index}
    if isinstance(node, Mapping) and all(isinstance(key, str | int) for key in node):
        return {"dict": [[key, encoded(part)] for key, part in node.items()]}
    if isinstance(node, tuple | list):
        return {"list" if isinstance(node, list) else "tuple": [*map(encoded, node)]}
    if type(node) in PLAIN:
        return {"value": node}
    what = "set, object or text made of tensors" if type(node) is Deferred else type(node).__name__
    raise TypeError(
        f"export: a file cannot hold this {what}. Use tensors and plain values, in "
        "tuples, lists and dicts whose keys are strings or integers."
    )


def to_json(arguments: Any, results: Any) -> str:
    return json.dumps({"arguments": encoded(arguments), "results": encoded(results)})


def decoded(node: Any, slots: list[int]) -> Any:
    match node:
        case {"tensor": int(index)}:
            slots.append(index)
            return Slot(index)
        case {"dict": list(pairs)}:
            return {key: decoded(part, slots) for key, part in pairs}
        case {"list": list(parts)}:
            return [decoded(part, slots) for part in parts]
        case {"tuple": list(parts)}:
            return tuple(decoded(part, slots) for part in parts)
        case {"value": value} if type(value) in PLAIN:
            return value
    raise ValueError


def parse(path: str, text: str, arguments: int, results: int) -> tuple[Any, Any]:
    """The patterns for that many tensors. A file that C++ wrote has no text, and flat ones."""
    if not text:
        gives = Slot(0) if results == 1 else tuple(map(Slot, range(results)))
        return tuple(map(Slot, range(arguments))), gives
    try:
        stored = json.loads(text)
        taken: list[int] = []
        given: list[int] = []
        patterns = decoded(stored["arguments"], taken), decoded(stored["results"], given)
        counted = sorted(taken) == [*range(arguments)] and sorted(given) == [*range(results)]
        if counted and type(patterns[0]) is tuple:
            return patterns
    except (ValueError, TypeError, KeyError, RecursionError):
        pass
    raise ValueError(f"load: {path} is invalid: its nests do not suit its graph.")
