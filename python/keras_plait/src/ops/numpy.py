"""`keras.ops.numpy`: plait's ops, with Keras's argument names and default dtypes."""

import builtins
from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src.backend.common import standardize_dtype

import plait
from keras_plait.src.conversion import (
    as_float,
    capped,
    convert_to_tensor,
    on_float,
    on_float_pair,
    on_pair,
    on_promoted,
    on_tensor,
    operand,
)
from keras_plait.src.ops.creation import *  # noqa: F403
from keras_plait.src.ops.reductions import *  # noqa: F403
from keras_plait.src.ops.vectorize import vectorize as vectorize
from keras_plait.src.unsupported import missing_from
from plait import Tensor

__getattr__ = missing_from("keras.ops")
_INT8 = np.dtype("int8")

abs = absolute = on_tensor(plait.abs)
bitwise_invert = bitwise_not = on_tensor(plait.invert)
isfinite = on_tensor(plait.isfinite)
isinf = on_tensor(plait.isinf)
isnan = on_tensor(plait.isnan)
isneginf = on_tensor(plait.isneginf)
isposinf = on_tensor(plait.isposinf)
logical_not = on_tensor(plait.logical_not)
nan_to_num = on_tensor(plait.nan_to_num)
negative = on_tensor(plait.negative)
round = on_tensor(plait.round)
sign = on_tensor(plait.sign)
signbit = on_tensor(plait.signbit)
trunc = on_tensor(plait.trunc)

angle = on_float(plait.angle)
arccos = on_float(plait.arccos)
arccosh = on_float(plait.arccosh)
arcsin = on_float(plait.arcsin)
arcsinh = on_float(plait.arcsinh)
arctan = on_float(plait.arctan)
arctanh = on_float(plait.arctanh)
cbrt = on_float(plait.cbrt)
ceil = on_float(plait.ceil)
corrcoef = on_float(plait.corrcoef)
cos = on_float(plait.cos)
cosh = on_float(plait.cosh)
cov = on_float(plait.cov)
deg2rad = on_float(plait.deg2rad)
exp = on_float(plait.exp)
exp2 = on_float(plait.exp2)
expm1 = on_float(plait.expm1)
fabs = on_float(plait.fabs)
floor = on_float(plait.floor)
i0 = on_float(plait.i0)
log = on_float(plait.log)
log10 = on_float(plait.log10)
log1p = on_float(plait.log1p)
log2 = on_float(plait.log2)
rad2deg = on_float(plait.rad2deg)
reciprocal = on_float(plait.reciprocal)
sin = on_float(plait.sin)
sinc = on_float(plait.sinc)
sinh = on_float(plait.sinh)
sqrt = on_float(plait.sqrt)
tan = on_float(plait.tan)
tanh = on_float(plait.tanh)

add = on_promoted(plait.add)
append = on_promoted(plait.append)
bitwise_and = on_promoted(plait.bitwise_and)
bitwise_or = on_promoted(plait.bitwise_or)
bitwise_xor = on_promoted(plait.bitwise_xor)
cross = on_promoted(plait.cross)
dot = on_promoted(plait.dot)
floor_divide = on_promoted(plait.floor_divide)
fmax = on_promoted(plait.fmax)
fmin = on_promoted(plait.fmin)
fmod = on_promoted(plait.fmod)
gcd = on_promoted(plait.gcd)
inner = on_promoted(plait.inner)
kron = on_promoted(plait.kron)
lcm = on_promoted(plait.lcm)
maximum = on_promoted(plait.maximum)
minimum = on_promoted(plait.minimum)
mod = on_promoted(plait.mod)
multiply = on_promoted(plait.multiply)
outer = on_promoted(plait.outer)
power = on_promoted(plait.power)
subtract = on_promoted(plait.subtract)
tensordot = on_promoted(plait.tensordot)
vdot = on_promoted(plait.vdot)
left_shift = bitwise_left_shift = on_promoted(plait.left_shift)
right_shift = bitwise_right_shift = on_promoted(plait.right_shift)

