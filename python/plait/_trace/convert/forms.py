"""How values that differ between the paths of a branch or a loop become tensors, and come back.

A *pattern* is what the paths have in common: a `Form`, a `Nest` of patterns, or the value itself.
"""

import collections
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plait import _core
from plait._nest import attributes_of, open_one_level, with_attributes
from plait._trace import numbers
from plait._trace.numbers import Number
from plait._trace.session import CannotStageError, current_session
from plait._trace.state import objects
from plait._trace.state.objects import MISSING
from plait._variables import is_variable

Pattern = Any


def is_data(value: object) -> bool:
    """A subclass of NumPy's arrays, such as a masked one, means more than its elements."""
    is_array = type(value) is np.ndarray
    scalars = np.number | np.bool_
    return is_array or numbers.is_number(value) or issubclass(type(value), _core.Tensor | scalars)


class Unmade:
    """Stands for a tensor whose shape only the other path tells."""

    def make(self, shape: tuple[Any, ...], dtype: Any) -> _core.Tensor:
        raise NotImplementedError


@dataclass(frozen=True)
class Form:
    """The type of a leaf that varies. `kind` is set if it stays a Python number."""

    dtype: np.dtype[Any]
    shape: tuple[Any, ...] = ()
    weak: bool = False
    kind: type | None = None
    # Whether the paths differ in kind.
    is_mixed: bool = False
    # Whether some path has a NumPy array.
    is_array: bool = False

    @staticmethod
    def of(value: Any) -> "Form":
        if type(value) is Form:
            return value
        if numbers.is_number(value):
            return Form.of_kind(numbers.kind_of(value))
        x = _core.as_operand(value)
        return Form(x.dtype, x.shape, x._is_weak and x.dtype == "float64")

    @staticmethod
    def of_kind(kind: type) -> "Form":
        return Form(np.dtype(numbers.EXACT_DTYPES[kind]), kind=kind)

    def __str__(self) -> str:
        return f"a Python {self.kind.__name__}" if self.kind else f"{self.dtype}{self.shape}"

    def join(self, other: "Form") -> "Form | None":
        if self.kind and other.kind:
            return Form.of_kind(numbers.widest([self.kind, other.kind]))
        if self.kind or (self.weak and not other.kind and not other.weak):
            return other.join(self)
        if other.kind:
            holds = "biuf".find(other.dtype.kind) <= "biuf".find(self.dtype.kind) % 4
            # Arithmetic on narrower integers would wrap where Python's does not.
            is_wide = self.dtype.itemsize >= 4 or self.dtype.kind not in "iu"
            return self if holds and is_wide and not self.shape else None
        yields = other.weak and self.dtype.kind not in "biu"
        same = (self.dtype == other.dtype or yields) and self.shape == other.shape
        return self if same else None

    def to_tensor(self, value: Any) -> _core.Tensor:
        """MISSING is given only where nothing will read the result."""
        if value is MISSING:
            return _core.zeros(self.shape, self.dtype)
        if issubclass(type(value), Unmade):
            made: _core.Tensor = value.make(self.shape, self.dtype)
            return made
        if self.kind:
            return numbers.exact_tensor(value, self.kind)
        return _core.broadcast_to(_core.as_data(value, self.dtype), self.shape)

    def from_tensor(self, x: _core.Tensor) -> Any:
        return Number.traced(x) if self.kind else _core.convert(x, self.dtype, self.weak)


@dataclass(frozen=True, eq=False)
class Nest:
    """One level of a container, or a tensor and its attributes, such as a Keras mask."""

    structure: Any
    children: list[Pattern]
    build: Callable[[list[Any]], Any]
    # The containers that it stands for, of those that other names may refer to.
    originals: tuple[Any, ...] = ()

    @staticmethod
    def of(value: Any) -> "Nest | None":
        if type(value) is Nest:
            return value
        if type(value) is _core.Tensor and (attributes := attributes_of(value)):
            names = sorted(attributes)
            parts = [_core.as_operand(value), *(attributes[name] for name in names)]
            return Nest(
                names, parts, lambda x: with_attributes(x[0], dict(zip(names, x[1:], strict=True)))
            )
        opened = None if type(value) is Form else open_one_level(value)
        return opened and Nest(opened[1], opened[0], opened[1].unflatten)


def _is_mutable(value: Any) -> bool:
    return not issubclass(type(value), tuple | Nest | _core.Tensor)


def same(a: Pattern, b: Pattern) -> bool:
    if type(a) is Nest and type(b) is Nest:
        return a.structure == b.structure and all(map(same, a.children, b.children))
    return bool(a == b) if type(a) is type(b) is Form else objects.is_same(a, b)


def _show(value: Any) -> str:
    if type(value) is Nest:
        is_tensor = type(value.structure) is list
        parts = list(map(_show, value.children))
        return (
            f"{parts[0]} with {', '.join(value.structure)}"
            if is_tensor
            else str(value.build(parts))
        )
    if nest := Nest.of(value):
        return _show(nest)
    if is_variable(value):
        return "a variable"
    return str(Form.of(value)) if type(value) is Form or is_data(value) else repr(value)


