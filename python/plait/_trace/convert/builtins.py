"""Stand-ins for the built-in functions that would otherwise need a symbolic value."""

import builtins
import contextlib
import functools
import logging
import math
import operator
import sys
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from plait import _core
from plait._trace import effects, state
from plait._trace.exact import as_in_python
from plait._trace.numbers import Number, compute, is_number, kind_of, lift, to_kind
from plait._trace.session import CannotStageError, Session, Site, current_session

_FUNCTIONS = (types.FunctionType, types.MethodType, types.BuiltinFunctionType)
_AN_ARRAY = np.empty(0)
_MATH_OPS: dict[str, Callable[..., _core.Tensor]] = {
    name: getattr(_core, name)
    for name in ("sqrt", "exp", "log", "sin", "cos", "tanh", "isnan", "isinf", "isfinite")
}


def _is_symbolic(values: tuple[Any, ...]) -> bool:
    return all(map(is_number, values)) and any(type(lift(value)) is Number for value in values)


def _is_tensor(value: Any) -> bool:
    kind = type(value)
    return issubclass(kind, _core.Operand) or (
        kind is not Number and hasattr(kind, "__plait_tensor__")
    )


def as_number(value: Any) -> Any:
    """A traced tensor of one element as a Number. Anything else stays as it is."""
    if not _core.is_tracing() or not _is_tensor(value):
        return value
    x = _core.as_operand(value)
    return Number.traced(x.reshape(())) if not x._is_concrete and x.size == 1 else value


