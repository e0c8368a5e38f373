"""`keras.ops.numpy`: plait's ops, with Keras's argument names and default dtypes."""

from collections.abc import Callable
from typing import Any

from keras.src.backend.common import standardize_dtype

import plait
from keras_plait.src.conversion import convert_to_tensor, on_pair, on_tensor, operand
from keras_plait.src.unsupported import missing_from, refuse
from plait import Tensor

__getattr__ = missing_from(
    "keras.ops",
    bound_early="conjugate imag isreal lcm ldexp nextafter real signbit "
    "copy isfinite isinf isnan isneginf isposinf logaddexp logaddexp2 logical_and logical_not "
    "logical_or logical_xor nan_to_num round trunc",
)

abs = absolute = on_tensor(plait.abs)
arccos = on_tensor(plait.arccos)
arccosh = on_tensor(plait.arccosh)
arcsin = on_tensor(plait.arcsin)
arcsinh = on_tensor(plait.arcsinh)
arctanh = on_tensor(plait.arctanh)
bitwise_invert = bitwise_not = on_tensor(plait.invert)
cos = on_tensor(plait.cos)
cosh = on_tensor(plait.cosh)
exp = on_tensor(plait.exp)
expm1 = on_tensor(plait.expm1)
log = on_tensor(plait.log)
log1p = on_tensor(plait.log1p)
negative = on_tensor(plait.negative)
sign = on_tensor(plait.sign)
sin = on_tensor(plait.sin)
sinh = on_tensor(plait.sinh)
sqrt = on_tensor(plait.sqrt)
square = on_tensor(plait.square)
tan = on_tensor(plait.tan)
tanh = on_tensor(plait.tanh)

add = on_pair(plait.add)
arctan2 = on_pair(plait.arctan2)
bitwise_and = on_pair(plait.bitwise_and)
bitwise_or = on_pair(plait.bitwise_or)
bitwise_xor = on_pair(plait.bitwise_xor)
divide = true_divide = on_pair(plait.divide)
equal = on_pair(plait.equal)
floor_divide = on_pair(plait.floor_divide)
greater = on_pair(plait.greater)
greater_equal = on_pair(plait.greater_equal)
left_shift = bitwise_left_shift = on_pair(plait.left_shift)
less = on_pair(plait.less)
less_equal = on_pair(plait.less_equal)
matmul = on_pair(plait.matmul)
maximum = on_pair(plait.maximum)
minimum = on_pair(plait.minimum)
mod = on_pair(plait.mod)
multiply = on_pair(plait.multiply)
not_equal = on_pair(plait.not_equal)
power = on_pair(plait.power)
right_shift = bitwise_right_shift = on_pair(plait.right_shift)
subtract = on_pair(plait.subtract)

broadcast_to = on_tensor(plait.broadcast_to)
cumprod = on_tensor(plait.cumprod)
cumsum = on_tensor(plait.cumsum)
expand_dims = on_tensor(plait.expand_dims)
flip = on_tensor(plait.flip)
reshape = on_tensor(plait.reshape)
swapaxes = on_tensor(plait.swapaxes)
transpose = on_tensor(plait.transpose)

array = convert_to_tensor


def _reduction(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False, **options: Any) -> Tensor:
        return op(convert_to_tensor(x), axis=axis, keepdims=keepdims, **options)

    return reduce


def _extreme(op: Callable[..., Tensor], combine: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False, initial: Any = None) -> Tensor:
        result = op(convert_to_tensor(x), axis=axis, keepdims=keepdims)
        return result if initial is None else combine(result, initial)

    return reduce


def _giving_indices(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *args, **kwargs: plait.astype(op(*args, **kwargs), "int32")


def _rounding(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x: op(convert_to_tensor(x) * 1.0)


def _joining(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda xs, *args, **kwargs: op([convert_to_tensor(x) for x in xs], *args, **kwargs)


all = _reduction(plait.all)
any = _reduction(plait.any)
mean = _reduction(plait.mean)
prod = _reduction(plait.prod)
sum = _reduction(plait.sum)
max = amax = _extreme(plait.max, plait.maximum)
min = amin = _extreme(plait.min, plait.minimum)
argmax = _giving_indices(_reduction(plait.argmax))
argmin = _giving_indices(_reduction(plait.argmin))
ceil = _rounding(plait.ceil)
floor = _rounding(plait.floor)
concatenate = _joining(plait.concatenate)
stack = _joining(plait.stack)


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


def ndim(x: Any) -> int:
    return convert_to_tensor(x).ndim


def size(x: Any) -> Any:
    return convert_to_tensor(x).size


def where(condition: Any, x1: Any = None, x2: Any = None) -> Tensor:
    if x1 is None or x2 is None:
        refuse("keras.ops.where with one argument, whose shape depends on the data")
    return plait.where(condition, operand(x1), operand(x2))


def divide_no_nan(x1: Any, x2: Any) -> Tensor:
    # Dividing by the zero as well would put NaN into the gradient.
    zero = plait.equal(operand(x2), 0)
    return plait.where(zero, 0, plait.divide(operand(x1), plait.where(zero, 1, operand(x2))))
