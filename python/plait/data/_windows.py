"""Datasets as parts of an element. C++ sees such a part as one tensor, whose rows it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import optree

from plait import _core
from plait._trace.signature import TensorSpec


@dataclass(frozen=True)
class DatasetSpec:
    """The type of a window."""

    _rows: Any

    @property
    def element_spec(self) -> TensorSpec:
        return TensorSpec(self._rows.shape[1:], self._rows.dtype)

    def __repr__(self) -> str:
        is_typed = isinstance(self._rows, TensorSpec)
        return f"DatasetSpec({self.element_spec if is_typed else self._rows!r})"


def register(slices_of: Callable[[_core.Tensor], Any]) -> None:
    def rebuilt(_: None, children: Any) -> Any:
        (rows,) = children
        return slices_of(rows) if isinstance(rows, _core.Tensor) else DatasetSpec(rows)

    add: Callable[..., Any] = optree.register_pytree_node
    add(DatasetSpec, lambda spec: ([spec._rows], None), rebuilt, namespace="plait")
