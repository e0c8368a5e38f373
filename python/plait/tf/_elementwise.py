"""The ops of `tf.math` on each element."""

import functools
from typing import Any

import plait
from plait import Tensor, _core, nn
from plait._core import as_operand
from plait._dtypes import is_float
from plait.tf import _op
from plait.tf._op import op
from plait.tf._spectrum import magnitude

_unary = functools.partial(_op.unary, __name__)
_binary = functools.partial(_op.binary, __name__)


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


@op
def divide(x: Any, y: Any) -> Tensor:
    """Integers of 32 bits or more give float64."""
    dtype = plait.result_type(as_operand(x), as_operand(y))
    if dtype.kind in "iu" and dtype.itemsize >= 4:
        return plait.asarray(x, "float64") / plait.asarray(y, "float64")
    return plait.divide(x, y)


truediv = divide


def _divide_unless(is_zero: Tensor, x: Any, y: Any) -> Tensor:
    """Where the result is 0 it divides by 1, so that no NaN reaches a gradient."""
    return plait.where(is_zero, 0, plait.divide(x, plait.where(is_zero, 1, y)))


@op
def divide_no_nan(x: Any, y: Any) -> Tensor:
    return _divide_unless(plait.equal(y, 0), x, y)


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
    return _divide_unless(plait.equal(x, 0), x, y)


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
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "ceil",
    "cos",
    "cosh",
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
    "is_finite",
    "is_inf",
    "is_nan",
    "less",
    "less_equal",
    "lgamma",
    "log",
    "log1p",
    "log_sigmoid",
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
    "reciprocal",
    "reciprocal_no_nan",
    "rint",
    "round",
    "rsqrt",
    "scalar_mul",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softplus",
    "softsign",
    "sqrt",
    "square",
    "squared_difference",
    "subtract",
    "tan",
    "tanh",
    "truediv",
    "truncatediv",
    "truncatemod",
    "xdivy",
    "xlog1py",
    "xlogy",
]
