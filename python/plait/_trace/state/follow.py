"""Follows a chain from a frame's variables, and notes in the record what it passes through."""

import contextvars
import functools
import inspect
import operator
import sys
import types
from typing import Any

from plait import _core
from plait._trace import text
from plait._trace.numbers import Number
from plait._trace.session import current_session
from plait._trace.state import objects, streams
from plait._trace.state.chains import ENTROPY, Chain, Link, Mode, Root, Use
from plait._trace.state.objects import MISSING
from plait._trace.state.record import Moment, Record, Touch
from plait._trace.user_code import RUNTIME

_INERT = objects.ATOMS | {_core.Tensor, _core.Dim, Number, type(MISSING)}
_LAYOUT = frozenset({"shape", "ndim", "size", "dtype"})
_MUTATORS = {
    *("append", "appendleft", "extend", "insert", "pop", "popleft", "popitem", "remove", "clear"),
    *("sort", "reverse", "update", "add", "discard", "setdefault", "fill", "put"),
}
_ITEM_GETTERS = (dict.__getitem__, list.__getitem__, tuple.__getitem__)
# A dict may offer its entries as attributes with these.
_ENTRY_HOOKS = (dict.__getitem__, dict.get, dict.__setitem__)
_PACKING = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


def _is_observed(callee: Any) -> bool:
    """Whether what it does with its arguments will be seen."""
    if type(callee) is not types.FunctionType or callee.__code__.co_flags & _PACKING:
        return callee is isinstance or callee is type or callee is id
    return objects.is_user_module(callee.__globals__.get("__name__"))


def _is_served_unseen(kind: type, shared: Any, fallback: Any) -> bool:
    """Whether an attribute comes from code that may read others without being seen to."""
    getter = shared.fget if type(shared) is property else fallback
    is_in_c = callable(getter) and type(getter) is not types.FunctionType
    return is_in_c or type(objects.inherited(kind, "__getattribute__")) is types.FunctionType


def _loses_variables_if_read(code: types.CodeType) -> bool:
    """Python 3.12 sets to None those of a comprehension that is in a class or in `eval`."""
    is_function = code.co_flags & inspect.CO_OPTIMIZED
    return sys.version_info[:2] == (3, 12) and not is_function and bool(code.co_varnames)


