"""TensorFlow's dtype objects, over the NumPy dtypes that tensors report."""

import sys
from typing import Any

import ml_dtypes
import numpy as np

from plait import _core
from plait._dtypes import is_float, name_of
from plait.tf import errors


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
        self.is_complex = self.is_quantized = False
        self.is_numeric = self.is_floating or self.is_integer
        self.base_dtype = self.real_dtype = self

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """A tensor's dtype is NumPy's in other files, and must pass for that here too."""
        is_script = sys._getframe(1).f_globals.get("tf") is sys.modules["plait.tf"]
        return type(self.dtype) if is_script else DType

    def __getattr__(self, name: str) -> Any:
        """Those of NumPy's dtype, and of the name that a Keras variable has for one."""
        if name.startswith("_") or name == "dtype":
            raise AttributeError(f"'DType' object has no attribute {name!r}")
        return getattr(self.dtype if hasattr(self.dtype, name) else self.name, name)

    def __contains__(self, text: str) -> bool:
        return text in self.name

    def __reduce__(self) -> Any:
        return as_dtype, (self.name,)

    def is_compatible_with(self, other: Any) -> bool:
        return bool(self == other)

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
        if type(other) is DType:
            return self.name == other.name
        try:
            return self.dtype == _core.as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"tf.{self.name}"


_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NAMES = ("bool", "string", "bfloat16", "float16", "float32", "float64", *_INTEGERS)
BY_NAME = {name: DType(name) for name in _NAMES}
BY_NAME |= {"half": BY_NAME["float16"], "double": BY_NAME["float64"]}


def as_dtype(type_value: Any) -> DType:
    return BY_NAME[name_of(_core.as_dtype(type_value))]


def exactly(op: str, value: Any, dtype: Any) -> _core.Tensor:
    """`value` as `dtype`. Unlike a cast, it refuses to drop a fraction."""
    if dtype is None or _core.as_dtype(dtype).kind not in "iub":
        return _core.asarray(value, dtype)
    given = _core.as_operand(value)
    if is_float(given.dtype) and given.size != 0:
        is_plain = not isinstance(value, _core.Operand) and given._is_concrete
        if not is_plain or (np.asarray(value, "float64") % 1 != 0).any():
            raise errors._SUBCLASSES[TypeError](
                f"{op}: cannot convert floats to {as_dtype(dtype)} without losing their fractions. "
                "Use tf.cast to drop them."
            )
    return _core.asarray(value, dtype)
