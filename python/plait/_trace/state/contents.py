"""What an object of any class holds: how to read that, compare it, and put it back."""

import array
import collections
import contextvars
import copy
import ctypes
import enum
import functools
import logging
import random
import re
import threading
import types
import weakref
from typing import Any, NamedTuple

import numpy as np

from plait import _core
from plait._trace.numbers import Number
from plait._trace.state import objects
from plait._trace.state.objects import MISSING


class Role(enum.Enum):
    # Holds nothing that a program can change and then see.
    INERT = enum.auto()
    # A function, a class or a module.
    CODE = enum.auto()
    # Only what it wraps matters.
    WRAPPER = enum.auto()
    # Holds nothing that can change but its attributes, if it has any.
    FIXED = enum.auto()
    PLACES = enum.auto()
    WHOLE = enum.auto()


INERT = objects.ATOMS | {_core.Dim, Number, type(MISSING), types.CodeType, types.FrameType}
_INERT_BASES = (
    *(np.generic, np.dtype, np.ufunc, re.Pattern, logging.Logger, types.TracebackType),
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.MethodDescriptorType),
)
# Other threads change these, so they are never put back. A call of one is an act of its own.
_CONCURRENT = frozenset(
    {"threading", "_thread", "queue", "_queue", "multiprocessing", "concurrent", "asyncio", "_abc"}
)
CACHED_FUNCTION = type(functools.cache(len))
_FLAGS = (_core.Variable, threading.Event, contextvars.ContextVar)
_GENERATORS = (np.random.BitGenerator, np.random.RandomState, random.Random)
_BUFFERS = (*objects.BUFFERS, array.array)
_POINTER = ctypes.sizeof(ctypes.c_void_p)
# A larger array is compared by its digest, and cannot be put back.
_MOST_BYTES_COPIED = 16 << 20

_roles: weakref.WeakKeyDictionary[type, Role] = weakref.WeakKeyDictionary()


def role_of(kind: type) -> Role:
    role = _roles.get(kind)
    if role is None:
        role = _roles[kind] = _find_role(kind)
    return role


def _find_role(kind: type) -> Role:
    module = str(kind.__module__)
    if issubclass(kind, type | types.ModuleType | types.FunctionType):
        return Role.CODE
    if issubclass(kind, (*_FLAGS, *_GENERATORS)):
        return Role.WHOLE
    if issubclass(
        kind, (tuple, frozenset, _core.Tensor, threading.local, weakref.ref, str, int, float)
    ):
        return Role.FIXED
    if kind in INERT or issubclass(kind, _INERT_BASES) or module.partition(".")[0] in _CONCURRENT:
        return Role.INERT
    if objects.is_compiled_function(kind):
        return Role.INERT
    is_own = module.startswith(("plait._", "plait.data", "plait.summary", "plait.tf._functions"))
    if kind is CACHED_FUNCTION or (is_own and not hasattr(kind, "_is_users_state")):
        return Role.WRAPPER
    if issubclass(kind, dict | list | types.CellType):
        return Role.PLACES
    # Those of a class that is written in C may be read-only.
    slots = [
        name
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for name, x in vars(base).items()
        if objects.is_slot(x)
    ]
    words = range(object.__basicsize__, kind.__basicsize__, _POINTER)
    fields = [at for at in words if at not in (kind.__dictoffset__, kind.__weakrefoffset__)]
    return Role.WHOLE if len(fields) > len(slots) else Role.PLACES if slots else Role.FIXED


# Places


def entries_of(holder: Any) -> dict[Any, Any]:
    kind = type(holder)
    if issubclass(kind, dict):
        return dict(_base_of(holder).items(holder)) if kind is not dict else holder.copy()
    if issubclass(kind, list):
        return dict(enumerate(list.__iter__(holder)))
    if issubclass(kind, type):
        return dict(vars(holder))
    if kind is types.CellType:
        found = {None: objects.read(holder, "cell_contents")}
    else:
        found = {name: objects.read(holder, name) for name in objects.slots_of(kind)}  # type: ignore[misc]
    return {key: value for key, value in found.items() if value is not MISSING}