def _converter(kind: type) -> Callable[..., Any]:
    def convert(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs:
            if kind is int and type(args[0]) is _core.Dim:
                return args[0]
            number = lift(as_number(args[0]))
            if type(number) is Number:
                return to_kind(number, kind)
        return kind(*args, **kwargs)

    return convert


def _extreme(function: Callable[..., Any], beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def on_tensors(a: Any, b: Any) -> _core.Tensor:
        """Python keeps the first unless the second beats it, so a NaN there is passed over."""
        if len({x.ndim if isinstance(x, _core.Operand) else 0 for x in (a, b)}) > 1:
            raise _core.TracingError(f"{function.__name__}: its operands differ in shape.")
        return _core.where(beats(b, a), b, a)

    def of_two(a: Any, b: Any) -> Any:
        if _is_symbolic((a, b)):
            return compute(function, [a, b], function.__name__ + "({}, {})", on_tensors, bool)
        if all(isinstance(x, _core.Operand) or is_number(x) for x in (a, b)) and any(
            type(as_number(x)) is Number for x in (a, b)
        ):
            return on_tensors(a, b)
        return function(a, b)

    def extreme(*args: Any, **kwargs: Any) -> Any:
        return (
            function(*args, **kwargs) if kwargs or len(args) < 2 else functools.reduce(of_two, args)
        )

    return extreme


smallest = _extreme(min, operator.lt)


def item(x: _core.Operand) -> Any:
    number = as_number(x)
    return number if type(number) is Number else x.item()


def truth(value: Any) -> bool | Number:
    """`bool(value)`, as a Number where that is symbolic."""
    if type(value) is Number:
        return to_kind(value, bool)
    if _core.is_tracing() and _is_tensor(value):
        flag = _core.as_predicate(value)
        return bool(flag) if flag._is_concrete else Number.traced(flag)
    return bool(value)


@contextlib.contextmanager
def _running_ahead(session: Session, site: Site) -> Iterator[None]:
    """For code that Python might never reach, and that may therefore do nothing but compute."""
    watch = state.current()
    before = _core.assignments_traced(), watch and watch.write_count
    session.has_staged = session.runs_ahead = True
    try:
        yield
    except Exception as error:
        session.fail(error)
        raise
    if before != (_core.assignments_traced(), watch and watch.write_count):
        raise session.refuse_call("`any` or `all` may stop before an item that has an effect", site)


def _quantifier(decisive: bool) -> Callable[[Iterable[Any]], Any]:
    """`any` or `all`. Only an item that Python can decide on stops it early."""

    def quantify(items: Iterable[Any], /) -> Any:
        result: Any = not decisive
        is_lazy = isinstance(items, Iterator)
        # Python would stop early, and leave the rest of an iterator to whoever else has it.
        may_drain = not is_lazy or getattr(items, "__name__", "") == "<genexpr>"
        with contextlib.ExitStack() as rest:
            for flag in map(truth, items):
                flag = flag if may_drain else bool(flag)
                if flag is decisive:
                    return decisive
                is_first = type(flag) is Number and type(result) is bool
                if is_lazy and is_first and (session := current_session()):
                    rest.enter_context(_running_ahead(session, Site.of_user()))
                result = result | flag if decisive else result & flag
        return result

    return quantify


def contains(value: Any, container: Any) -> Any:
    """`value in container`."""
    is_plain = type(container) in (tuple, list, set, frozenset) and all(map(is_number, container))
    if is_plain and type(as_number(value)) is Number:
        return _quantifier(True)([value == candidate for candidate in container])
    return value in container


def _len(value: Any, /) -> Any:
    return value.shape[0] if isinstance(value, _core.Operand) and value.ndim > 0 else len(value)


def _next(*args: Any) -> Any:
    if args and hasattr(type(args[0]), "__plait_stream__") and hasattr(args[0], "get_next"):
        if len(args) > 1:
            raise NotImplementedError("next: in a traced function it takes no default. Use `for`.")
        return args[0].get_next()
    session = current_session()
    if session is not None and session.open:
        # An item that is taken cannot be put back.
        raise CannotStageError("it takes the next item of a Python iterator")
    return next(*args)


def _math(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*args: Any, **kwargs: Any) -> Any:
        if kwargs or not _is_symbolic(args) or function in (math.floor, math.ceil, math.trunc):
            return function(*args, **kwargs)
        text = f"{function.__name__}({', '.join(['{}'] * len(args))})"
        op = _MATH_OPS.get(function.__name__) if len(args) == 1 else None
        return compute(function, list(args), text, op and (lambda x: as_in_python(op(x), x)), float)

    return apply


def _check_type_is_fixed(value: Any) -> None:
    session = current_session()
    if session and (stand_in := session.stand_ins.find(value)) and stand_in.is_mixed:
        raise session.refuse("the type of one of its results is asked for", stand_in.site)


def _isinstance(value: Any, kinds: Any, /) -> bool:
    if (session := current_session()) and isinstance(_AN_ARRAY, kinds) != isinstance(value, kinds):
        session.check_is_no_array(value, "is asked for its type")
    _check_type_is_fixed(value)
    return isinstance(value, kinds) or (type(value) is _core.Dim and isinstance(0, kinds))


def _hasattr(value: Any, name: str, /) -> bool:
    return hasattr(kind_of(value)() if is_number(value) else value, name)


def _type(*args: Any, **kwargs: Any) -> Any:
    _check_type_is_fixed(args[0] if args else None)
    return kind_of(args[0]) if len(args) == 1 and is_number(args[0]) else type(*args, **kwargs)


_STAND_INS: dict[Any, Callable[..., Any]] = {
    **{kind: _converter(kind) for kind in (bool, int, float)},
    **{f: _math(f) for f in vars(math).values() if isinstance(f, type(math.sqrt))},
    min: smallest,
    max: _extreme(max, operator.gt),
    any: _quantifier(True),
    all: _quantifier(False),
    len: _len,
    isinstance: _isinstance,
    hasattr: _hasattr,
    np.isscalar: lambda element: is_number(element) or np.isscalar(element),
    type: _type,
    next: _next,
    builtins.print: effects.print,
}


_LOGGING = frozenset({"debug", "info", "warning", "error", "critical", "log"})


def writes_text(target: Any) -> bool:
    """Whether it logs, warns, or writes to a standard stream, in a trace."""
    if type(target) not in _FUNCTIONS or not _core.is_tracing():
        return False
    owner = getattr(target, "__self__", None)
    if target.__name__ in _LOGGING:
        return isinstance(owner, logging.Logger) or target.__module__ == "logging"
    is_standard = owner is sys.stdout or owner is sys.stderr
    return target is warnings.warn or (is_standard and target.__name__ in ("write", "flush"))


def stand_in(function: Any) -> Any:
    """For a function or a class. It is itself if it has none."""
    return _STAND_INS.get(function, function) if _core.is_tracing() else function
