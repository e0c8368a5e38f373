"""`tf.debugging`. In a traced function, a check runs on every call."""

from collections.abc import Callable
from typing import Any

import plait
from plait._trace.effects import formatted, raise_on_every_call
from plait.tf import _names, errors
from plait.tf._dtypes import as_dtype
from plait.tf._shapes import TensorShape

_Error = errors._variant(AssertionError)


def _check(holds: Any, message: Any, condition: str, *shown: Any) -> None:
    parts = [*([] if message is None else [message]), condition, *shown]

    def fail() -> None:
        raise_on_every_call(_Error(formatted(lambda *values: " ".join(map(str, values)), *parts)))

    plait.cond(plait.all(holds), lambda: None, fail)


def Assert(condition: Any, data: Any, summarize: Any = None, name: str | None = None) -> None:
    _check(condition, None, "The assertion failed:", *data)


def _comparing(name: str, compare: Callable[[Any, Any], Any], symbol: str) -> Callable[..., None]:
    def check(x: Any, y: Any, message: Any = None, summarize: Any = None, name: Any = None) -> None:
        _check(compare(x, y), message, f"x {symbol} y does not hold:", "x =", x, "y =", y)

    check.__name__ = check.__qualname__ = name
    return check


def _of_sign(name: str, compare: Callable[[Any, Any], Any], symbol: str) -> Callable[..., None]:
    def check(x: Any, message: Any = None, summarize: Any = None, name: Any = None) -> None:
        _check(compare(x, 0), message, f"x {symbol} 0 does not hold:", "x =", x)

    check.__name__ = check.__qualname__ = name
    return check


assert_equal = _comparing("assert_equal", plait.equal, "==")
assert_none_equal = _comparing("assert_none_equal", plait.not_equal, "!=")
assert_less = _comparing("assert_less", plait.less, "<")
assert_less_equal = _comparing("assert_less_equal", plait.less_equal, "<=")
assert_greater = _comparing("assert_greater", plait.greater, ">")
assert_greater_equal = _comparing("assert_greater_equal", plait.greater_equal, ">=")
assert_positive = _of_sign("assert_positive", plait.greater, ">")
assert_negative = _of_sign("assert_negative", plait.less, "<")
assert_non_negative = _of_sign("assert_non_negative", plait.greater_equal, ">=")
assert_non_positive = _of_sign("assert_non_positive", plait.less_equal, "<=")


def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    message: Any = None,
    summarize: Any = None,
    name: str | None = None,
) -> None:
    """Each tolerance is by default ten times the dtype's epsilon."""
    gap = plait.abs(plait.subtract(x, y))
    default = 10 * float(as_dtype(gap.dtype)._limits().eps)
    bound = (default if atol is None else atol) + (default if rtol is None else rtol) * plait.abs(y)
    _check(gap < bound, message, "x is not near y:", "x =", x, "y =", y)


def assert_rank(x: Any, rank: int, message: Any = None, name: str | None = None) -> None:
    TensorShape(plait.asarray(x).shape).assert_has_rank(int(rank))


def check_numerics(tensor: Any, message: str, name: str | None = None) -> plait.Tensor:
    _check(plait.isfinite(tensor), message, "The tensor has a NaN or an infinity.")
    return plait.asarray(tensor)


def assert_all_finite(x: Any, message: str, name: str | None = None) -> plait.Tensor:
    return check_numerics(x, message)


__all__ = ["Assert", "check_numerics", *(name for name in dir() if name.startswith("assert_"))]
__getattr__ = _names.fallback(globals())
