"""The ops of `keras.ops.numpy` that make a tensor from a shape or a range."""

from collections.abc import Callable
from typing import Any

from keras.src.backend.common import standardize_dtype
from keras.src.backend.config import floatx

import plait
from keras_plait.src.conversion import convert_to_tensor, operand
from plait import Tensor


def _window(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def make(x: Any, *parameters: Any) -> Tensor:
        length = x if isinstance(x, plait.Dim) else int(x)
        return op(length, *map(operand, parameters), floatx())

    return make


bartlett = _window(plait.bartlett)
blackman = _window(plait.blackman)
hamming = _window(plait.hamming)
hanning = _window(plait.hanning)
kaiser = _window(plait.kaiser)


def zeros(shape: Any, dtype: Any = None) -> Tensor:
    return plait.zeros(shape, standardize_dtype(dtype))


def ones(shape: Any, dtype: Any = None) -> Tensor:
    return plait.ones(shape, standardize_dtype(dtype))


def full(shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    return plait.full(shape, fill_value, standardize_dtype(dtype))


def full_like(x: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    like = convert_to_tensor(x)
    return full(like.shape, fill_value, dtype or like.dtype)


def zeros_like(x: Any, dtype: Any = None) -> Tensor:
    return full_like(x, 0, dtype)


def ones_like(x: Any, dtype: Any = None) -> Tensor:
    return full_like(x, 1, dtype)


empty = zeros
empty_like = imag = zeros_like


def isreal(x: Any) -> Tensor:
    return ones_like(x, "bool")


def tri(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Tensor:
    return plait.tri(N, M, k, standardize_dtype(dtype))


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Tensor:
    return plait.eye(N, M, k, standardize_dtype(dtype))


def identity(n: Any, dtype: Any = None) -> Tensor:
    return eye(n, dtype=dtype)


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Tensor:
    return plait.arange(start, stop, step, dtype)


def _spaced_dtype(start: Any, stop: Any, dtype: Any) -> Any:
    """That of a bound that is a float tensor, or else the default float."""
    if dtype is not None:
        return standardize_dtype(dtype)
    given = plait.result_type(start, stop)
    has_tensor = isinstance(start, Tensor) or isinstance(stop, Tensor)
    return given if has_tensor and given.kind not in "biu" else floatx()


def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    start, stop = operand(start), operand(stop)
    values = plait.linspace(
        start, stop, num, endpoint, dtype=_spaced_dtype(start, stop, dtype), axis=axis
    )
    if not retstep:
        return values
    gaps = num - 1 if endpoint else num
    step = plait.subtract(stop, start) / (gaps if gaps > 0 else float("nan"))
    return values, plait.astype(step, _spaced_dtype(start, stop, None))


def logspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    base: Any = 10,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    start, stop = operand(start), operand(stop)
    return plait.logspace(start, stop, num, endpoint, base, _spaced_dtype(start, stop, dtype), axis)


def geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Tensor:
    start, stop = operand(start), operand(stop)
    return plait.geomspace(start, stop, num, endpoint, _spaced_dtype(start, stop, dtype), axis)
