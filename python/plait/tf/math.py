"""`tf.math`."""

import functools
from typing import Any, NamedTuple

import plait
from plait import Tensor, _core, nn
from plait._core import as_operand
from plait._dtypes import is_float
from plait.tf import _names, _op
from plait.tf._counting import bincount, confusion_matrix
from plait.tf._dtypes import as_dtype
from plait.tf._op import op
from plait.tf._spectrum import angle, imag, magnitude, real

_unary = functools.partial(_op.unary, __name__)
_binary = functools.partial(_op.binary, __name__)
_reduction = functools.partial(_op.reduction, __name__)


def _first_at_ties(choose: _op.Op, wins: _op.Op, x: Any, y: Any) -> Any:
    """At a tie `x` gets all of the gradient, where `choose` would give it half."""
    if not _core.must_inline():
        return choose(x, y)
    a, b = as_operand(x), as_operand(y)
    if not is_float(plait.result_type(a, b)):
        return choose(a, b)
    return plait.where(wins(a, b) | plait.isnan(a), a, b)


def _add(x: Any, y: Any) -> Tensor:
    """It joins strings."""
    try:
        return plait.add(x, y)
    except TypeError:
        if not (as_operand(x).dtype.hasobject and as_operand(y).dtype.hasobject):
            raise
    return plait.strings.join([x, y])


def _power(x: Any, y: Any) -> Tensor:
    """Where the base has no logarithm, the exponent's slope is 0."""
    is_float_tensor = hasattr(y, "shape") and is_float(as_operand(y).dtype)
    if is_float_tensor and _core.must_inline():
        y = plait.where(plait.greater(x, 0), y, plait.stop_gradient(y))
    return plait.power(x, y)


def _root(squares: Tensor) -> Tensor:
    """The square root of a sum of squares, with the slope 0 where that is 0."""
    if not _core.must_inline():
        return plait.sqrt(squares)
    return plait.where(squares == 0, 0, plait.sqrt(plait.where(squares == 0, 1, squares)))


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
erfc = _unary("erfc", plait.erfc)
erfinv = _unary("erfinv", plait.erfinv)
exp = _unary("exp", plait.exp)
expm1 = _unary("expm1", plait.expm1)
floor = _unary("floor", plait.floor)
is_finite = _unary("is_finite", plait.isfinite)
is_inf = _unary("is_inf", plait.isinf)
is_nan = _unary("is_nan", plait.isnan)
lgamma = _unary("lgamma", plait.lgamma)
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
softsign = _unary("softsign", nn.softsign)

add = _binary("add", _add)
equal = _binary("equal", plait.equal)
floordiv = _binary("floordiv", lambda x, y: plait.floor_divide(x, _core.checked_divisor(x, y)))
floormod = _binary("floormod", lambda x, y: plait.mod(x, _core.checked_divisor(x, y)))
greater = _binary("greater", plait.greater)
greater_equal = _binary("greater_equal", plait.greater_equal)
less = _binary("less", plait.less)
less_equal = _binary("less_equal", plait.less_equal)
logical_and = _binary("logical_and", plait.logical_and)
logical_or = _binary("logical_or", plait.logical_or)
logical_xor = _binary("logical_xor", plait.logical_xor)
maximum = _binary("maximum", functools.partial(_first_at_ties, plait.maximum, plait.greater_equal))
minimum = _binary("minimum", functools.partial(_first_at_ties, plait.minimum, plait.less_equal))
multiply = _binary("multiply", plait.multiply)
not_equal = _binary("not_equal", plait.not_equal)
pow = _binary("pow", _power)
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


def _or_identity(reduce: _op.Op, sign: int) -> _op.Op:
    """The extreme of nothing is the end of the dtype that any element would beat."""

    def apply(x: Tensor, **options: Any) -> Any:
        try:
            return reduce(x, **options)
        except ValueError:
            shape, dtype = plait.any(x, **options).shape, as_dtype(x.dtype)
            if x.size != 0:
                raise
        end = sign * float("inf") if dtype.is_floating else dtype.max if sign > 0 else dtype.min
        return plait.full(shape, end, x.dtype)

    return apply


reduce_all = _reduction("reduce_all", plait.all)
reduce_any = _reduction("reduce_any", plait.any)
reduce_logsumexp = _reduction("reduce_logsumexp", _or_identity(nn.logsumexp, -1))
reduce_max = _reduction("reduce_max", _or_identity(plait.max, -1))
reduce_mean = _reduction("reduce_mean", _mean)
reduce_min = _reduction("reduce_min", _or_identity(plait.min, 1))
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
    return plait.multiply(plait.where(plait.equal(y, 0) & ~plait.isfinite(x), 0, x), y)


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
    first, *rest = map(as_operand, inputs)
    if any(x.shape != first.shape for x in rest):
        raise ValueError(f"add_n: the shapes differ: {[x.shape for x in (first, *rest)]}.")
    return functools.reduce(plait.add, rest, first)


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
    if scores.ndim != 2 or ids.shape != scores.shape[:1]:
        raise ValueError(f"in_top_k: {ids.shape} is not a target for each row of {scores.shape}.")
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
    return plait.segment_sum(data, _segments(segment_ids, num_segments), num_segments)


def _segments(ids: Any, count: Any) -> Tensor:
    """A negative id drops its row, and one beyond the last segment raises."""
    given = as_operand(ids)
    return plait.take(plait.arange(count + 1) - 1, plait.maximum(given.astype("int64") + 1, 0), 0)


