"""Sorts a call's arguments into tensors, symbolic numbers, and what picks the trace."""

import contextlib
import datetime
import decimal
import enum
import functools
import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from plait import _core
from plait._nest import (
    admit_dataclass,
    attributes_of,
    flatten_around,
    flatten_call,
    flatten_fully,
    with_attributes,
)
from plait._trace.recipe import Plain, check_fits
from plait._trace.state import objects


class _Role(enum.Enum):
    TENSOR = enum.auto()
    NUMBER = enum.auto()
    VALUE = enum.auto()
    IDENTITY = enum.auto()
    NEST = enum.auto()


class _Identity:
    """A key that equals only the key of the same object, which it keeps alive."""

    __slots__ = ("_target",)

    def __init__(self, target: object) -> None:
        self._target = target

    def __hash__(self) -> int:
        return id(self._target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other._target is self._target


@functools.lru_cache(maxsize=256)
def _role_of(kind: type) -> _Role:
    if kind is int or kind is float:
        return _Role.NUMBER
    if issubclass(kind, _core.Variable) or hasattr(kind, "__plait_variable__"):
        return _Role.IDENTITY
    if issubclass(kind, str | bytes) or hasattr(kind, "__plait_size__"):
        return _Role.VALUE
    if hasattr(kind, "__array__") or hasattr(kind, "__plait_tensor__"):
        return _Role.TENSOR
    if admit_dataclass(kind):
        return _Role.NEST
    return _Role.IDENTITY if kind.__hash__ is None else _Role.VALUE


def _details(value: Any, depth: int = 3) -> Hashable:
    """What may tell apart two objects that `==` finds equal."""
    kind = type(value)
    if kind in objects.ATOMS or kind in (datetime.datetime, datetime.time, decimal.Decimal):
        return repr(value)
    if depth > 0 and kind in (tuple, list, dict):
        return tuple(_details(item, depth - 1) for item in objects.items_of(value))
    if depth > 0 and objects.is_user_class(kind) and objects.has_own_equality(kind):
        slots = [objects.read(value, name) for name in objects.slots_of(kind)]
        return _details([*slots, *(objects.attributes_of(value) or {}).values()], depth)
    return None


def _by_value(leaf: Any) -> tuple[Any, ...]:
    return type(leaf), leaf, None if type(leaf) in (str, bytes, bool) else _details(leaf)


@dataclass
class _Attributed:
    """A tensor and its attributes, such as a Keras mask, which are arguments too."""

    tensor: Any
    attributes: dict[str, Any]


admit_dataclass(_Attributed)


def _has_attributes(leaf: Any) -> bool:
    return type(leaf) is _core.Tensor and bool(vars(leaf)) and bool(attributes_of(leaf))


def _opened(leaf: Any) -> Any:
    return (
        _Attributed(_core.as_operand(leaf), attributes_of(leaf)) if _has_attributes(leaf) else leaf
    )


def _closed(node: Any) -> Any:
    is_opened = type(node) is _Attributed
    return with_attributes(_core.as_operand(node.tensor), node.attributes) if is_opened else node


class Arguments:
    __slots__ = ("_has_attributes", "_leaves", "_roles", "_structure", "numbers", "tensors")

    def __init__(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], *, bare: bool = False
    ) -> None:
        """With `bare`, tensors are taken without their attributes."""
        leaves, self._structure = flatten_call((args, kwargs))
        roles = list(map(_role_of, map(type, leaves)))
        if _Role.NEST in roles:
            leaves, self._structure = flatten_fully((args, kwargs))
            roles = list(map(_role_of, map(type, leaves)))
        self._has_attributes = not bare and any(map(_has_attributes, leaves))
        if self._has_attributes:
            leaves, self._structure = flatten_fully(self._structure.unflatten(map(_opened, leaves)))
            roles = list(map(_role_of, map(type, leaves)))
        self._leaves, self._roles = leaves, roles
        self.tensors: list[Any] = self._with_role(_Role.TENSOR)
        self.numbers: list[Plain] = self._with_role(_Role.NUMBER)

    def _with_role(self, wanted: _Role) -> list[Any]:
        return [x for x, role in zip(self._leaves, self._roles, strict=True) if role is wanted]

    def key(self) -> tuple[Hashable, ...]:
        """The structure, then an entry for each leaf."""
        key: list[Any] = [self._structure]
        for leaf, role in zip(self._leaves, self._roles, strict=True):
            if role is _Role.TENSOR:
                key.append(None)
            elif role is _Role.NUMBER:
                check_fits(leaf, "function: an integer argument")
                key.append(type(leaf))
            else:
                key.append(_Identity(leaf) if role is _Role.IDENTITY else _by_value(leaf))
        return tuple(key)

    def rebuild(self, tensors: list[Any], numbers: list[Any]) -> Any:
        """`(args, kwargs)`, with these in place of the call's own."""
        sources = {_Role.TENSOR: iter(tensors), _Role.NUMBER: iter(numbers)}
        pairs = zip(self._leaves, self._roles, strict=True)
        nest = self._structure.unflatten(
            [next(sources[r]) if r in sources else x for x, r in pairs]
        )
        if not self._has_attributes:
            return nest
        nodes, structure = flatten_around(_Attributed, nest)
        return structure.unflatten(map(_closed, nodes))

    def others(self, fn: Callable[..., Any]) -> list[tuple[Any, str]]:
        """The leaves that the function is given as they are, with their names."""
        named = zip(self._leaves, self.names(fn), self._roles, strict=True)
        return [(x, name) for x, name, role in named if role in (_Role.VALUE, _Role.IDENTITY)]

    def names(self, fn: Callable[..., Any]) -> list[str]:
        """For each leaf, how the function would write it: `n`, or `config['rate']`."""
        parameters: list[str] = []
        with contextlib.suppress(TypeError, ValueError):
            signature = inspect.signature(fn).parameters.values()
            parameters = [p.name for p in signature if p.kind <= p.POSITIONAL_OR_KEYWORD]
        names = []
        for group, first, *rest in self._structure.paths():
            is_named = group == 0 and first < len(parameters)
            root = first if group == 1 else parameters[first] if is_named else f"args[{first}]"
            names.append(root + "".join(f"[{step!r}]" for step in rest))
        return names

    def number_names(self, fn: Callable[..., Any]) -> list[str]:
        pairs = zip(self.names(fn), self._roles, strict=True)
        return [name for name, role in pairs if role is _Role.NUMBER]

    def describe_change(self, fn: Callable[..., Any], old: tuple[Hashable, ...]) -> str:
        """How these differ from the arguments whose key is `old`."""
        new = self.key()
        if old[0] == new[0]:
            for name, was, now in zip(self.names(fn), old[1:], new[1:], strict=True):
                if was != now:
                    return f"{name} changed from {_describe(was)} to {_describe(now)}"
        return "its arguments are nested differently"


def _describe(entry: Any) -> str:
    if entry is None or isinstance(entry, type):
        return "a tensor" if entry is None else f"a Python {entry.__name__}"
    target = entry._target if isinstance(entry, _Identity) else entry[1]
    if isinstance(target, str | bytes | bool | enum.Enum):
        return repr(target)[:60]
    return f"the {type(target).__name__} at {id(target):#x}"
