"""Looks into Python's objects without running any code of theirs.

Everything here goes by `type`, since a symbolic number tells `isinstance` that it is an int.
"""

import collections
import enum
import gc
import sys
import threading
import types
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from plait import _core
from plait._trace.numbers import Number
from plait._trace.user_code import is_user_code


class _Missing(enum.Enum):
    MISSING = enum.auto()


MISSING: Any = _Missing.MISSING
ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(...)})
BUFFERS = (np.ndarray, bytearray)
COLLECTIONS = (list, tuple, set, frozenset, collections.deque)
CONTAINERS = (dict, *COLLECTIONS, *BUFFERS)
BOUND_IN_C = (types.BuiltinMethodType, types.MethodWrapperType)
_HEAP_TYPE = 1 << 9
# A class's `__mro__` and `__dict__` as Python's own look-up has them, whatever a metaclass says.
bases_of: Callable[[type], tuple[type, ...]] = vars(type)["__mro__"].__get__
entries_of: Callable[[type], Mapping[str, Any]] = vars(type)["__dict__"].__get__


def is_atom(value: object) -> bool:
    """Whether it is immutable, refers to nothing else, and compares by value."""
    if type(value) is tuple:
        return all(map(is_atom, value))
    return type(value) in ATOMS


def is_same(a: object, b: object) -> bool:
    return a is b or (is_atom(a) and is_atom(b) and _core.same_value(a, b))


def is_compiled_function(kind: type) -> bool:
    """Each version of Cython and of nanobind has a class of its own for functions."""
    return kind.__name__ in ("cython_function_or_method", "nb_func")


def is_symbolic(value: Any) -> bool:
    """Whether it has a meaning only inside a trace."""
    kind = type(value)
    return kind is Number or kind is _core.Dim or (kind is _core.Tensor and not value._is_concrete)


def is_user_module(name: object) -> bool:
    package = str(name).partition(".")[0]
    return package not in sys.stdlib_module_names and is_user_code("", {"__name__": name})


def is_user_class(kind: type) -> bool:
    if not kind.__flags__ & _HEAP_TYPE:
        return False
    # These are where a class seems to come from if `exec` or a factory made it.
    return kind.__module__ in ("builtins", "types") or is_user_module(kind.__module__)


def is_namespace(kind: type) -> bool:
    """Whether its objects are bags of values, which libraries read without naming a field."""
    return (
        issubclass(kind, types.SimpleNamespace)
        or (kind.__module__, kind.__name__) == ("argparse", "Namespace")
        or inherited(kind, "__dataclass_fields__") is not MISSING
    )


def inherited(kind: type, name: str) -> Any:
    for base in bases_of(kind):
        if name in (entries := entries_of(base)):
            return entries[name]
    return MISSING


def has_own_equality(kind: type) -> bool:
    return inherited(kind, "__eq__") is not vars(object)["__eq__"]


def attributes_of(value: Any) -> dict[str, Any] | None:
    kind = type(value)
    if issubclass(kind, threading.local):
        found = threading.local.__getattribute__(value, "__dict__")
    elif kind.__dictoffset__ == 0 or issubclass(kind, type):
        return None
    else:
        try:
            found = object.__getattribute__(value, "__dict__")
        except AttributeError:
            return None
    return found if issubclass(type(found), dict) else None


def is_slot(descriptor: object) -> bool:
    return type(descriptor) is types.MemberDescriptorType


_slots: weakref.WeakKeyDictionary[type, list[str]] = weakref.WeakKeyDictionary()


def slots_of(kind: type) -> list[str]:
    if kind not in _slots:
        members = (item for base in bases_of(kind) for item in entries_of(base).items())
        _slots[kind] = [name for name, x in members if is_slot(x) and not name.startswith("__")]
    return _slots[kind]


def read(holder: Any, key: Any) -> Any:
    """An entry of a dict, an attribute of a class, or a field that C implements."""
    if issubclass(type(holder), dict):
        return dict.get(holder, key, MISSING)
    if issubclass(type(holder), type):
        return inherited(holder, key)
    try:
        return object.__getattribute__(holder, key)
    except (AttributeError, ValueError):
        return MISSING


def items_of(container: Any) -> list[Any]:
    """The values of a dict, or the items of a collection."""
    if issubclass(type(container), dict):
        return list(dict.values(container))
    base: Any = next(base for base in COLLECTIONS if issubclass(type(container), base))
    return list(base.__iter__(container))


def describe(value: Any) -> str:
    if value is MISSING:
        return "nothing"
    if is_atom(value) or issubclass(type(value), np.generic | enum.Enum):
        is_huge = type(value) is int and value.bit_length() > 256
        text = "a huge int" if is_huge else repr(value)
        return text if len(text) <= 60 else f"{text[:57]}..."
    return f"the {type(value).__name__} at {id(value):#x}"


def unproxied(value: Any) -> Any:
    """What a weak proxy stands for, or else the value itself."""
    if type(value) not in weakref.ProxyTypes:
        return value
    try:
        return value.__reduce_ex__.__self__
    except (ReferenceError, AttributeError):
        return MISSING


def behind(proxy: Any) -> Any:
    """The mapping that a proxy or a view shows."""
    return gc.get_referents(proxy)[0]


def module_of(namespace: dict[str, Any]) -> types.ModuleType | None:
    module = sys.modules.get(str(namespace.get("__name__")))
    return module if module is not None and attributes_of(module) is namespace else None