def _counts(data: Tensor, ids: Any, count: Any) -> Tensor:
    rows = plait.segment_sum(plait.ones_like(ids, data.dtype), ids, count)
    return rows.reshape((rows.shape[0], *[1] * (data.ndim - as_operand(ids).ndim)))


@op
def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any) -> Any:
    x = plait.asarray(data)
    counts = plait.maximum(_counts(x, segment_ids, num_segments), 1)
    return divide(unsorted_segment_sum(x, segment_ids, num_segments), counts)


def _extremes(reduce: _op.Op, empty: str, data: Any, ids: Any, count: Any) -> Tensor:
    x = plait.asarray(data)
    found = reduce(x, _segments(ids, count), count)
    limit = plait.asarray(getattr(as_dtype(x.dtype), empty), x.dtype)
    return plait.where(_counts(x.astype("int32"), ids, count) > 0, found, limit)


@op
def unsorted_segment_max(data: Any, segment_ids: Any, num_segments: Any) -> Tensor:
    return _extremes(plait.segment_max, "min", data, segment_ids, num_segments)


@op
def unsorted_segment_min(data: Any, segment_ids: Any, num_segments: Any) -> Tensor:
    return _extremes(plait.segment_min, "max", data, segment_ids, num_segments)


@op
def segment_sum(data: Any, segment_ids: Any) -> Tensor:
    return plait.segment_sum(data, _core.checked_indices(segment_ids))


@op
def segment_mean(data: Any, segment_ids: Any) -> Tensor:
    x = plait.asarray(data)
    totals = segment_sum(x, segment_ids)
    counts = plait.maximum(_counts(x, segment_ids, totals.shape[0]), 1)
    return truncatediv(totals, counts) if x.dtype.kind in "iu" else totals / counts  # type: ignore[no-any-return]


@op
def truncatediv(x: Any, y: Any) -> Any:
    if plait.result_type(as_operand(x), as_operand(y)).kind not in "iu":
        return plait.trunc(plait.divide(x, y))
    return floordiv(plait.subtract(x, truncatemod(x, y)), y)


@op
def truncatemod(x: Any, y: Any) -> Tensor:
    return plait.fmod(x, _core.checked_divisor(x, y))


@op
def scalar_mul(scalar: Any, x: Any) -> Tensor:
    if shape := as_operand(scalar).shape:
        raise ValueError(f"scalar_mul: expected a scalar, not the shape {shape}.")
    return plait.multiply(scalar, x)


@op
def reciprocal_no_nan(x: Any) -> Any:
    return divide_no_nan(1, x)


def _times(x: Any, y: Any, harmless: int, function: _op.Op) -> Tensor:
    """`x * function(y)`, which is 0 where `x` is, whatever `y` is there."""
    is_harmful = plait.equal(x, 0) & ~plait.isfinite(function(y))
    return plait.multiply(x, function(plait.where(is_harmful, harmless, y)))


@op
def xlogy(x: Any, y: Any) -> Tensor:
    return _times(x, y, 1, plait.log)


@op
def xlog1py(x: Any, y: Any) -> Tensor:
    return _times(x, y, 0, plait.log1p)


@op
def xdivy(x: Any, y: Any) -> Tensor:
    is_zero = plait.equal(x, 0)
    return plait.where(is_zero, 0, plait.divide(x, plait.where(is_zero, 1, y)))


@op
def zero_fraction(value: Any) -> Tensor:
    return plait.mean(plait.equal(value, 0).astype("float32"))


@op
def reduce_euclidean_norm(input_tensor: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    x = plait.asarray(input_tensor)
    return _root(plait.sum(plait.square(x), axis, keepdims=bool(keepdims))).astype(x.dtype)


def _sorted_extremes(reduce: _op.Op, data: Any, ids: Any) -> Tensor:
    """An empty segment gives 0."""
    x = plait.asarray(data)
    found = reduce(x, _core.checked_indices(ids))
    return plait.where(_counts(x.astype("int32"), ids, found.shape[0]) > 0, found, 0)


@op
def segment_max(data: Any, segment_ids: Any) -> Tensor:
    return _sorted_extremes(plait.segment_max, data, segment_ids)


@op
def segment_min(data: Any, segment_ids: Any) -> Tensor:
    return _sorted_extremes(plait.segment_min, data, segment_ids)


@op
def polyval(coeffs: Any, x: Any) -> Tensor:
    """The highest power's coefficient is first."""
    return functools.reduce(lambda total, c: total * x + c, coeffs, plait.zeros_like(x))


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
    "erfc",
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
    "lgamma",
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
    "polyval",
    "pow",
    "real",
    "reciprocal",
    "reciprocal_no_nan",
    "reduce_all",
    "reduce_any",
    "reduce_euclidean_norm",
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
    "scalar_mul",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_sum",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softmax",
    "softplus",
    "softsign",
    "sqrt",
    "square",
    "squared_difference",
    "subtract",
    "tan",
    "tanh",
    "top_k",
    "truediv",
    "unsorted_segment_max",
    "unsorted_segment_mean",
    "unsorted_segment_min",
    "unsorted_segment_sum",
    "xdivy",
    "xlog1py",
    "xlogy",
    "zero_fraction",
]
__getattr__ = _names.fallback(globals())