def _base_of(holder: Any) -> Any:
    """Whose methods to use, so that no code of a subclass runs."""
    bases = (collections.OrderedDict, dict, list, set, collections.deque, type)
    return next((base for base in bases if issubclass(type(holder), base)), object)


def write(holder: Any, key: Any, value: Any) -> None:
    """MISSING removes the place."""
    base = _base_of(holder)
    if base is type or base is object:
        name = "cell_contents" if key is None else key
        if value is not MISSING:
            base.__setattr__(holder, name, value)
        elif key in entries_of(holder):
            base.__delattr__(holder, name)
    elif value is MISSING:
        base.pop(holder, key, None)
    else:
        base.__setitem__(holder, key, value)


def refill(holder: Any, entries: dict[Any, Any]) -> None:
    """For a list or a dict."""
    base = _base_of(holder)
    base.clear(holder)
    if base is list:
        base.extend(holder, entries.values())
    for key, value in entries.items() if base is not list else ():
        base.__setitem__(holder, key, value)


# Wholes


class Saved(NamedTuple):
    # Compared by value, and by identity.
    state: Any
    parts: list[Any]
    backup: Any = None


def _state_of(value: Any, to_restore: bool) -> Saved:
    kind = type(value)
    if issubclass(kind, set | collections.deque):
        return Saved(None, objects.items_of(value))
    if issubclass(kind, np.ndarray):
        # A write through another view of it shows in that view.
        digest = _core.digest(value) if value.flags.writeable or not to_restore else None
        return Saved((value.shape, value.dtype, digest), [])
    if issubclass(kind, _BUFFERS):
        return Saved(bytes(value), [])
    if issubclass(kind, _core.Variable):
        return Saved(value.trainable, [])
    if issubclass(kind, threading.Event):
        return Saved(value.is_set(), [])
    if issubclass(kind, contextvars.ContextVar):
        return Saved(None, [value.get(MISSING)])
    if issubclass(kind, types.GeneratorType):
        frame = value.gi_frame
        return Saved(frame and frame.f_lasti, list(frame.f_locals.values()) if frame else [])
    # Where C keeps an iterator's position or a random generator's state.
    memory = bytearray(ctypes.string_at(id(value), kind.__basicsize__))
    for at in (kind.__dictoffset__, kind.__weakrefoffset__):
        if at > 0:
            memory[at : at + _POINTER] = bytes(_POINTER)
    return Saved(memory[object.__basicsize__ :], [])


def save(value: Any, to_restore: bool) -> Saved:
    saved, kind = _state_of(value, to_restore), type(value)
    if to_restore and issubclass(kind, np.ndarray):
        is_small = value.flags.writeable and value.nbytes <= _MOST_BYTES_COPIED
        return saved._replace(backup=np.array(value, subok=False) if is_small else None)
    if to_restore and issubclass(kind, _GENERATORS) and not issubclass(kind, random.SystemRandom):
        return saved._replace(backup=copy.copy(value))
    return saved


def is_as_saved(value: Any, saved: Saved, to_restore: bool) -> bool:
    state, parts, _ = _state_of(value, to_restore)
    same_parts = len(parts) == len(saved.parts) and all(map(objects.is_same, parts, saved.parts))
    return bool(state == saved.state) and same_parts


def restore(value: Any, saved: Saved) -> None:
    """Does nothing to an iterator, or to anything else that offers no way back."""
    kind = type(value)
    if issubclass(kind, set | collections.deque):
        base = _base_of(value)
        base.clear(value)
        (base.update if base is set else base.extend)(value, saved.parts)
    elif issubclass(kind, _core.Variable):
        value.trainable = saved.state
    elif issubclass(kind, bytearray):
        value[:] = saved.state
    elif issubclass(kind, np.ndarray):
        if saved.backup is not None and value.shape == saved.backup.shape:
            np.copyto(value.view(np.ndarray), saved.backup)
    elif saved.backup is not None:
        value.__setstate__(saved.backup.__getstate__())


def parts_of_buffer(value: Any) -> list[Any]:
    is_of_objects = issubclass(type(value), np.ndarray) and value.dtype == object
    return list(value.flat) if is_of_objects else []