allclose = on_pair(plait.allclose)
equal = on_pair(plait.equal)
greater = on_pair(plait.greater)
greater_equal = on_pair(plait.greater_equal)
isclose = on_pair(plait.isclose)
less = on_pair(plait.less)
less_equal = on_pair(plait.less_equal)
logical_and = on_pair(plait.logical_and)
logical_or = on_pair(plait.logical_or)
logical_xor = on_pair(plait.logical_xor)
not_equal = on_pair(plait.not_equal)

arctan2 = on_float_pair(plait.arctan2)
copysign = on_float_pair(plait.copysign)
divide_no_nan = on_float_pair(plait.divide_no_nan)
float_power = on_float_pair(plait.float_power)
heaviside = on_float_pair(plait.heaviside)
hypot = on_float_pair(plait.hypot)
logaddexp = on_float_pair(plait.logaddexp)
logaddexp2 = on_float_pair(plait.logaddexp2)
nextafter = on_float_pair(plait.nextafter)
divide = true_divide = on_float_pair(plait.divide)
ldexp = on_float(plait.ldexp)

array_split = on_tensor(plait.array_split)
broadcast_to = on_tensor(plait.broadcast_to)
diag = on_tensor(plait.diag)
diagflat = on_tensor(plait.diagflat)
diagonal = on_tensor(plait.diagonal)
diff = on_tensor(plait.diff)
dsplit = on_tensor(plait.dsplit)
expand_dims = on_tensor(plait.expand_dims)
flip = on_tensor(plait.flip)
fliplr = on_tensor(plait.fliplr)
flipud = on_tensor(plait.flipud)
hsplit = on_tensor(plait.hsplit)
moveaxis = on_tensor(plait.moveaxis)
ravel = on_tensor(plait.ravel)
reshape = on_tensor(plait.reshape)
roll = on_tensor(plait.roll)
rot90 = on_tensor(plait.rot90)
sort = on_tensor(plait.sort)
split = on_tensor(plait.split)
squeeze = on_tensor(plait.squeeze)
swapaxes = on_tensor(plait.swapaxes)
take = on_tensor(plait.take)
trace = on_tensor(plait.trace)
transpose = on_tensor(plait.transpose)
tril = on_tensor(plait.tril)
triu = on_tensor(plait.triu)
vander = on_tensor(plait.vander)
vsplit = on_tensor(plait.vsplit)

array = copy = convert_to_tensor
# Every dtype is real.
conj = conjugate = real = on_tensor(lambda x: x)
slogdet = on_float(plait.linalg.slogdet)


