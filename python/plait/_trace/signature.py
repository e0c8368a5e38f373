"""What a traced function's arguments must be."""

import inspect
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex

import numpy as np

from plait import _core
from plait._nest import flatten, flatten_around
from plait._typing import DTypeLike

# NumPy's kinds of dtype that each kind converts to. bfloat16 is of the kind "V".
_WIDER_KINDS = {"b": "iufV", "i": "iufV", "u": "iufV", "f": "fV"}


@dataclass(frozen=True, init=False)
class TensorSpec:
    """A shape and a dtype. A size of None may be anything."""

    shape: tuple[int | None, ...]
    dtype: np.dtype[Any]

    def __init__(self, shape: Iterable[SupportsIndex | None], dtype: DTypeLike = "float32") -> None:
        try:
            sizes = tuple(None if size is None else operator.index(size) for size in shape)
        except TypeError:
            raise TypeError(f"TensorSpec: {shape!r} is not a sequence of sizes.") from None
        if any(size is not None and size < 0 for size in sizes):
            raise ValueError(f"TensorSpec: {sizes} has a negative size. Use None for a free one.")
        object.__setattr__(self, "shape", sizes)
        object.__setattr__(self, "dtype", _core.as_dtype(dtype))


class Signature:
    """A nest of TensorSpecs for each of a function's first parameters."""

    def __init__(self, name: str, specs: Sequence[Any]) -> None:
        if not isinstance(specs, list | tuple):
            raise TypeError(f"{name}: input_signature must be a list, with an entry per argument.")
        self._name = name
        self.nested = specs
        self._count = len(specs)
        # In the order that a call's tensors have: a dict's own, not that of its sorted keys.
        self.specs, self._structure = flatten_around(TensorSpec, tuple(specs))
        for spec in self.specs:
            if not isinstance(spec, TensorSpec):
                raise TypeError(f"{name}: input_signature must hold TensorSpecs, not {spec!r}.")

    def apply(
        self, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments, with a tensor or an array by position wherever there is a spec."""
        if len(args) < self._count:
            bound = inspect.signature(fn).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        head: Any = args[: self._count]
        try:
            values = self._structure.flatten_up_to(head)
        except ValueError:
            raise TypeError(
                f"{self._name}: the arguments are nested as {flatten(head)[1]}, "
                f"but its input_signature as {self._structure}."
            ) from None
        arrays: Any = self._structure.unflatten(map(self._convert, values, self.specs))
        return (*arrays, *args[self._count :]), kwargs

    def _convert(self, value: Any, spec: Any) -> Any:
        return as_array(value, spec)


def _are_other_integers(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    return given != wanted and given.kind in "iu" and wanted.kind in "iu"


def as_array(value: Any, spec: TensorSpec) -> Any:
    if isinstance(value, np.ndarray | _core.Tensor):
        return value
    tensor = _core.as_data(value)
    if not isinstance(value, int | _core.Dim) and _are_other_integers(tensor.dtype, spec.dtype):
        # A cast would wrap those of NumPy's integers that do not fit.
        return _core.convert_exactly(tensor, spec.dtype)
    # Python's numbers convert from their exact values, so no digit is lost and none overflows.
    # Any other conversion is left to the check, which refuses those that would lose a fraction.
    exact = spec.dtype.kind in _WIDER_KINDS.get(tensor.dtype.kind, "")
    return _core.as_data(value, spec.dtype) if exact else tensor
