"""What all of TensorFlow's ops have in common."""

import functools
from collections.abc import Callable
from typing import Any

import keras

from plait import _core
from plait.tf._dtypes import DType

Op = Callable[..., Any]

_OPS: dict[str, Op] = {}
# Stands for a Keras tensor among an op's arguments.
_INPUT = "<input>"


@keras.saving.register_keras_serializable("plait")
class TFOp(keras.layers.Layer):  # type: ignore[misc]
    """An op in a functional model. A saved one names the op, so loading it runs no other code."""

    def __init__(self, symbol: str, arguments: Any, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        if symbol not in _OPS:
            raise ValueError(f"plait.tf has no op called {symbol!r}.")
        self._convert_input_args = False
        self.symbol, self.arguments = symbol, arguments
        self.built = True

    def call(self, inputs: list[Any]) -> Any:
        supply = iter(inputs)
        args, kwargs = keras.tree.map_structure(
            lambda x: next(supply) if isinstance(x, str) and x == _INPUT else x, self.arguments
        )
        return _OPS[self.symbol](*args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        arguments = keras.saving.serialize_keras_object(self.arguments)
        return {**super().get_config(), "symbol": self.symbol, "arguments": arguments}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "TFOp":
        arguments = keras.saving.deserialize_keras_object(config["arguments"])
        return cls(**{**config, "arguments": arguments})


def _as_layer(symbol: str, args: Any, kwargs: Any) -> Any:
    inputs = []

    def to_argument(x: Any) -> Any:
        if keras.backend.is_keras_tensor(x):
            inputs.append(x)
            return _INPUT
        return x.name if isinstance(x, DType) else x

    return TFOp(symbol, keras.tree.map_structure(to_argument, [list(args), kwargs]))(inputs)


def op(function: Op) -> Op:
    """It takes a `name` and ignores it, gives no weakly typed tensor, and takes Keras's tensors."""
    symbol = f"{function.__module__.rpartition('.')[2].lstrip('_')}.{function.__name__}"

    @functools.wraps(function)
    def call(*args: Any, name: str | None = None, **kwargs: Any) -> Any:
        try:
            result = function(*args, **kwargs)
        except (TypeError, ValueError):
            # Looking for them only now keeps an ordinary call cheap.
            if not any(map(keras.backend.is_keras_tensor, keras.tree.flatten((args, kwargs)))):
                raise
        else:
            is_weak = type(result) is _core.Tensor and result._is_weak
            return _core.asarray(result) if is_weak else result
        return _as_layer(symbol, args, kwargs)

    _OPS[symbol] = call
    # So that a model with `activation=tf.nn.relu` can be loaded.
    keras.saving.register_keras_serializable("plait.tf", symbol)(call)
    return call


def _named(function: Op, module: str, name: str) -> Op:
    function.__module__, function.__name__, function.__qualname__ = module, name, name
    return op(function)


def unary(module: str, name: str, target: Op) -> Op:
    return _named(lambda x: target(x), module, name)


def binary(module: str, name: str, target: Op) -> Op:
    return _named(lambda x, y: target(x, y), module, name)


def reduction(module: str, name: str, target: Op) -> Op:
    """`target` is given a tensor, and NumPy's keywords."""

    def reduce(input_tensor: Any, axis: Any = None, keepdims: bool = False) -> Any:
        return target(_core.as_operand(input_tensor), axis=axis, keepdims=bool(keepdims))

    return _named(reduce, module, name)