def _joining(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def join(xs: Any, *args: Any, **kwargs: Any) -> Tensor:
        parts = [convert_to_tensor(x) for x in xs]
        return capped(op(parts, *args, **kwargs), *parts)

    return join


column_stack = _joining(plait.column_stack)
concatenate = _joining(plait.concatenate)
dstack = _joining(plait.dstack)
hstack = _joining(plait.hstack)
stack = _joining(plait.stack)
vstack = _joining(plait.vstack)


def meshgrid(*x: Any, indexing: str = "xy") -> list[Tensor]:
    return plait.meshgrid(*map(convert_to_tensor, x), indexing=indexing)


def ndim(x: Any) -> int:
    return convert_to_tensor(x).ndim


def size(x: Any) -> Any:
    return convert_to_tensor(x).size


def view(x: Any, dtype: Any = None) -> Tensor:
    values = convert_to_tensor(x)
    return values if dtype is None else plait.view(values, standardize_dtype(dtype))


def nonzero(x: Any) -> tuple[Tensor, ...]:
    return tuple(plait.astype(along, "int32") for along in plait.nonzero(convert_to_tensor(x)))


def where(condition: Any, x1: Any = None, x2: Any = None) -> Any:
    if x1 is None and x2 is None:
        return nonzero(condition)
    a, b = operand(x1), operand(x2)
    return capped(plait.where(condition, a, b), a, b)


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Tensor:
    choices = [operand(choice) for choice in choicelist]
    return capped(plait.select(list(condlist), choices, operand(default)), *choices)


def _counting(x: Any) -> Tensor:
    values = convert_to_tensor(x)
    return plait.astype(values, "int32") if values.dtype == "bool" else values


def square(x: Any) -> Tensor:
    return plait.square(_counting(x))


def clip(x: Any, x_min: Any, x_max: Any) -> Tensor:
    return plait.clip(_counting(x), x_min, x_max)


def argsort(x: Any, axis: Any = -1) -> Tensor:
    values = convert_to_tensor(x)
    return plait.astype(plait.argsort(values if values.ndim else values[None], axis), "int32")


def isin(x1: Any, x2: Any, assume_unique: bool = False, invert: bool = False) -> Tensor:
    found = plait.isin(operand(x1), operand(x2))
    return ~found if invert else found


def unravel_index(indices: Any, shape: Any) -> tuple[Tensor, ...]:
    return tuple(plait.unravel_index(convert_to_tensor(indices), shape))


def bincount(x: Any, weights: Any = None, minlength: Any = 0, sparse: bool = False) -> Tensor:
    values = convert_to_tensor(x, sparse=sparse)
    return plait.bincount(
        values, None if weights is None else convert_to_tensor(weights), minlength
    )


def histogram(x: Any, bins: Any = 10, range: Any = None) -> tuple[Tensor, Tensor]:
    counts, edges = plait.histogram(as_float(x), bins, range)
    return plait.astype(counts, edges.dtype), edges


def unique(
    x: Any,
    sorted: bool = True,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    size: Any = None,
    fill_value: Any = None,
) -> Any:
    wanted = return_index, return_inverse, return_counts
    found: Any = plait.unique(convert_to_tensor(x), *wanted, axis, size, fill_value)
    if not builtins.any(wanted):
        return found
    return found[0], *(plait.astype(part, "int32") for part in found[1:])


def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Tensor:
    return plait.trapezoid(as_float(y), None if x is None else convert_to_tensor(x), dx, axis)


def correlate(x1: Any, x2: Any, mode: str = "valid") -> Tensor:
    a, b = convert_to_tensor(x1), convert_to_tensor(x2)
    return plait.correlate(as_float(plait.astype(a, plait.result_type(a, b))), b, mode)


def _factors(operands: Any) -> list[Tensor]:
    """Products of nothing but int8 add up in int32, as quantized layers need."""
    tensors = [convert_to_tensor(x) for x in operands]
    if builtins.all(x.dtype == _INT8 for x in tensors):
        return [plait.astype(x, "int32") for x in tensors]
    return tensors


def matmul(x1: Any, x2: Any) -> Tensor:
    a, b = _factors((x1, x2))
    return capped(plait.matmul(a, b), a, b)


def average(x: Any, axis: Any = None, weights: Any = None) -> Tensor:
    return plait.average(convert_to_tensor(x), axis, None if weights is None else operand(weights))


def einsum(subscripts: str, *operands: Any, **hints: Any) -> Tensor:
    """`hints` choose an order or a precision on other backends."""
    factors = _factors(operands)
    return capped(plait.einsum(subscripts, *factors), *factors)


def repeat(x: Any, repeats: Any, axis: Any = None) -> Tensor:
    return plait.repeat(convert_to_tensor(x), repeats, axis)


def tile(x: Any, repeats: Any) -> Tensor:
    return plait.tile(convert_to_tensor(x), repeats)


def pad(x: Any, pad_width: Any, mode: str = "constant", constant_values: Any = None) -> Tensor:
    if constant_values is not None and mode != "constant":
        raise ValueError(
            "Argument `constant_values` can only be provided when `mode == 'constant'`, not "
            f"{mode!r}."
        )
    fill = 0 if constant_values is None else constant_values
    return plait.pad(convert_to_tensor(x), pad_width, mode, fill)


def take_along_axis(x: Any, indices: Any, axis: Any = None) -> Tensor:
    return plait.take_along_axis(convert_to_tensor(x), indices, axis)
