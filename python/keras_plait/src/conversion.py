"""Between Python's values and plait's tensors, by Keras's rules for dtypes."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src.backend.common import standardize_dtype
from keras.src.backend.common.dtypes import BIT64_TO_BIT32_DTYPE
from keras.src.backend.config import floatx

import plait
from keras_plait.src import logits
from keras_plait.src.unsupported import refuse
from plait import _core
from plait._internal import Number

_INT64 = np.dtype("int64")
_NUMBERS = frozenset({bool, int, float, plait.Dim, Number})


def default_dtype(dtype: np.dtype[Any]) -> str:
    """Outside data has no say in precision: float64 is merely what NumPy gives by default."""
    name: str = standardize_dtype(dtype)
    return str(floatx() if name == "float64" else BIT64_TO_BIT32_DTYPE.get(name, name))


def _narrowed(x: np.ndarray | np.generic) -> plait.Tensor:
    """Integers keep 64 bits if they need them: an id that lost some would be another id."""
    dtype = default_dtype(x.dtype)
    if x.dtype.kind in "iu" and x.dtype != dtype and x.size:
        limits = np.iinfo(dtype)
        if x.min() < limits.min or x.max() > limits.max:
            return plait.asarray(x)
    return plait.asarray(x, dtype)


def cast(x: Any, dtype: Any) -> plait.Tensor:
    """An integer that does not fit wraps, as in NumPy."""
    if dtype is None:
        return convert_to_tensor(x)
    result = plait.asarray(x, standardize_dtype(dtype))
    if result is not x and hasattr(x, "_logits_axis"):
        logits.keep_if_widened(x, result)
    return result


def _has_other_integers(x: Any, dtype: str) -> bool:
    if not isinstance(x, (plait.Tensor, np.ndarray, np.generic)):
        return False
    return x.dtype.kind in "iu" and "int" in dtype and x.dtype != dtype


def convert_to_tensor(
    x: Any, dtype: Any = None, sparse: bool | None = None, ragged: bool | None = None
) -> plait.Tensor:
    if sparse or ragged:
        refuse("sparse or ragged tensors")
    if dtype is not None:
        name = standardize_dtype(dtype)
        # Keras fits data to a keras.Input or a variable with this, where an id must not wrap.
        if _has_other_integers(x, name):
            return _core.convert_exactly(plait.asarray(x), name)
        return cast(x, name)
    if isinstance(x, plait.Tensor):
        return plait.astype(x, default_dtype(x.dtype)) if x._is_weak else x
    if isinstance(x, (np.ndarray, np.generic)):
        return _narrowed(x)
    if isinstance(x, float):
        return plait.asarray(x, floatx())
    # Keras's own preprocessing layers hand back TensorFlow's tensors, which no op takes.
    tensor = plait.asarray(x) if type(x).__name__ == "EagerTensor" else _core.as_operand(x)
    if not tensor._is_weak:
        return tensor
    return plait.asarray(x, floatx() if tensor.dtype.kind == "f" else None)


def operand(x: Any) -> Any:
    """A tensor, unless `x` is a Python number, which takes the dtype of the tensor it meets."""
    return x if type(x) in _NUMBERS else convert_to_tensor(x)


def on_tensor(op: Callable[..., Any]) -> Callable[..., Any]:
    """`op`, with its first argument converted."""

    @functools.wraps(op)
    def call(x: Any, *args: Any, **kwargs: Any) -> Any:
        return op(convert_to_tensor(x), *args, **kwargs)

    return call


def on_pair(op: Callable[..., Any]) -> Callable[..., Any]:
    """`op`, with its first two arguments converted as operands."""

    @functools.wraps(op)
    def call(x1: Any, x2: Any, *args: Any, **kwargs: Any) -> Any:
        return op(operand(x1), operand(x2), *args, **kwargs)

    return call


def as_float(x: Any) -> plait.Tensor:
    """Integers and bools become Keras's default float."""
    tensor = convert_to_tensor(x)
    return plait.astype(tensor, floatx()) if tensor.dtype.kind in "biu" else tensor


def on_float(op: Callable[..., Any]) -> Callable[..., Any]:
    """`op`, with its first argument converted to a float."""

    @functools.wraps(op)
    def call(x: Any, *args: Any, **kwargs: Any) -> Any:
        return op(as_float(x), *args, **kwargs)

    return call


def on_float_pair(op: Callable[..., Any]) -> Callable[..., Any]:
    """As `on_pair`, for an op that makes floats of integers."""

    @functools.wraps(op)
    def call(x1: Any, x2: Any, *args: Any, **kwargs: Any) -> Any:
        a, b = operand(x1), operand(x2)
        # float32 is what plait makes of them itself.
        if floatx() != "float32" and plait.result_type(a, b).kind in "biu":
            a = convert_to_tensor(a, floatx())
        return op(a, b, *args, **kwargs)

    return call


def capped(result: plait.Tensor, *operands: Any) -> plait.Tensor:
    """uint32 and a signed integer give int64 in plait, and int32 in Keras."""
    if result.dtype != _INT64:
        return result
    dtypes = [x.dtype for x in operands if isinstance(x, plait.Tensor)]
    is_widened = any(dtype == np.uint32 for dtype in dtypes) and _INT64 not in dtypes
    return plait.astype(result, "int32") if is_widened else result


def on_promoted(op: Callable[..., Any]) -> Callable[..., Any]:
    """As `on_pair`, for an op whose result has the dtype that the two promote to."""

    @functools.wraps(op)
    def call(x1: Any, x2: Any, *args: Any, **kwargs: Any) -> Any:
        a, b = operand(x1), operand(x2)
        return capped(op(a, b, *args, **kwargs), a, b)

    return call
