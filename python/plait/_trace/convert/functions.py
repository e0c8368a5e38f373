"""From a callable to one with the same meaning whose control flow can be traced."""

import functools
import logging
import types
import weakref
from typing import Any

from plait import _core
from plait._nest import flatten_fully
from plait._trace import state
from plait._trace.convert import builtins, runtime, source
from plait._trace.effects import on_every_call
from plait._trace.session import CannotStageError, current_session
from plait._trace.state import calls, contents, objects
from plait._trace.user_code import RUNTIME, is_user_code

_BOUND_ITEM = type(_core.as_data(0).item)
_MAY_HAVE_STAND_INS = (types.BuiltinFunctionType, types.FunctionType, type)
_RUNTIME_CELL = types.CellType(runtime)
# Code objects compare by value, without their file, so they are known here by identity.
_converted: dict[int, types.CodeType | None] = {}


def _converted_code(function: types.FunctionType) -> types.CodeType | None:
    code = function.__code__
    if id(code) not in _converted:
        is_new = RUNTIME not in code.co_freevars
        wanted = is_new and is_user_code(code.co_filename, function.__globals__)
        _converted[id(code)] = source.rewritten(function) if wanted else None
        weakref.finalize(code, _converted.pop, id(code), None)
    return _converted[id(code)]


def _convert_function(function: types.FunctionType) -> types.FunctionType:
    code = _converted_code(function)
    if code is None:
        return function
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    cells[RUNTIME] = _RUNTIME_CELL
    closure = tuple(cells[name] for name in code.co_freevars)
    result = types.FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result


def _has_plain_constructor(kind: type) -> bool:
    """Whether calling the class only makes an object, and runs an `__init__` of the user's."""
    initialize = objects.inherited(kind, "__init__")
    return (
        objects.inherited(type(kind), "__call__") is vars(type)["__call__"]
        and objects.inherited(kind, "__new__") is vars(object)["__new__"]
        and type(initialize) is types.FunctionType
        and _converted_code(initialize) is not None
    )


def _construct(kind: type, /, *args: Any, **kwargs: Any) -> Any:
    made: Any = object.__new__(kind)
    _convert_function(objects.inherited(kind, "__init__"))(made, *args, **kwargs)
    return made


def _check_stays_within(target: Any) -> None:
    """A block is traced whether or not it will run, so it may do nothing that cannot be undone."""
    session = current_session()
    if session is None or (name := calls.outside_call(target)) is None:
        return
    if session.open:
        raise CannotStageError(f"it {calls.act_of(name)}")
    # A buffer may be the trace's own, which the observer can tell.
    if (watch := state.current()) and not isinstance(
        getattr(target, "__self__", None), calls.BUFFERS
    ):
        watch.note_act(calls.act_of(name))


def _guarded(target: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For a cheap call whose state cannot be seen. Each later call of the trace repeats it."""
    result = target(*args, **kwargs)
    if any(map(objects.is_symbolic, flatten_fully(result)[0])):
        target.cache_clear()
        raise _core.TracingError(f"{target.__name__} would keep a traced value in its cache.")
    if (watch := state.current()) and all(map(objects.is_atom, (*args, *kwargs.values()))):
        watch.depend_on(functools.partial(target, *args, **kwargs), f"{target.__name__}()")
    return result


def _hides_its_state(target: Any) -> bool:
    is_of_logger = type(target) is types.MethodType and isinstance(target.__self__, logging.Logger)
    if is_of_logger:
        return target.__name__ in ("isEnabledFor", "getEffectiveLevel")
    is_cached = type(target) is contents.CACHED_FUNCTION
    return is_cached and objects.is_user_module(getattr(target, "__module__", "functools"))


def attribute(owner: Any, name: str) -> Any:
    """`owner.name`, with the getter converted if it is a property."""
    kind = type(owner)
    found = objects.inherited(kind, name)
    is_plain = objects.inherited(kind, "__getattribute__") is vars(object)["__getattribute__"]
    if type(found) is not property or not is_plain or hasattr(kind, "__getattr__"):
        return getattr(owner, name)
    return convert(found.fget)(owner)


def convert(target: Any) -> Any:
    """`target` itself if it is a library's, has no source, or cannot be rewritten."""
    if builtins.writes_text(target):
        return functools.partial(on_every_call, target)
    _check_stays_within(target)
    if _hides_its_state(target):
        return functools.partial(_guarded, target)
    kind = type(target)
    if kind in _MAY_HAVE_STAND_INS and (stand_in := builtins.stand_in(target)) is not target:
        return stand_in
    if kind is types.FunctionType:
        if hasattr(target, "dispatch") and (watch := state.current()):
            # It is of `functools.singledispatch`.
            registry = getattr(target, "registry", {})
            watch.depend_on(
                functools.partial(dict, registry), f"what is registered with {target.__name__}"
            )
        return _convert_function(target)
    if kind is types.MethodType:
        return types.MethodType(convert(target.__func__), target.__self__)
    if kind is functools.partial:
        return functools.partial(convert(target.func), *target.args, **target.keywords)
    if issubclass(kind, type) and _has_plain_constructor(target):
        return functools.partial(_construct, target)
    if target is map:
        return lambda function, *items, **options: map(convert(function), *items, **options)
    if kind is _BOUND_ITEM and target.__name__ == "item":
        return functools.partial(builtins.item, target.__self__)
    call = next((vars(base)["__call__"] for base in kind.__mro__ if "__call__" in vars(base)), None)
    if type(call) is types.FunctionType and _converted_code(call) is not None:
        return types.MethodType(_convert_function(call), target)
    return target


def convert_if_tracing(target: Any) -> Any:
    """For a library that is about to call the user's function."""
    return convert(target) if _core.is_tracing() else target