class Joiner:
    """Finds the pattern that the values of two paths both fit."""

    def __init__(
        self, is_old: Callable[[Any], bool], values: Iterable[Any], keeps_kinds: bool = False
    ) -> None:
        """`is_old` tells what was there before the block, and `values` are all that it left. With
        `keeps_kinds`, an int may not become a float."""
        self._is_old, self._keeps_kinds = is_old, keeps_kinds
        self._uses = collections.Counter[int]()
        self._has_strangers = False
        pending = list(values)
        while pending:
            value = pending.pop()
            self._uses[id(value)] += 1
            if self._uses[id(value)] > 1 or is_old(value):
                continue
            if nest := open_one_level(value):
                pending += nest[0]
            elif not (is_data(value) or objects.is_atom(value) or value is MISSING):
                self._has_strangers = True

    def _is_shared(self, value: Any) -> bool:
        """Whether another name may refer to it. A new object of any other class may."""
        return self._is_old(value) or self._uses[id(value)] > 1 or self._has_strangers

    def _originals(self, value: Any) -> tuple[Any, ...]:
        if type(value) is Nest:
            return value.originals
        return (value,) if _is_mutable(value) and self._is_shared(value) else ()

    def join(self, a: Pattern, b: Pattern, name: str) -> Pattern:
        if a is MISSING or b is MISSING:
            return self._loosened(b if a is MISSING else a)
        if type(a) is not Nest and same(a, b):
            return a
        for one, other in ((a, b), (b, a)):
            if issubclass(type(one), Unmade) and type(other) in (Form, _core.Tensor):
                return Form.of(other)
        first, second = Nest.of(a), Nest.of(b)
        if first and second and first.structure == second.structure:
            pairs = zip(first.children, second.children, strict=True)
            children = [self.join(x, y, name) for x, y in pairs]
            originals = self._originals(a) + self._originals(b)
            return Nest(first.structure, children, first.build, originals)
        if not (first or second) and (form := self._joined_form(a, b)):
            return form
        shown = _show(a), _show(b)
        if shown[0] == shown[1]:
            raise CannotStageError(f"{name} is a different object on each path: {shown[0]}")
        raise CannotStageError(f"{name} is {shown[0]} on one path and {shown[1]} on another")

    def _joined_form(self, a: Any, b: Any) -> Form | None:
        for x in (a, b):
            # Writes to an array, by either name, must show through the other.
            is_shared_array = (
                type(x) is np.ndarray
                and x.flags.writeable
                and (self._is_shared(x) or x.base is not None)
            )
            if not (type(x) is Form or is_data(x)) or is_shared_array:
                return None
        first, second = Form.of(a), Form.of(b)
        if self._keeps_kinds and first.kind and second.kind and first.kind is not second.kind:
            return None
        form = first.join(second)
        is_mixed = first.kind is not second.kind or first.is_mixed or second.is_mixed
        is_array = any(type(x) is np.ndarray or (type(x) is Form and x.is_array) for x in (a, b))
        return form and replace(form, is_mixed=is_mixed, is_array=is_array)

    def _loosened(self, value: Any) -> Pattern:
        """For a value that only one path has."""
        if self._is_old(value) or type(value) in (Form, Nest):
            return value
        if nest := Nest.of(value):
            children = list(map(self._loosened, nest.children))
            return Nest(nest.structure, children, nest.build, self._originals(value))
        is_computed = type(value) is _core.Tensor or (type(value) is Number and not value.is_known)
        return Form.of(value) if is_computed else value


def forms_in(pattern: Pattern) -> Iterator[Form]:
    if type(pattern) is Form:
        yield pattern
    elif type(pattern) is Nest:
        for child in pattern.children:
            yield from forms_in(child)


def tensors_of(pattern: Pattern, value: Any) -> Iterator[_core.Tensor]:
    """One for each form."""
    if type(pattern) is Form:
        yield pattern.to_tensor(value)
    elif type(pattern) is Nest:
        nest = Nest.of(value)
        parts = nest.children if nest else [MISSING] * len(pattern.children)
        for child, part in zip(pattern.children, parts, strict=True):
            yield from tensors_of(child, part)


def rebuild(pattern: Pattern, tensors: Iterator[_core.Tensor]) -> Any:
    """Takes a tensor for each form."""
    if type(pattern) not in (Form, Nest):
        return pattern
    if type(pattern) is Form:
        value = pattern.from_tensor(next(tensors))
    else:
        value = pattern.build([rebuild(child, tensors) for child in pattern.children])
    if session := current_session():
        originals, is_mixed = getattr(pattern, "originals", ()), getattr(pattern, "is_mixed", False)
        session.stand_ins.add(value, originals, session.blamed, is_mixed)
        if getattr(pattern, "is_array", False):
            session.arrays[id(value)] = value, session.blamed
    return value
