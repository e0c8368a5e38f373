"""`keras.ops.numpy`: plait's ops, with Keras's argument names and default dtypes."""

import math
from collections.abc import Callable
from typing import Any

from keras.src.backend.common import standardize_dtype

import plait
from keras_plait.src.conversion import convert_to_tensor, on_pair, on_tensor, operand
from keras_plait.src.unsupported import missing_from, refuse
from plait import Tensor

__getattr__ = missing_from(
    "keras.ops", bound_early="conjugate imag isreal lcm ldexp logaddexp2 nextafter real signbit"
)

abs = absolute = on_tensor(plait.abs)
arccos = on_tensor(plait.arccos)
arccosh = on_tensor(plait.arccosh)
arcsin = on_tensor(plait.arcsin)
arcsinh = on_tensor(plait.arcsinh)
arctan = on_tensor(plait.arctan)
arctanh = on_tensor(plait.arctanh)
bitwise_invert = bitwise_not = on_tensor(plait.invert)
cos = on_tensor(plait.cos)
cosh = on_tensor(plait.cosh)
exp = on_tensor(plait.exp)
exp2 = on_tensor(plait.exp2)
expm1 = on_tensor(plait.expm1)
isfinite = on_tensor(plait.isfinite)
isinf = on_tensor(plait.isinf)
isnan = on_tensor(plait.isnan)
log = on_tensor(plait.log)
log10 = on_tensor(plait.log10)
log1p = on_tensor(plait.log1p)
log2 = on_tensor(plait.log2)
logical_not = on_tensor(plait.logical_not)
nan_to_num = on_tensor(plait.nan_to_num)
negative = on_tensor(plait.negative)
reciprocal = on_tensor(plait.reciprocal)
round = on_tensor(plait.round)
sign = on_tensor(plait.sign)
sin = on_tensor(plait.sin)
sinh = on_tensor(plait.sinh)
sqrt = on_tensor(plait.sqrt)
square = on_tensor(plait.square)
tan = on_tensor(plait.tan)
tanh = on_tensor(plait.tanh)
trunc = on_tensor(plait.trunc)

add = on_pair(plait.add)
arctan2 = on_pair(plait.arctan2)
bitwise_and = on_pair(plait.bitwise_and)
bitwise_or = on_pair(plait.bitwise_or)
bitwise_xor = on_pair(plait.bitwise_xor)
divide = true_divide = on_pair(plait.divide)
dot = on_pair(plait.dot)
equal = on_pair(plait.equal)
floor_divide = on_pair(plait.floor_divide)
greater = on_pair(plait.greater)
greater_equal = on_pair(plait.greater_equal)
isclose = on_pair(plait.isclose)
left_shift = bitwise_left_shift = on_pair(plait.left_shift)
less = on_pair(plait.less)
less_equal = on_pair(plait.less_equal)
logaddexp = on_pair(plait.logaddexp)
logical_and = on_pair(plait.logical_and)
logical_or = on_pair(plait.logical_or)
logical_xor = on_pair(plait.logical_xor)
matmul = on_pair(plait.matmul)
maximum = on_pair(plait.maximum)
minimum = on_pair(plait.minimum)
mod = on_pair(plait.mod)
multiply = on_pair(plait.multiply)
not_equal = on_pair(plait.not_equal)
outer = on_pair(plait.outer)
power = on_pair(plait.power)
right_shift = bitwise_right_shift = on_pair(plait.right_shift)
subtract = on_pair(plait.subtract)
tensordot = on_pair(plait.tensordot)

broadcast_to = on_tensor(plait.broadcast_to)
cumprod = on_tensor(plait.cumprod)
cumsum = on_tensor(plait.cumsum)
diag = on_tensor(plait.diag)
diagonal = on_tensor(plait.diagonal)
diff = on_tensor(plait.diff)
expand_dims = on_tensor(plait.expand_dims)
flip = on_tensor(plait.flip)
moveaxis = on_tensor(plait.moveaxis)
ravel = on_tensor(plait.ravel)
repeat = on_tensor(plait.repeat)
reshape = on_tensor(plait.reshape)
roll = on_tensor(plait.roll)
sort = on_tensor(plait.sort)
split = on_tensor(plait.split)
squeeze = on_tensor(plait.squeeze)
swapaxes = on_tensor(plait.swapaxes)
take = on_tensor(plait.take)
trace = on_tensor(plait.trace)
transpose = on_tensor(plait.transpose)
tril = on_tensor(plait.tril)
triu = on_tensor(plait.triu)

array = copy = convert_to_tensor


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
std = _reduction(plait.std)
sum = _reduction(plait.sum)
var = _reduction(plait.var)
max = amax = _extreme(plait.max, plait.maximum)
min = amin = _extreme(plait.min, plait.minimum)
argmax = _giving_indices(_reduction(plait.argmax))
argmin = _giving_indices(_reduction(plait.argmin))
argsort = _giving_indices(on_tensor(plait.argsort))
count_nonzero = _giving_indices(on_tensor(plait.count_nonzero))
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


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Tensor:
    return plait.eye(N, M, k, standardize_dtype(dtype))


def identity(n: Any, dtype: Any = None) -> Tensor:
    return eye(n, dtype=dtype)


def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Tensor:
    return plait.arange(start, stop, step, dtype)


def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
) -> Tensor:
    if retstep:
        refuse("keras.ops.linspace with retstep")
    return plait.linspace(operand(start), operand(stop), num, endpoint, dtype=dtype, axis=axis)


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


def clip(x: Any, x_min: Any, x_max: Any) -> Tensor:
    return plait.clip(convert_to_tensor(x), x_min, x_max)


def isposinf(x: Any) -> Tensor:
    return convert_to_tensor(x) == math.inf


def isneginf(x: Any) -> Tensor:
    return convert_to_tensor(x) == -math.inf


def average(x: Any, axis: Any = None, weights: Any = None) -> Tensor:
    return plait.average(convert_to_tensor(x), axis, weights)


def einsum(subscripts: str, *operands: Any) -> Tensor:
    return plait.einsum(subscripts, *map(convert_to_tensor, operands))


def tile(x: Any, repeats: Any) -> Tensor:
    return plait.tile(convert_to_tensor(x), repeats)


def pad(x: Any, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> Tensor:
    fill = 0 if constant_values is None else constant_values
    return plait.pad(convert_to_tensor(x), pad_width, mode, fill)


def take_along_axis(x: Any, indices: Any, axis: Any = None) -> Tensor:
    return plait.take_along_axis(convert_to_tensor(x), indices, axis)
