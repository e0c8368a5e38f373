"""The Python state that a block can change: its names, and the containers and objects behind them.

A block is traced once but runs any number of times. So what it changes is found by comparison,
undone, and then made a result of its node.
"""

import collections
import contextlib
import copy
import functools
import pickle
import random
import types
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from plait._trace.convert.forms import UNDEFINED, CannotStageError, is_numeric
from plait._trace.convert.jumps import RESULT
from plait._trace.user_code import is_library_type, is_user_code

RESULT_NAME = "the result"
# Enough for `self.parts["head"].history`, without walking a whole program's data.
_DEEPEST = 6
_MOST_ITEMS = 10_000
_OPAQUE = (set, bytearray, collections.deque, np.ndarray)
_RANDOM = (np.random.Generator, np.random.RandomState, random.Random)


class Place(NamedTuple):
    """A cell, with the key None, or an entry of a dict or a list. Holders go by identity."""

    holder: int
    key: Hashable


def cells_of(closure: Callable[[], object]) -> set[Place]:
    return {Place(id(cell), None) for cell in closure.__closure__ or ()}


def _global_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _global_names(constant)


def _same_items(a: Any, b: Any) -> bool:
    # The items of a deque may be tensors, whose `==` gives no bool.
    return (
        list(map(id, a)) == list(map(id, b)) if isinstance(a, collections.deque) else bool(a == b)
    )


