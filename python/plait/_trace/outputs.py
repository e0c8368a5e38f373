"""Takes the tensors out of a nest, and later puts their values back."""

import copy
import enum
import functools
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import optree

from plait import _core
from plait._nest import Template, admit_dataclass, attributes_of, flatten_fully, with_attributes
from plait._trace import text
from plait._trace.numbers import Number
from plait._trace.session import current_session
from plait._trace.state import contents, objects
from plait._trace.state.snapshot import Snapshot
from plait._trace.user_code import is_library_type
from plait._variables import is_variable

_SYMBOLIC = (_core.Tensor, _core.Dim, Number)


@dataclass(frozen=True)
class Deferred:
    """`make(*values)`, once those are known. It is a nest, so the tensors in them are found."""

    make: Callable[..., Any]
    values: tuple[Any, ...]


admit_dataclass(Deferred)


def _fields_of(record: Any) -> dict[str, Any]:
    kind = type(record)
    if not (objects.is_user_class(kind) or objects.is_namespace(kind)):
        return {}
    slots = {name: objects.read(record, name) for name in objects.slots_of(kind)}
    fields = (objects.attributes_of(record) or {}) | slots
    return {name: value for name, value in fields.items() if value is not objects.MISSING}


def _with_fields(template: Any, fields: dict[str, Any]) -> Any:
    result = copy.copy(template)
    for name, value in fields.items():
        object.__setattr__(result, name, value)
    return result


def _container(kind: Any, entries: dict[Any, Any], fields: dict[str, Any]) -> Any:
    """An object of a subclass of dict or list, made without running any code of that."""
    result = next(base for base in kind.__mro__ if not objects.is_user_class(base)).__new__(kind)
    contents.refill(result, entries)
    for name, value in fields.items():
        object.__setattr__(result, name, value)
    return result


def _is_traced(leaf: Any) -> bool:
    return type(leaf) in _SYMBOLIC and not getattr(leaf, "_is_concrete", False)


def _opened(leaf: Any, is_new: Callable[[Any], bool] | None) -> Any:
    """Text, a set, an array or a plain object, as a nest if each call needs its own."""
    kind, session = type(leaf), current_session()
    if session is None:
        return leaf
    if kind is str and len(parts := text.shown(leaf, session)) > 1:
        return Deferred("".join, ([p if type(p) is str else Deferred(format, p) for p in parts],))
    if kind is set or kind is frozenset:
        return Deferred(kind, (list(leaf),))
    if kind is slice:
        return Deferred(slice, (leaf.start, leaf.stop, leaf.step))
    if is_new and kind is _core.Tensor and (attributes := attributes_of(leaf)):
        return Deferred(with_attributes, (_core.as_operand(leaf), _all_opened(attributes, is_new)))
    is_own = is_new is not None and is_new(leaf)
    if is_own and issubclass(kind, dict | list):
        held = contents.entries_of(leaf), _fields_of(leaf)
        return Deferred(functools.partial(_container, kind), _all_opened(held, is_new))
    if is_own and callable(leaf) and any(map(_is_traced, Snapshot([(leaf, "")]))):
        raise _core.TracingError("the function returns a callable that holds a traced tensor.")
    if is_own and (
        issubclass(kind, np.ndarray | bytearray) or kind.__module__.startswith("pandas")
    ):
        return Deferred(functools.partial(copy.copy, copy.copy(leaf)), ())
    if is_own and issubclass(kind, Iterator) and not is_library_type(kind):
        raise _core.TracingError("the function returns an iterator, which all calls would share.")
    is_record = not (
        is_library_type(kind) or callable(leaf) or issubclass(kind, types.ModuleType | enum.Enum)
    )
    attributes = _fields_of(leaf) if is_record else {}
    if attributes and (is_own or any(map(_is_traced, flatten_fully(attributes)[0]))):
        template = _with_fields(leaf, dict.fromkeys(attributes))
        return Deferred(
            functools.partial(_with_fields, template), (_all_opened(attributes, is_new),)
        )
    return leaf


def _all_opened(nest: Any, is_new: Callable[[Any], bool] | None) -> Any:
    leaves, structure = flatten_fully(nest)
    return structure.unflatten(_opened(leaf, is_new) for leaf in leaves)


def _is_deferred(node: Any) -> bool:
    return type(node) is Deferred


def _made(node: Any) -> Any:
    def make(leaf: Any) -> Any:
        return leaf.make(*_made(leaf.values)) if _is_deferred(leaf) else leaf

    return optree.tree_map(make, node, is_leaf=_is_deferred, namespace="plait")


@dataclass(slots=True)
class Outputs:
    """Symbolic numbers and sizes travel as tensors, and come back as plain numbers."""

    _template: Template
    _numbers: list[int]
    is_one_tensor: bool
    _has_deferred: bool

    @classmethod
    def split(
        cls, nest: Any, read_variables: bool = False, is_new: Callable[[Any], bool] | None = None
    ) -> tuple[list[Any], "Outputs"]:
        """For a function's results, `is_new` tells the objects that its call made."""
        nest = _all_opened(nest, is_new)
        leaves, structure = flatten_fully(nest)
        holes = [
            i
            for i, leaf in enumerate(leaves)
            if type(leaf) in _SYMBOLIC or (read_variables and is_variable(leaf))
        ]
        values = [leaves[hole] for hole in holes]
        numbers = [i for i, value in enumerate(values) if type(value) in (_core.Dim, Number)]
        tensors = [value.exact() if type(value) is Number else value for value in values]
        has_deferred = any(
            map(_is_deferred, optree.tree_leaves(nest, _is_deferred, namespace="plait"))
        )
        template = Template(structure, leaves, holes)
        return tensors, cls(template, numbers, type(nest) is _core.Tensor, has_deferred)

    def with_slots(self, slot: Callable[[int], Any]) -> Any:
        """The nest, with `slot(i)` in the place of each tensor or number."""
        return self._template.fill([slot(i) for i in range(self._template.hole_count)])

    def join(self, tensors: list[Any]) -> Any:
        if self.is_one_tensor:
            return tensors[0]
        for i in self._numbers:
            tensors[i] = tensors[i].item()
        nest = self._template.fill(tensors)
        return _made(nest) if self._has_deferred else nest
