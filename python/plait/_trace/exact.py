"""Python's arithmetic on scalar tensors: its results, and its errors in place of NaN or a wrap."""

import functools
import operator
from typing import Any

from plait import _core

_EXACT = {
    "add": _core.exact_add,
    "sub": _core.exact_subtract,
    "mul": _core.exact_multiply,
    "pow": _core.exact_power,
    "lshift": lambda a, b: _core.exact_multiply(a, _core.exact_power(2, b)),
}


def unless(is_outside: _core.Tensor, x: _core.Tensor) -> _core.Tensor:
    """`x`. The program raises Python's domain error instead where `is_outside`."""
    return x * (1 + _core.at_most(is_outside.astype("int64"), 0)).astype(x.dtype)


def whole(x: _core.Tensor) -> _core.Tensor:
    """As int64. Python has no int for NaN or an infinity."""
    return (unless(~(abs(x) < 2.0**63), x) if x.dtype.kind == "f" else x).astype("int64")


def as_in_python(result: _core.Tensor, *operands: _core.Tensor) -> _core.Tensor:
    """Python's functions raise where they would make a NaN, or an infinity of finite numbers."""
    if result.dtype.kind != "f":
        return result
    has_nan = functools.reduce(operator.or_, map(_core.isnan, operands))
    is_finite = functools.reduce(operator.and_, map(_core.isfinite, operands))
    return unless((_core.isnan(result) & ~has_nan) | (_core.isinf(result) & is_finite), result)


def operate(name: str, a: _core.Tensor, b: _core.Tensor) -> Any:
    """Raises where Python would, or would need more than 64 bits."""
    if name in ("truediv", "floordiv", "mod"):
        b = _core.divisor(b)
    exact: Any = _EXACT.get(name) if a.dtype.kind == "i" else None
    result = (exact or getattr(operator, f"__{name}__"))(a, b)
    return as_in_python(result, a, b) if name == "pow" else result


def _halves(x: Any) -> tuple[Any, Any]:
    """Two floats of 26 bits whose sum is `x`, so that their products are exact."""
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


def rounded(x: _core.Tensor, digits: int) -> _core.Tensor:
    """`round(x, digits)`. Scaling may round to a tie, and its error tells the true side of that."""
    scale = 10.0**digits
    scaled, (a, b), (c, d) = x * scale, _halves(x), _halves(scale)
    error = ((a * c - scaled) + a * d + b * c) + b * d
    below = _core.floor(scaled)
    is_false_tie = (scaled - below == 0.5) & (error != 0)
    nearest = _core.where(is_false_tie, below + (error > 0), _core.rint(scaled))
    return _core.where(abs(scaled) < 2.0**52, nearest / scale, x)
