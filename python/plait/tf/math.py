"""`tf.math`."""

import functools
from typing import Any, NamedTuple

import plait
from plait import Tensor, nn
from plait._core import as_operand
from plait.tf import _names, _op
from plait.tf._counting import bincount, confusion_matrix
from plait.tf._op import op
from plait.tf._spectrum import angle, imag, magnitude, real

_unary = functools.partial(_op.unary, __name__)
_binary = functools.partial(_op.binary, __name__)
_reduction = functools.partial(_op.reduction, __name__)

abs = _unary("abs", magnitude)
acos = _unary("acos", plait.arccos)
acosh = _unary("acosh", plait.arccosh)
asin = _unary("asin", plait.arcsin)
asinh = _unary("asinh", plait.arcsinh)
atan = _unary("atan", plait.arctan)
atanh = _unary("atanh", plait.arctanh)
ceil = _unary("ceil", plait.ceil)
cos = _unary("cos", plait.cos)
cosh = _unary("cosh", plait.cosh)
erf = _unary("erf", plait.erf)
erfinv = _unary("erfinv", plait.erfinv)
exp = _unary("exp", plait.exp)
expm1 = _unary("expm1", plait.expm1)
floor = _unary("floor", plait.floor)
is_finite = _unary("is_finite", plait.isfinite)
is_inf = _unary("is_inf", plait.isinf)
is_nan = _unary("is_nan", plait.isnan)
log = _unary("log", plait.log)
log1p = _unary("log1p", plait.log1p)
logical_not = _unary("logical_not", plait.logical_not)
negative = _unary("negative", plait.negative)
reciprocal = _unary("reciprocal", plait.reciprocal)
rint = _unary("rint", plait.rint)
round = _unary("round", plait.rint)
rsqrt = _unary("rsqrt", plait.rsqrt)
sign = _unary("sign", plait.sign)
sin = _unary("sin", plait.sin)
sinh = _unary("sinh", plait.sinh)
sqrt = _unary("sqrt", plait.sqrt)
square = _unary("square", plait.square)
tan = _unary("tan", plait.tan)
tanh = _unary("tanh", plait.tanh)
log_sigmoid = _unary("log_sigmoid", nn.log_sigmoid)
sigmoid = _unary("sigmoid", nn.sigmoid)
softplus = _unary("softplus", nn.softplus)

add = _binary("add", plait.add)
equal = _binary("equal", plait.equal)
floordiv = _binary("floordiv", plait.floor_divide)
floormod = _binary("floormod", plait.mod)
greater = _binary("greater", plait.greater)
greater_equal = _binary("greater_equal", plait.greater_equal)
less = _binary("less", plait.less)
less_equal = _binary("less_equal", plait.less_equal)
logical_and = _binary("logical_and", plait.logical_and)
logical_or = _binary("logical_or", plait.logical_or)
logical_xor = _binary("logical_xor", plait.logical_xor)
maximum = _binary("maximum", plait.maximum)
minimum = _binary("minimum", plait.minimum)
multiply = _binary("multiply", plait.multiply)
not_equal = _binary("not_equal", plait.not_equal)
pow = _binary("pow", plait.power)
subtract = _binary("subtract", plait.subtract)
mod = floormod


