"""What all of TensorFlow's ops have in common."""

import functools
from collections.abc import Callable
from typing import Any

import keras

from plait import _core
from plait.tf import errors
from plait.tf._dtypes import DType
from plait.tf._shapes import TensorShape
from plait.tf._sizes import SizeOf, Sizes

Op = Callable[..., Any]

_OPS: dict[str, Op] = {}
# A `.keras` file names an op by its module. These modules' ops were released in another one.
_SAVED_UNDER = {
    **dict.fromkeys(("clipping", "indexing", "sorting"), "arrays"),
    **dict.fromkeys(("elementwise", "reductions", "segments"), "math"),
}
# Among an op's arguments, it stands for a Keras tensor. With an axis after it, for that size.
_INPUT = "<input>"
# These give their very argument if it needs no change. A tape tells any other op's result from it.
_CONVERSIONS = frozenset({"cast", "convert_to_tensor"})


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

        def fill(x: Any) -> Any:
            if not isinstance(x, str) or not x.startswith(_INPUT):
                return x
            axis = x.removeprefix(_INPUT)
            return next(supply).shape[int(axis)] if axis else next(supply)

        args, kwargs = keras.tree.map_structure(fill, self.arguments)
        return _OPS[self.symbol](*args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        arguments = keras.saving.serialize_keras_object(self.arguments)
        return {**super().get_config(), "symbol": self.symbol, "arguments": arguments}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "TFOp":
        arguments = keras.saving.deserialize_keras_object(config["arguments"])
        return cls(**{**config, "arguments": arguments})


def _split_arguments(args: Any, kwargs: Any) -> tuple[Any, list[Any]]:
    """A TFOp's `arguments`, and its inputs."""
    inputs = []

    def to_argument(x: Any) -> Any:
        if isinstance(x, Sizes) or type(x) is TensorShape:
            return list(map(to_argument, x))
        if isinstance(x, SizeOf):
            inputs.append(x.tensor)
            return f"{_INPUT}{x.axis}"
        if keras.backend.is_keras_tensor(x):
            inputs.append(x)
            return _INPUT
        return x.name if isinstance(x, DType) else x

    return keras.tree.map_structure(to_argument, [list(args), kwargs]), inputs


def op(function: Op) -> Op:
    """It takes a `name` and ignores it, gives no weakly typed tensor, and takes Keras's tensors."""
    module = function.__module__.rpartition(".")[2].lstrip("_")
    symbol = f"{_SAVED_UNDER.get(module, module)}.{function.__name__}"

    @functools.wraps(function)
    def call(*args: Any, name: str | None = None, **kwargs: Any) -> Any:
        try:
            result = function(*args, **kwargs)
        except (TypeError, ValueError, IndexError) as error:
            # Looking for them only now keeps an ordinary call cheap.
            arguments, inputs = _split_arguments(args, kwargs)
            if not inputs and (kind := errors._SUBCLASSES.get(type(error))):
                raise kind(*error.args).with_traceback(error.__traceback__) from None
            if not inputs:
                raise
        else:
            if type(result) is not _core.Tensor:
                return result
            if result._is_weak:
                return _core.asarray(result)
            if function.__name__ in _CONVERSIONS:
                return result
            return _core.distinct_from(result, (*args, *kwargs.values()))
        return TFOp(symbol, arguments)(inputs)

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
