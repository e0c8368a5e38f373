"""Makes a symbolic size act as the int that it stands for, wherever the user's code asks.

Libraries go on seeing a `Dim`: Keras would call `int` on whatever says that it is one, and a
message about a shape should add no guard.
"""

import gc
import operator
from collections.abc import Callable
from typing import Any

from plait import _core
from plait._trace.numbers import Number, lift
from plait._trace.session import current_session
from plait._trace.user_code import is_called_by_user

_expression = _core.Dim.__repr__


def _is_asked_by_user() -> bool:
    return current_session() is not None and is_called_by_user(2)


def _class_of(size: _core.Dim) -> type:
    return int if _is_asked_by_user() else _core.Dim


def _text_of(size: _core.Dim) -> str:
    return str(int(size)) if _is_asked_by_user() else _expression(size)


def _formatted(size: _core.Dim, spec: str) -> str:
    return format(int(size), spec) if spec or _is_asked_by_user() else _expression(size)


def _as_number(size: _core.Dim) -> Any:
    number = lift(size)
    return number if type(number) is Number else int(size)


def _through_number(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(size: _core.Dim, *others: Any) -> Any:
        number = _as_number(size)
        return function(*others, number) if reflected else function(number, *others)

    return method


def _attribute_of(size: _core.Dim, name: str) -> Any:
    if name.startswith("_") or not hasattr(int, name):
        raise AttributeError(f"'int' object has no attribute '{name}'")
    return getattr(int(size), name)


def install() -> None:
    members: dict[str, Any] = {
        "__repr__": _text_of,
        "__format__": _formatted,
        "__getattr__": _attribute_of,
        "__array_ufunc__": Number.__array_ufunc__,
        "__round__": _through_number(round),
        "__invert__": _through_number(operator.invert),
    }
    for name in ("lshift", "rshift", "and", "or", "xor", "divmod"):
        function = divmod if name == "divmod" else getattr(operator, f"__{name}__")
        members[f"__{name}__"] = _through_number(function)
        members[f"__r{name}__"] = _through_number(function, reflected=True)
    # `setattr` would take this name for the class's own class.
    gc.get_referents(vars(_core.Dim))[0]["__class__"] = property(_class_of)
    for name, member in members.items():
        setattr(_core.Dim, name, member)
