"""How values that differ between the paths of a branch or a loop become tensors, and come back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import optree

from plait import _core
from plait._nest import flatten_fully
from plait._trace import numbers as _numbers
from plait._trace.numbers import Number


class CannotStageError(TypeError):
    """A statement cannot become a node of the graph."""


class _Undefined:
    def __repr__(self) -> str:
        return "no value"


# The value of a name that is not bound, or that nothing will read.
UNDEFINED: Any = _Undefined()


def is_numeric(value: object, variables: bool = True) -> bool:
    kind = type(value)
    if issubclass(kind, _core.Variable) or hasattr(kind, "__plait_variable__"):
        return variables
    return _numbers.is_number(value) or issubclass(
        kind, _core.Tensor | np.ndarray | np.number | np.bool_
    )


@dataclass(frozen=True)
class Form:
    """The type of a leaf that varies. `kind` is set if it stays a Python number."""

    dtype: np.dtype[Any]
    shape: tuple[Any, ...] = ()
    weak: bool = False
    kind: type | None = None

    @staticmethod
    def of(value: Any) -> "Form":
        if type(value) is Form:
            return value
        if _numbers.is_number(value):
            return Form.of_kind(_numbers.kind_of(value))
        x = _core.as_operand(value)
        return Form(x.dtype, x.shape, x._is_weak and x.dtype == "float64")

    @staticmethod
    def of_kind(kind: type) -> "Form":
        return Form(np.dtype(_numbers.EXACT_DTYPES[kind]), kind=kind)

    def __str__(self) -> str:
        return f"a Python {self.kind.__name__}" if self.kind else f"{self.dtype}{self.shape}"

    def join(self, other: "Form", may_broadcast: bool) -> "Form | None":
        if self.kind and other.kind:
            return Form.of_kind(_numbers.widest([self.kind, other.kind]))
        if self.kind or (self.weak and not other.kind and not other.weak):
            return other.join(self, may_broadcast)
        if other.kind:
            holds = "biuf".find(other.dtype.kind) <= "biuf".find(self.dtype.kind) % 4
            return self if holds and (may_broadcast or not self.shape) else None
        yields = other.weak and self.dtype.kind not in "biu"
        same = (self.dtype == other.dtype or yields) and self.shape == other.shape
        return self if same else None

    def to_tensor(self, value: Any) -> _core.Tensor:
        if self.kind and value is not UNDEFINED:
            return _numbers.exact_tensor(value, self.kind)
        if value is UNDEFINED:
            return _core.zeros(self.shape, self.dtype)
        return _core.broadcast_to(_core.as_data(value, self.dtype), self.shape)

    def from_tensor(self, x: _core.Tensor) -> Any:
        return Number.traced(x) if self.kind else _core.convert(x, self.dtype, self.weak)


def _same(a: Any, b: Any) -> bool:
    if type(a) is not type(b) or type(a) not in (int, float, str, bytes, Form):
        return a is b
    return bool(a == b) and (type(a) is not float or a.hex() == b.hex())


@dataclass(frozen=True, eq=False)
class Pattern:
    """A nest whose leaves are fixed values, or the forms of those that vary."""

    structure: optree.PyTreeSpec
    leaves: list[Any]

    @staticmethod
    def of(value: Any) -> "Pattern":
        leaves, structure = flatten_fully(value, ordered=False)
        return Pattern(structure, leaves)

    @property
    def is_undefined(self) -> bool:
        return self.structure.is_leaf() and self.leaves[0] is UNDEFINED

    @property
    def forms(self) -> list[Form]:
        return [leaf for leaf in self.leaves if type(leaf) is Form]

    @property
    def is_data(self) -> bool:
        return all(is_numeric(leaf, variables=False) for leaf in self.leaves)

    def same_as(self, other: "Pattern") -> bool:
        return self.structure == other.structure and all(map(_same, self.leaves, other.leaves))

    def join(self, other: "Pattern", name: str, may_broadcast: bool) -> "Pattern":
        """The pattern that both fit."""
        if self.is_undefined or other.is_undefined:
            given = other if self.is_undefined else self
            varies = (Number, _core.Tensor)
            return Pattern(
                given.structure, [Form.of(x) if type(x) in varies else x for x in given.leaves]
            )
        if self.structure != other.structure:
            raise CannotStageError(f"{name} is {self} on one path and {other} on another")
        leaves = []
        for a, b in zip(self.leaves, other.leaves, strict=True):
            if _same(a, b):
                leaves.append(a)
                continue
            if all(type(x) is Form or is_numeric(x) for x in (a, b)):
                a, b = Form.of(a), Form.of(b)
                if joined := a.join(b, may_broadcast):
                    leaves.append(joined)
                    continue
            raise CannotStageError(f"{name} is {_show(a)} on one path and {_show(b)} on another")
        return Pattern(self.structure, leaves)

    def mixes_kinds(self, other: "Pattern") -> bool:
        """Whether joining them would change the type of a Python number."""
        pairs = zip(self.leaves, other.leaves, strict=False)
        numbers = [pair for pair in pairs if all(map(_numbers.is_number, pair))]
        return any(_numbers.kind_of(a) is not _numbers.kind_of(b) for a, b in numbers)

    def __str__(self) -> str:
        shown: Any = map(_show, self.leaves)
        return str(self.structure.unflatten(shown))

    def tensors_from(self, given: "Pattern") -> list[_core.Tensor]:
        values = [UNDEFINED] * len(self.leaves) if given.is_undefined else given.leaves
        pairs = zip(self.leaves, values, strict=True)
        return [form.to_tensor(value) for form, value in pairs if type(form) is Form]

    def rebuild(self, tensors: Any) -> Any:
        """Takes what it needs from the iterator `tensors`."""
        leaves = [x.from_tensor(next(tensors)) if type(x) is Form else x for x in self.leaves]
        return self.structure.unflatten(leaves)


def _show(leaf: Any) -> str:
    return str(Form.of(leaf)) if type(leaf) is Form or is_numeric(leaf) else repr(leaf)
