"""Functions of floats that ONNX lacks, or that ONNX Runtime has only for float32."""

import math
from collections.abc import Callable

import numpy as np

from plait._export.onnx.basics import cast, expand_dims, reduce, where
from plait._export.onnx.builder import FLOAT32, FLOAT64, Value

Function = Callable[[Value], Value]

# Beyond it, adding 1 to a square changes nothing.
_LARGE = 1e8


def _with_sign_of(x: Value, magnitude: Value) -> Value:
    return where(x < 0, -magnitude, magnitude)


def _at_most(x: Value, limit: float) -> Value:
    return where(x > limit, limit, x)


def log1p(x: Value) -> Value:
    """The quotient undoes the rounding of 1 + x."""
    y = x + 1
    log = y.map("Log")
    return where(y.equals(1), x, where(x > 1, log, log * (x / (y - 1))))


def expm1(x: Value) -> Value:
    y = x.map("Exp")
    return where(y.equals(1), x, where(abs(x) > 1, y - 1, (y - 1) * (x / y.map("Log"))))


def _atan(x: Value) -> Value:
    """Of x >= 0. In float64, the tangent of float32's error is that error to 20 digits."""
    if x.dtype == FLOAT32:
        return x.map("Atan")
    x = _at_most(x, 1e30)
    rough = cast(cast(x, FLOAT32).map("Atan"), FLOAT64)
    sin, cos = rough.map("Sin"), rough.map("Cos")
    return rough + (x * cos - sin) / (cos + x * sin)


def atan2(y: Value, x: Value) -> Value:
    def has_minus(z: Value) -> Value:
        return (z < 0) | (1 / z < 0)

    rise, run = abs(y), abs(x)
    # Two zeros or two infinities have no quotient.
    angle = _atan(where(rise.equals(run), cast(rise > 0, x.dtype), rise / run))
    angle = where(has_minus(x), math.pi - angle, angle)
    return where(has_minus(y), -angle, angle)


def _other_leg(x: Value) -> Value:
    return ((1 - x) * (1 + x)).map("Sqrt")


def _half_exp(x: Value) -> Value:
    """It overflows later than exp(x) / 2."""
    root = (x * 0.5).map("Exp")
    return root * (root * 0.5)


def _sinh(x: Value) -> Value:
    size = abs(x)
    grown = expm1(size)
    return _with_sign_of(x, where(size > 20, _half_exp(size), (grown + grown / (grown + 1)) * 0.5))


def _asinh(x: Value) -> Value:
    size = abs(x)
    near = log1p(size + x * x / (1 + (1 + x * x).map("Sqrt")))
    return _with_sign_of(x, where(size > _LARGE, size.map("Log") + math.log(2), near))


def _acosh(x: Value) -> Value:
    near = log1p((x - 1) + ((x - 1) * (x + 1)).map("Sqrt"))
    return where(x < 1, math.nan, where(x > _LARGE, x.map("Log") + math.log(2), near))


def _atanh(x: Value) -> Value:
    return _with_sign_of(x, 0.5 * log1p(2 * abs(x) / (1 - abs(x))))


def _sigmoid(x: Value) -> Value:
    small = (-abs(x)).map("Exp")
    return where(x < 0, small, 1) / (1 + small)


def _bell_area(start: Value, length: Value) -> Value:
    """(erf(start + length) - erf(start)) * exp(start²), by Gauss-Legendre quadrature."""
    places, weights = np.polynomial.legendre.leggauss(28)
    steps = expand_dims(length, -1) * ((places + 1) / 2)
    heights = (-steps * (steps + 2 * expand_dims(start, -1))).map("Exp")
    return reduce("ReduceSum", heights * (weights / math.sqrt(math.pi)), [-1]) * length


def _scaled_erfc(x: Value) -> Value:
    """erfc(x) * exp(x²) for x >= 0. The area ends where the curve has fallen by exp(-38)."""
    return _bell_area(x, 38 / ((x * x + 38).map("Sqrt") + x))


def erfc(x: Value) -> Value:
    size = _at_most(abs(x), 30)
    tail = _scaled_erfc(size) * (-size * size).map("Exp")
    return where(x < 0, 2 - tail, tail)


def _erf(x: Value) -> Value:
    return where(abs(x) < 1, _bell_area(x.like(0), x), _with_sign_of(x, 1 - erfc(abs(x))))


def _erfinv(y: Value) -> Value:
    """Newton's method: on erf near zero, and on the logarithm of erfc in the tails."""
    size = abs(y)
    is_near = size < 0.5
    log_tail = (1 - size).map("Log")
    # Winitzki's approximation, which has two or three digits.
    log = log1p(-size * size)
    middle = 2 / (math.pi * 0.147) + log * 0.5
    far = ((middle * middle - log / 0.147).map("Sqrt") - middle).map("Sqrt")
    half_root_pi = math.sqrt(math.pi) / 2
    x = where(is_near, size * half_root_pi, far)
    for _ in range(4):
        near_step = (size - _bell_area(x.like(0), x)) * (x * x).map("Exp")
        scaled = _scaled_erfc(x)
        far_step = (scaled.map("Log") - x * x - log_tail) * scaled
        x = x + where(is_near, near_step, far_step) * half_root_pi
    return _with_sign_of(y, where(size.equals(1), math.inf, x))


def cbrt(x: Value) -> Value:
    size = abs(x)
    rough = size.map("Pow", 1 / 3)
    # A third is not exact, so one step of Newton's method follows.
    better = rough + (size / (rough * rough) - rough) / 3
    return _with_sign_of(x, where(better.map("IsNaN"), rough, better))


def hypot(a: Value, b: Value) -> Value:
    a, b = abs(a), abs(b)
    larger, smaller = where(a > b, a, b), where(a > b, b, a)
    ratio = smaller / where(larger.equals(0), 1, larger)
    length = larger * (1 + ratio * ratio).map("Sqrt")
    return where(a.equals(math.inf) | b.equals(math.inf), math.inf, length)


def in_float64(formula: Callable[..., Value]) -> Callable[..., Value]:
    return lambda *xs: cast(formula(*(cast(x, FLOAT64) for x in xs)), xs[0].dtype)


def _own(op: str) -> Function:
    return lambda x: x.map(op)


def _own_in_float32(op: str, otherwise: Function) -> Function:
    return lambda x: x.map(op) if x.dtype == FLOAT32 else otherwise(x)


_ONLY_IN_FLOAT32: dict[str, Function] = {
    "Tan": lambda x: x.map("Sin") / x.map("Cos"),
    "Asin": lambda x: atan2(x, _other_leg(x)),
    "Acos": lambda x: atan2(_other_leg(x), x),
    "Sinh": _sinh,
    "Cosh": lambda x: _half_exp(x) + _half_exp(-x),
    "Asinh": _asinh,
    "Acosh": _acosh,
    "Atanh": _atanh,
    "Sigmoid": _sigmoid,
    "Erf": _erf,
}

# By opcode.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{op: _own(op) for op in ("Floor", "Ceil", "Round", "Sqrt", "Exp", "Log", "Sin", "Cos")},
    **{op: _own_in_float32(op, otherwise) for op, otherwise in _ONLY_IN_FLOAT32.items()},
    "Tanh": _own("Tanh"),
    "Rsqrt": lambda x: x.map("Sqrt").map("Reciprocal"),
    "Expm1": expm1,
    "Log1p": log1p,
    "ErfInv": in_float64(_erfinv),
    "Atan2": atan2,
}