class Follower:
    """MISSING stands for any value that cannot be known without running code."""

    def __init__(self, record: Record, frame: types.FrameType, at: Moment) -> None:
        self._record, self._frame, self._at = record, frame, at

    def use(self, use: Use) -> None:
        value = self._value(use.chain, use.mode is Mode.WRITE)
        if type(value) in (str, Number, _core.Dim):
            self._check_stand_in(value, use)
        if type(value) in _INERT or use.mode in (Mode.KEEP, Mode.WRITE):
            return
        if value is ENTROPY:
            self._record.acts.append((streams.DRAWS, self._at))
        elif use.callee is None or not _is_observed(self._value(use.callee)):
            self._escape(value, use.mode is Mode.REFLECT)

    def _check_stand_in(self, value: Any, use: Use) -> None:
        """Ends the attempt where Python would look at the stand-in, and not at its value."""
        callee = use.callee and self._value(use.callee)
        if use.mode is Mode.COMPARE or callee is len:
            text.note_read(value)
        is_converted = RUNTIME in self._frame.f_code.co_freevars
        session = current_session()
        if session and callee is type and type(value) is not str and not is_converted:
            session.refuse_call("code that has no source asks for the type of a symbolic number")

    def _escape(self, value: Any, reflect: bool = False) -> None:
        kind = type(value := objects.unproxied(value))
        if kind in _INERT:
            return
        if kind is functools.partial:
            self._escape(value.func)
        elif kind in objects.BOUND_IN_C and not isinstance(value.__self__, types.ModuleType):
            self._attribute(value.__self__, value.__name__, write=False, test=True)
        if kind is operator.attrgetter:
            for name in ".".join(value.__reduce__()[1]).split("."):
                self._record.loose_reads.setdefault(name, self._at)
        elif reflect or issubclass(kind, objects.CONTAINERS) or objects.is_namespace(kind):
            self._record.use_whole(value, self._at)
        else:
            self._record.names.setdefault(self._record.hold(value), {})
            streams.note_use(self._record, value, self._at)

    def _value(self, chain: Chain, write: bool = False) -> Any:
        value = self._root(chain, write and not chain.links)
        for position, (link, key_chain) in enumerate(chain.links, 1):
            is_last = position == len(chain.links)
            key, test = self._value(key_chain), not (is_last and chain.has_fallback)
            if link is not Link.ATTRIBUTE:
                value = self._item(value, link, key, write and is_last, test)
            elif type(key) is str:
                value = self._attribute(value, key, write and is_last, test)
            else:
                self._escape(value, reflect=True)
                value = MISSING
        return value

    def _root(self, chain: Chain, write: bool) -> Any:
        record, frame, name = self._record, self._frame, chain.name
        if chain.root is Root.CONSTANT:
            return name
        if chain.root is Root.UNKNOWN:
            return MISSING
        if chain.root is Root.MODULE:
            return sys.modules.get(name, MISSING)
        if chain.root in (Root.GLOBAL, Root.GLOBALS):
            record.namespaces[id(frame.f_globals)] = frame.f_globals
            if chain.root is Root.GLOBALS:
                return frame.f_globals
            value = record.place(frame.f_globals, name, self._at, write=write, test=True)
            return frame.f_builtins.get(name, MISSING) if value is MISSING else value
        if _loses_variables_if_read(frame.f_code):
            if chain.root is Root.FREE and (session := current_session()):
                session.refuse_call("Python 3.12 hides what a class with a comprehension reads")
            return MISSING
        value = frame.f_locals.get(name, MISSING)
        if chain.root is Root.FREE:
            lines = record.cells.setdefault((self._at.file, name), {})
            touch = lines.setdefault(chain.line, Touch(None, value, self._at, not write))
            touch.written = self._at if write else touch.written
            record.write_count += write
        return value

    def _attribute(self, value: Any, name: str, write: bool, test: bool) -> Any:
        record, at, kind = self._record, self._at, type(value := objects.unproxied(value))
        if value is MISSING:
            (record.loose_writes if write else record.loose_reads).setdefault(name, at)
        if kind in _INERT:
            return MISSING
        record.names.setdefault(record.hold(value), {}).setdefault(name, at)
        streams.note_use(record, value, at, name)
        if kind is contextvars.ContextVar:
            record.context_variables.add(value)
        if issubclass(kind, type):
            found = record.place(value, name, at, write=write, test=test)
            if found is MISSING and objects.is_user_class(kind):
                found = record.place(kind, name, at, write=False, test=False)
            return MISSING if hasattr(type(found), "__get__") else found
        shared, attributes = objects.inherited(kind, name), objects.attributes_of(value)
        if name == "__class__" and write and (session := current_session()) and session.open:
            session.refuse("it changes the class of an object", session.blamed)
        if name in ("__class__", "__dict__"):
            return kind if name == "__class__" else MISSING if attributes is None else attributes
        if objects.is_slot(shared):
            return record.place(value, name, at, write=write, test=test)
        if objects.is_user_class(kind):
            hook = objects.inherited(kind, "__setattr__" if write else "__getattr__")
            is_absent = shared is MISSING and name not in (attributes or ())
            if any(hook is method for method in _ENTRY_HOOKS) and (write or is_absent):
                return self._item(value, Link.GET, name, write, test)
            if _is_served_unseen(kind, shared, hook if is_absent and not write else None):
                record.use_whole(value, at)
        is_container = issubclass(kind, objects.CONTAINERS)
        if is_container and shared is not MISSING and name not in _LAYOUT:
            record.use_whole(value, at)
            record.container(value, at, write=write or name in _MUTATORS)
        if hasattr(type(shared), "__set__"):
            if write and attributes is not None:
                # A library's setter is not followed, and this is where it most likely writes.
                record.place(attributes, f"_{name}", at, write=True, test=False)
            return MISSING
        if attributes is not None:
            if issubclass(kind, types.ModuleType):
                record.namespaces[id(attributes)] = attributes
            found = record.place(attributes, name, at, write=write, test=test)
            if found is not MISSING:
                return found
        if type(shared) is types.FunctionType:
            return shared
        return MISSING if hasattr(type(shared), "__get__") else shared

    def _item(self, value: Any, link: Link, key: Any, write: bool, test: bool) -> Any:
        record, at, kind = self._record, self._at, type(value := objects.unproxied(value))
        text.note_read(value)
        text.note_read(key)
        is_plain = objects.inherited(kind, "__getitem__") in _ITEM_GETTERS
        if is_plain and issubclass(kind, dict) and objects.is_atom(key):
            is_test = (test and link is not Link.ITEM) or dict.__contains__(value, key)
            return record.place(value, key, at, write=write, test=is_test)
        self._escape(key)
        if is_plain and not issubclass(kind, dict) and link is Link.ITEM and type(key) is int:
            record.container(value, at, write=write)
            if -len(value) <= key < len(value):
                record.indices.setdefault(id(value), {}).setdefault(key, at)
                return value[key]
        self._escape(value)
        if write and issubclass(kind, objects.CONTAINERS):
            record.container(value, at, write=True)
        return MISSING