def _rewind(generator: Any, saved: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = saved.bit_generator.state
    else:
        generator.__setstate__(saved.__getstate__())


class Places:
    def __init__(self, blocks: Iterable[Callable[..., object]]) -> None:
        self._holders: dict[int, Any] = {}
        self._labels: dict[int, str] = {}
        self._attributes: set[int] = set()
        # For the globals of a module, the names that matter.
        self._names: dict[int, set[str]] = {}
        self._opaque: list[tuple[Any, Any, str]] = []
        self._generators: list[tuple[Any, Any, str]] = []
        seen: set[int] = set()
        pending = collections.deque[tuple[Any, str, int]]((block, "", 0) for block in blocks)
        while pending:
            value, label, depth = pending.popleft()
            if id(value) not in seen and depth <= _DEEPEST:
                seen.add(id(value))
                pending.extend((v, name, depth + 1) for v, name in self._add(value, label))
        self._lengths = {i: len(h) for i, h in self._holders.items() if isinstance(h, list)}
        self.before = self._read_all()

    def _hold(self, holder: Any, label: str) -> None:
        self._holders[id(holder)] = holder
        self._labels[id(holder)] = label

    def _add(self, value: Any, label: str) -> Iterator[tuple[Any, str]]:
        """Notes the places in `value`, and gives what can be reached from it."""
        kind = type(value)
        if kind is types.FunctionType:
            yield from self._add_function(value)
        elif kind is types.MethodType:
            yield from [(value.__func__, label), (value.__self__, "self")]
        elif kind is functools.partial:
            yield from [(value.func, label), (value.args, label), (value.keywords, label)]
        elif kind.__module__ == "plait._trace.function":
            yield value.__wrapped__, label
        elif kind in _RANDOM:
            self._generators.append((value, copy.deepcopy(value), label))
        elif issubclass(kind, _OPAQUE):
            if (value.size if isinstance(value, np.ndarray) else len(value)) <= _MOST_ITEMS:
                self._opaque.append((value, copy.copy(value), label))
        elif issubclass(kind, dict | list | tuple):
            if not isinstance(value, tuple):
                self._hold(value, label)
            if len(value) <= _MOST_ITEMS:
                items = value.items() if isinstance(value, dict) else enumerate(value)
                yield from ((v, f"{label}[...]") for _, v in items if not is_numeric(v))
        elif not issubclass(kind, type | types.ModuleType) and not is_library_type(kind):
            attributes = getattr(value, "__dict__", None)
            if type(attributes) is dict:
                self._hold(attributes, label)
                self._attributes.add(id(attributes))
                yield from ((v, f"{label}.{name}") for name, v in attributes.items())

    def _add_function(self, function: types.FunctionType) -> Iterator[tuple[Any, str]]:
        code, namespace = function.__code__, function.__globals__
        is_users = is_user_code(code.co_filename, namespace)
        if not is_users and not str(namespace.get("__name__")).startswith("plait._trace.convert"):
            return
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            self._hold(cell, RESULT_NAME if name == RESULT else name)
            yield self.read(Place(id(cell), None)), name
        if is_users:
            self._hold(namespace, "")
            names = set(_global_names(code))
            self._names.setdefault(id(namespace), set()).update(names)
            yield from ((namespace[name], name) for name in sorted(names) if name in namespace)

    def name_of(self, place: Place) -> str:
        label = self._labels[place.holder]
        if place.key is None:
            return label
        if place.holder in self._names or place.holder in self._attributes:
            return f"{label}.{place.key}".lstrip(".")
        return f"{label}[{place.key!r}]"

    def read(self, place: Place) -> Any:
        holder = self._holders[place.holder]
        if isinstance(holder, types.CellType):
            with contextlib.suppress(ValueError):
                return holder.cell_contents
            return UNDEFINED
        return holder.get(place.key, UNDEFINED) if isinstance(holder, dict) else holder[place.key]

    def write(self, values: dict[Place, Any]) -> None:
        for place, value in values.items():
            holder = self._holders[place.holder]
            if not isinstance(holder, types.CellType):
                if value is UNDEFINED:
                    holder.pop(place.key, None)
                else:
                    holder[place.key] = value
            elif value is UNDEFINED:
                del holder.cell_contents
            else:
                holder.cell_contents = value

    def _read_all(self) -> dict[Place, Any]:
        values = {}
        for number, holder in self._holders.items():
            keys: Iterable[Hashable] = [None]
            if isinstance(holder, dict):
                keys = sorted(self._names[number]) if number in self._names else holder
            elif isinstance(holder, list):
                keys = range(len(holder))
            for key in keys:
                values[Place(number, key)] = self.read(Place(number, key))
        return values

    def changes(self) -> dict[Place, Any]:
        """The new values of what has changed."""
        now = self._read_all()
        return {
            place: now.get(place, UNDEFINED)
            for place in {**self.before, **now}
            if now.get(place, UNDEFINED) is not self.before.get(place, UNDEFINED)
        }

    def undo(self, keep_initialisations: bool = False) -> dict[Place, Any]:
        """Puts everything back as it was, and returns the new values of what had changed."""
        faults = list(self._undo_reshaping())
        changes = self.changes()
        if keep_initialisations:
            self._keep_initialisations(changes)
        self.write({place: self.before.get(place, UNDEFINED) for place in changes})
        if faults:
            raise CannotStageError(f"it changes {faults[0]} in a way that a graph cannot")
        return changes

    def _undo_reshaping(self) -> Iterator[str]:
        for number, length in self._lengths.items():
            if len(self._holders[number]) != length:
                self._holders[number][:] = [self.before[Place(number, i)] for i in range(length)]
                yield self._labels[number]
        for value, saved, label in self._generators:
            if pickle.dumps(value) != pickle.dumps(saved):
                _rewind(value, saved)
                yield label
        for value, saved, label in self._opaque:
            if isinstance(value, np.ndarray):
                if value.tobytes() != saved.tobytes():
                    value[...] = saved
                    yield label
            elif not _same_items(value, saved):
                value.clear()
                (value.update if isinstance(value, set) else value.extend)(saved)
                yield label

    def _keep_initialisations(self, changes: dict[Place, Any]) -> None:
        """An object that builds itself on first use stays built, with the flags that say so."""

        def is_new_part(place: Place) -> bool:
            value = changes[place]
            is_plain = is_numeric(value, variables=False) or isinstance(value, str | tuple)
            return self.before.get(place) is None and not is_plain

        built = {p.holder for p in changes if p.holder in self._attributes and is_new_part(p)}
        for place in [place for place in changes if place.holder in built]:
            if is_new_part(place) or changes[place] is True:
                self.before[place] = changes.pop(place)