def _mean(x: Tensor, **options: Any) -> Tensor:
    """That of integers is an integer, rounded towards zero."""
    if x.dtype.kind not in "iu":
        return plait.mean(x, **options)
    total = plait.sum(x, dtype="int64" if x.dtype.kind == "i" else "uint64", **options)
    count = plait.maximum(plait.sum(plait.ones_like(x, total.dtype), **options), 1)
    return (plait.sign(total) * (plait.abs(total) // count)).astype(x.dtype)


def _own_dtype(reduce: _op.Op) -> _op.Op:
    def apply(x: Tensor, **options: Any) -> Any:
        if x.dtype.kind == "b":
            raise TypeError(f"{reduce.__name__}: cannot add or multiply bools. Use tf.cast first.")
        return reduce(x, **options).astype(x.dtype)

    return apply


reduce_all = _reduction("reduce_all", plait.all)
reduce_any = _reduction("reduce_any", plait.any)
reduce_logsumexp = _reduction("reduce_logsumexp", nn.logsumexp)
reduce_max = _reduction("reduce_max", plait.max)
reduce_mean = _reduction("reduce_mean", _mean)
reduce_min = _reduction("reduce_min", plait.min)
reduce_prod = _reduction("reduce_prod", _own_dtype(plait.prod))
reduce_std = _reduction("reduce_std", plait.std)
reduce_sum = _reduction("reduce_sum", _own_dtype(plait.sum))
reduce_variance = _reduction("reduce_variance", plait.var)


@op
def divide(x: Any, y: Any) -> Tensor:
    """Integers of 32 bits or more give float64."""
    dtype = plait.result_type(as_operand(x), as_operand(y))
    if dtype.kind in "iu" and dtype.itemsize >= 4:
        return plait.asarray(x, "float64") / plait.asarray(y, "float64")
    return plait.divide(x, y)


truediv = divide


@op
def divide_no_nan(x: Any, y: Any) -> Tensor:
    is_zero = plait.equal(y, 0)
    return plait.where(is_zero, 0, plait.divide(x, plait.where(is_zero, 1, y)))


@op
def multiply_no_nan(x: Any, y: Any) -> Tensor:
    return plait.where(plait.equal(y, 0), 0, plait.multiply(x, y))


@op
def atan2(y: Any, x: Any) -> Tensor:
    return plait.arctan2(y, x)


@op
def squared_difference(x: Any, y: Any) -> Tensor:
    return plait.square(plait.subtract(x, y))


@op
def add_n(inputs: Any) -> Tensor:
    if len(inputs) == 0:
        raise ValueError("add_n: needs at least one tensor.")
    return functools.reduce(plait.add, map(as_operand, inputs))


@op
def argmax(input: Any, axis: Any = None, output_type: Any = "int64") -> Tensor:
    return plait.argmax(input, 0 if axis is None else axis).astype(output_type)


@op
def argmin(input: Any, axis: Any = None, output_type: Any = "int64") -> Tensor:
    return plait.argmin(input, 0 if axis is None else axis).astype(output_type)


@op
def count_nonzero(
    input: Any, axis: Any = None, keepdims: bool = False, dtype: Any = "int64"
) -> Tensor:
    return plait.sum(plait.astype(input, "bool"), axis, dtype, keepdims=bool(keepdims))


def _running(
    total: _op.Op, start: int, x: Any, axis: int, exclusive: bool, reverse: bool
) -> Tensor:
    rows = plait.moveaxis(x, axis, 0)
    rows = rows[::-1] if reverse else rows
    if exclusive:
        rows = plait.pad(rows, [(1, 0)] + [(0, 0)] * (rows.ndim - 1), constant_values=start)[:-1]
    totals = total(rows, 0).astype(rows.dtype)
    return plait.moveaxis(totals[::-1] if reverse else totals, 0, axis)


@op
def cumsum(x: Any, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return _running(plait.cumsum, 0, x, axis, exclusive, reverse)


@op
def cumprod(x: Any, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return _running(plait.cumprod, 1, x, axis, exclusive, reverse)


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


@op
def top_k(input: Any, k: Any = 1, sorted: bool = True, index_type: Any = "int32") -> TopK:
    values, indices = plait.top_k(input, k)
    return TopK(plait.asarray(values), indices.astype(index_type))


@op
def in_top_k(targets: Any, predictions: Any, k: Any) -> Any:
    """Ties count as in. A target out of range, or a row that is not finite, does not."""
    scores, ids = as_operand(predictions), as_operand(targets)
    inside = plait.clip(ids, 0, scores.shape[1] - 1)
    own = plait.take_along_axis(scores, inside[:, None], 1)
    return ((scores > own).sum(1) < k) & (ids == inside) & plait.isfinite(scores).all(1)


@op
def softmax(logits: Any, axis: int | None = None) -> Tensor:
    return nn.softmax(logits, -1 if axis is None else axis)


@op
def log_softmax(logits: Any, axis: int | None = None) -> Tensor:
    return nn.log_softmax(logits, -1 if axis is None else axis)


@op
def l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12) -> Tensor:
    squares = plait.sum(plait.square(x), axis, keepdims=True)
    return plait.multiply(x, plait.rsqrt(plait.maximum(squares, epsilon)))


@op
def unsorted_segment_sum(data: Any, segment_ids: Any, num_segments: Any) -> Tensor:
    return plait.segment_sum(data, segment_ids, num_segments)


__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "add_n",
    "angle",
    "argmax",
    "argmin",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bincount",
    "ceil",
    "confusion_matrix",
    "cos",
    "cosh",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "divide",
    "divide_no_nan",
    "equal",
    "erf",
    "erfinv",
    "exp",
    "expm1",
    "floor",
    "floordiv",
    "floormod",
    "greater",
    "greater_equal",
    "imag",
    "in_top_k",
    "is_finite",
    "is_inf",
    "is_nan",
    "l2_normalize",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log_sigmoid",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "multiply_no_nan",
    "negative",
    "not_equal",
    "pow",
    "real",
    "reciprocal",
    "reduce_all",
    "reduce_any",
    "reduce_logsumexp",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_std",
    "reduce_sum",
    "reduce_variance",
    "rint",
    "round",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softmax",
    "softplus",
    "sqrt",
    "square",
    "squared_difference",
    "subtract",
    "tan",
    "tanh",
    "top_k",
    "truediv",
    "unsorted_segment_sum",
]
__getattr__ = _names.fallback(globals())
