"""`tf.Variable` and `tf.Module`."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
from keras.src.backend.common import KerasVariable

import plait

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
_OPERATORS = (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), "lt", "le", "gt", "ge")


class Variable(keras.Variable):  # type: ignore[misc]
    """A Keras variable, so layers track it and optimizers update it, with TensorFlow's dtypes."""

    def __init__(
        self,
        initial_value: Any,
        trainable: bool | None = None,
        *,
        name: str | None = None,
        dtype: Any = None,
        constraint: Callable[[Any], Any] | None = None,
        shape: Any = None,
    ) -> None:
        value = plait.asarray(initial_value() if callable(initial_value) else initial_value, dtype)
        if shape is not None and tuple(shape) != value.shape:
            raise ValueError(f"Variable: its shape is fixed as {value.shape}, and not {shape}.")
        self._storage = None
        # Not through the backend's class, which would hide from a trace that it is made there.
        KerasVariable.__init__(
            self,
            value,
            trainable=trainable is None or trainable,
            name=name and name.replace("/", "_"),
        )
        self.constraint = constraint

    def read_value(self) -> plait.Tensor:
        return plait.asarray(self)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __index__(self) -> int:
        return int(self.value.__index__())


def _as_tensor_does(method: str) -> Callable[[Any, Any], Any]:
    """Keras's own operators would round a float64 operand to float32."""
    return lambda self, other: getattr(self.value, method)(other)


for _name in (*_OPERATORS, "eq", "ne"):
    setattr(Variable, f"__{_name}__", _as_tensor_does(f"__{_name}__"))


def _variables_in(value: Any, seen: set[int]) -> Iterator[Any]:
    if id(value) in seen:
        return
    seen.add(id(value))
    parts: Any = ()
    if isinstance(value, keras.Variable | plait.Variable):
        yield value
    elif isinstance(value, keras.Layer):
        parts = value.weights
    elif isinstance(value, Module):
        # A module's own variables come before those of its parts.
        named = (part for _, part in sorted(vars(value).items()))
        parts = sorted(named, key=lambda part: isinstance(part, Module | keras.Layer))
    elif isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
    for part in parts:
        yield from _variables_in(part, seen)


class Module:
    """Finds the variables in its attributes: in lists, dicts, layers and other modules too."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name or type(self).__name__.lower()

    @property
    def variables(self) -> tuple[Any, ...]:
        return tuple(_variables_in(self, set()))

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)
