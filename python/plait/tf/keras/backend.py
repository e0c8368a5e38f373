"""`tf.keras.backend`: Keras 3's, and the ops that it had before."""

from typing import Any

import keras
import numpy as np

import plait
from plait.tf import _arrays, _clipping, _indexing, _names, linalg, math, nn, random
from plait.tf._arrays import (
    cast,
    ones_like,
    reshape,
    shape,
    squeeze,
    stack,
    stop_gradient,
    tile,
    transpose,
    zeros_like,
)
from plait.tf._dtypes import as_dtype
from plait.tf._op import op
from plait.tf._variables import Variable
from plait.tf.math import (
    abs,
    cos,
    equal,
    exp,
    greater,
    greater_equal,
    less,
    less_equal,
    log,
    maximum,
    minimum,
    not_equal,
    pow,
    round,
    sigmoid,
    sign,
    sin,
    square,
    tanh,
)
from plait.tf.nn import softmax, softplus, softsign

binary_crossentropy = keras.ops.binary_crossentropy
categorical_crossentropy = keras.ops.categorical_crossentropy
sparse_categorical_crossentropy = keras.ops.sparse_categorical_crossentropy
cumsum, cumprod = math.cumsum, math.cumprod


def _float(dtype: Any = None) -> Any:
    return dtype or keras.backend.floatx()


def _counted(x: Any) -> Any:
    """Bools count as floats."""
    return cast(x, _float()) if dtype(x) == "bool" else x


def mean(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return math.reduce_mean(_counted(x), axis, keepdims)


def var(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return math.reduce_variance(_counted(x), axis, keepdims)


def std(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return math.reduce_std(_counted(x), axis, keepdims)


def sum(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return math.reduce_sum(x, axis, keepdims)


def prod(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return math.reduce_prod(x, axis, keepdims)


def max(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return math.reduce_max(x, axis, keepdims)


def min(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return math.reduce_min(x, axis, keepdims)


def any(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return math.reduce_any(x, axis, keepdims)


def all(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return math.reduce_all(x, axis, keepdims)


def argmax(x: Any, axis: int = -1) -> Any:
    return math.argmax(x, axis)


def argmin(x: Any, axis: int = -1) -> Any:
    return math.argmin(x, axis)


def sqrt(x: Any) -> Any:
    """That of a negative number is 0."""
    return math.sqrt(math.maximum(x, 0))


def clip(x: Any, min_value: Any, max_value: Any) -> Any:
    return _clipping.clip_by_value(x, min_value, max_value)


def relu(x: Any, alpha: float = 0.0, max_value: Any = None, threshold: float = 0.0) -> Any:
    return keras.activations.relu(x, alpha, max_value, threshold)


def l2_normalize(x: Any, axis: Any = None) -> Any:
    return linalg.l2_normalize(x, axis)


@op
def dot(x: Any, y: Any) -> Any:
    return plait.dot(x, y)


def concatenate(tensors: Any, axis: int = -1) -> Any:
    return _arrays.concat(tensors, axis)


def expand_dims(x: Any, axis: int = -1) -> Any:
    return _arrays.expand_dims(x, axis)


def flatten(x: Any) -> Any:
    return reshape(x, [-1])


@op
def batch_flatten(x: Any) -> Any:
    rows = plait.asarray(x)
    return rows.reshape((rows.shape[0], -1))


def permute_dimensions(x: Any, pattern: Any) -> Any:
    return transpose(x, pattern)


def gather(reference: Any, indices: Any) -> Any:
    return _indexing.gather(reference, indices)


def one_hot(indices: Any, num_classes: int) -> Any:
    return _arrays.one_hot(indices, num_classes)


def dropout(x: Any, level: float, noise_shape: Any = None, seed: int | None = None) -> Any:
    return nn.dropout(x, level, noise_shape, seed)


def random_normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: int | None = None
) -> Any:
    return random.normal(shape, mean, stddev, _float(dtype), seed)


def random_uniform(
    shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: int | None = None
) -> Any:
    return random.uniform(shape, minval, maxval, _float(dtype), seed)


def constant(value: Any, dtype: Any = None, shape: Any = None, name: str | None = None) -> Any:
    return _arrays.constant(value, _float(dtype), shape)


def variable(value: Any, dtype: Any = None, name: str | None = None) -> Variable:
    return Variable(value, name=name, dtype=_float(dtype))


def cast_to_floatx(x: Any) -> Any:
    is_tensor = _arrays.is_tensor(x) or keras.backend.is_keras_tensor(x)
    return cast(x, _float()) if is_tensor else np.asarray(x, _float())


def _described(x: Any) -> Any:
    return x if keras.backend.is_keras_tensor(x) else plait.asarray(x)


def dtype(x: Any) -> str:
    return as_dtype(_described(x).dtype).name


def ndim(x: Any) -> int:
    return len(_described(x).shape)


def int_shape(x: Any) -> tuple[int | None, ...]:
    return tuple(_described(x).shape)


def get_value(x: Any) -> Any:
    return np.asarray(x)[()]


eval = get_value


def set_value(x: Any, value: Any) -> None:
    x.assign(value)


__all__ = [
    "abs",
    "all",
    "any",
    "argmax",
    "argmin",
    "batch_flatten",
    "binary_crossentropy",
    "cast",
    "cast_to_floatx",
    "categorical_crossentropy",
    "clip",
    "concatenate",
    "constant",
    "cos",
    "cumprod",
    "cumsum",
    "dot",
    "dropout",
    "dtype",
    "equal",
    "eval",
    "exp",
    "expand_dims",
    "flatten",
    "gather",
    "get_value",
    "greater",
    "greater_equal",
    "int_shape",
    "l2_normalize",
    "less",
    "less_equal",
    "log",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "ndim",
    "not_equal",
    "one_hot",
    "ones_like",
    "permute_dimensions",
    "pow",
    "prod",
    "random_normal",
    "random_uniform",
    "relu",
    "reshape",
    "round",
    "set_value",
    "shape",
    "sigmoid",
    "sign",
    "sin",
    "softmax",
    "softplus",
    "softsign",
    "sparse_categorical_crossentropy",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "stop_gradient",
    "sum",
    "tanh",
    "tile",
    "transpose",
    "var",
    "variable",
    "zeros_like",
]
__getattr__ = _names.fallback(globals(), keras.backend)
