"""TensorFlow's dtype objects, over the NumPy dtypes that tensors report."""

from typing import Any

import ml_dtypes
import numpy as np

from plait import _core


class DType:
    """Equal to the dtype of a tensor and to its name, and taken wherever those are."""

    def __init__(self, name: str) -> None:
        self.name = name
        # NumPy, and so plait, reads one of these two from an object that is given as a dtype.
        self.dtype = self.__numpy_dtype__ = _core.as_dtype(name)
        self.as_numpy_dtype = self.dtype.type
        self.size = self.dtype.itemsize
        self.is_bool = name == "bool"
        self.is_floating = "float" in name
        self.is_integer = "int" in name
        self.is_unsigned = "uint" in name

    @property
    def min(self) -> Any:
        return self._limits().min

    @property
    def max(self) -> Any:
        return self._limits().max

    def _limits(self) -> Any:
        if not self.is_floating and not self.is_integer:
            raise TypeError(f"{self!r} has no least or greatest value.")
        return (ml_dtypes.finfo if self.is_floating else np.iinfo)(self.dtype)

    def __eq__(self, other: Any) -> bool:
        try:
            return self.dtype == _core.as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        return f"tf.{self.name}"


_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NAMES = ("bool", "string", "bfloat16", "float16", "float32", "float64", *_INTEGERS)
BY_NAME = {name: DType(name) for name in _NAMES}
BY_NAME |= {"half": BY_NAME["float16"], "double": BY_NAME["float64"]}


def as_dtype(type_value: Any) -> DType:
    dtype = _core.as_dtype(type_value)
    return BY_NAME["string" if dtype.kind == "O" else dtype.name]
