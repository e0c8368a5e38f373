"""TensorFlow's attributes of tensors and variables.

The extension looks past this module's frames when it asks whether its caller imports `plait.tf`.
"""

import sys
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
from keras.src.backend.common import KerasVariable

import plait
from plait import _core
from plait.tf import _dtypes, _values, errors
from plait.tf._shapes import TensorShape


def _dtype(self: Any) -> Any:
    name = KerasVariable.dtype.fget(self)
    return _dtypes.BY_NAME.get(name, name) if _core.caller_imports_tf() else name


def _shape(self: Any) -> Any:
    return TensorShape(self._shape) if _core.caller_imports_tf() else self._shape


def _numpy(self: Any) -> Any:
    return self.value.numpy()


dtype = property(_dtype)


def operator_of_value(method: str) -> Callable[[Any, Any], Any]:
    """Keras's own operators would round a float64 operand to float32."""

    def operate(self: Any, other: Any) -> Any:
        # A symbolic tensor's own operator keeps the variable, where this would keep its value.
        is_symbolic = isinstance(other, keras.KerasTensor)
        return NotImplemented if is_symbolic else getattr(self.value, method)(other)

    return operate


def get_shape(self: Any) -> TensorShape:
    return TensorShape(self.shape)


def set_shape(self: Any, shape: Any) -> None:
    """Only checks it, since a tensor always has its whole shape."""
    if isinstance(shape, tuple | list):
        # Another tensor's symbolic size is one that TensorFlow has as None.
        shape = [None if isinstance(size, _core.Dim) else size for size in shape]
    TensorShape(self.shape).assert_is_compatible_with(shape)


@dataclass(frozen=True, eq=False)
class Reference:
    """Stands for one tensor or variable in a set or as a key."""

    _target: Any

    def deref(self) -> Any:
        return self._target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reference) and other._target is self._target

    def __hash__(self) -> int:
        return id(self._target)


def ref(self: Any) -> Reference:
    return Reference(self)


class _Local(threading.local):
    # The newest slice of a variable and that variable, both weakly, and the index.
    last: tuple[Any, Any, Any] | None = None


_local = _Local()


def slice_of_variable(self: Any, index: Any) -> Any:
    part = self.value[index]
    _local.last = weakref.ref(part), weakref.ref(self), index
    return part


def _assign_to_slice(part: plait.Tensor) -> Any:
    """`variable[index].assign`. An attribute on `part` would pass for an argument of functions."""
    if _local.last is None or _local.last[0]() is not part:
        raise AttributeError("A tensor cannot be assigned. Write variable[index].assign(value).")
    _, owner, index = _local.last
    variable = owner()

    def assign(value: Any, name: str | None = None) -> Any:
        whole = variable.value
        places = plait.arange(whole.size).reshape(whole.shape)[index]
        updates = plait.broadcast_to(_dtypes.exactly("assign", value, whole.dtype), places.shape)
        flat = plait.scatter_update(
            plait.ravel(whole), places.reshape((-1, 1)), plait.ravel(updates)
        )
        return variable.assign(flat.reshape(whole.shape))

    return assign


def install(name: str) -> None:
    tf = sys.modules[name]
    dtypes = {each.dtype: each for each in _dtypes.BY_NAME.values()}
    _core.set_tf_dialect(tf, TensorShape, dtypes, _values.to_tf_value, errors._SUBCLASSES)
    variable = keras.Variable.__mro__[1]
    for kind in (_core.Operand, variable):
        for method in (get_shape, set_shape, ref):
            setattr(kind, method.__name__, method)
    variable.shape, variable.numpy = property(_shape), _numpy
    setattr(_core.Tensor, "assign", property(_assign_to_slice))  # noqa: B010
    # NumPy reads `dtype` from its caller's frame, and accepts only its own there.
    setattr(_core.Operand, "__numpy_dtype__", property(lambda x: _core.as_dtype(x.dtype)))  # noqa: B010
