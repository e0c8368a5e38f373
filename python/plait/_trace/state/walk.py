"""Goes from a trace's roots through what it touched, and guards each thing on the way.

Whatever allows a weak reference is known by identity, and is then a root of its own. Containers,
bound methods and the like are known by what they hold, so an equal one is as good.
"""

import collections
import collections.abc
import contextvars
import enum
import functools
import io
import threading
import types
import weakref
from typing import Any

import numpy as np

from plait import _core
from plait._trace.state import attributes, containers, contents, functions, libraries, objects
from plait._trace.state.changes import Changes
from plait._trace.state.objects import MISSING
from plait._trace.state.program import Op, Program, Reach, Subject
from plait._trace.state.record import Moment, Record
from plait._trace.state.snapshot import Snapshot

_FIELDS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    slice: ("start", "stop", "step"),
}
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_HOLDING = (contents.Role.FIXED, contents.Role.PLACES, contents.Role.WHOLE)
# These have guards of their own, or are streams.
_UNGUARDED = (
    threading.local,
    contextvars.ContextVar,
    io.IOBase,
    collections.abc.Iterator,
    enum.Enum,
)


def _is_known_by_contents(value: Any) -> bool:
    kind = type(value)
    if kind in _FIELDS or issubclass(kind, (*objects.CONTAINERS, np.generic)):
        return True
    if kind.__weakrefoffset__ or objects.is_namespace(kind):
        return not kind.__weakrefoffset__
    if not all(map(objects.is_user_class, kind.__mro__[:-1])) or kind is object:
        return False
    # To be known by identity it must be held, which is harmless only if it leads nowhere.
    fields = [objects.read(value, name) for name in objects.slots_of(kind)]
    return not all(map(objects.is_atom, [*fields, *(objects.attributes_of(value) or {}).values()]))


class _Unchanged:
    __slots__ = ("snapshot",)

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @property
    def holds(self) -> bool:
        return not any(self.snapshot.changes())


class Walk:
    def __init__(self, record: Record, changes: Changes, program: Program, start: Snapshot) -> None:
        self._start = start
        self.record, self.changes, self.program = record, changes, program
        self._pending = collections.deque[tuple[Any, int | None, Subject, Reach]]()
        # These wait, since a function that is yet to be reached may be one that changes them.
        self.cells = collections.deque[tuple[Any, Any, int, Subject]]()
        self.seen: dict[int, tuple[Any, int | None, Reach]] = {}
        self.shared_names: dict[type, dict[str, Moment | None]] = {}
        self.class_names: dict[type, set[str]] = {}
        self.pools: dict[libraries.Library, set[str]] = {}
        for package, codes in record.library_code.items():
            library = libraries.by_package[package]
            pool = self.pools.setdefault(library, set(library.parts))
            for code in codes:
                pool.update(code.co_names, (c for c in code.co_consts if type(c) is str))
            pool -= library.ignored

    @functools.cached_property
    def _overwritten(self) -> set[int]:
        """The holders in which the trace replaced a value. One that it only added to is a cache."""
        changed = self._start.changes().places
        return {p.holder for p in changed if type(self._start.before(p)) in (bool, int, float, str)}

    def add_root(self, value: Any, label: str, reach: Reach = Reach.NOTHING) -> None:
        if not (objects.is_atom(value) or objects.is_symbolic(value) or value is MISSING):
            self._pending.append((value, None, Subject(label, None), reach))

    def has_seen(self, value: object) -> bool:
        return id(value) in self.seen

    def expect(self, register: int, value: Any, subject: Subject, reach: Reach) -> None:
        """Checks what can be told from the reference alone, and leaves the rest for later."""
        check = functools.partial(self.program.check, old=objects.describe(value))
        if value is MISSING:
            check(Op.IS_MISSING, register, subject)
        elif objects.is_atom(value):
            check(Op.HAS_VALUE, register, subject, value)
        elif _is_known_by_contents(value):
            check(Op.HAS_TYPE, register, subject, weakref.ref(type(value)))
            self._pending.append((value, register, subject, reach))
        else:
            if type(value).__weakrefoffset__:
                check(Op.IS_TARGET, register, subject, weakref.ref(value))
            else:
                check(Op.IS, register, subject, value)
            self._pending.append((value, None, subject, Reach.NOTHING))

    def run(self) -> None:
        while self._pending or self.cells:
            if not self._pending:
                functions.visit_cell(self, *self.cells.popleft())
                continue
            value, register, subject, reach = self._pending.popleft()
            if id(value) in self.record.whole:
                reach, subject = (
                    Reach.EVERYTHING,
                    subject._replace(at=self.record.whole[id(value)]),
                )
            _, first, done = self.seen.get(id(value), (None, None, None))
            if first is not None and register is not None and done is not None and reach <= done:
                self.program.check(Op.IS_REGISTER, register, subject, count=first)
            elif done is None or reach > done or register is not None:
                self.seen[id(value)] = value, register, reach
                self._visit(value, register, subject, reach)

    def _visit(self, value: Any, register: int | None, subject: Subject, reach: Reach) -> None:
        kind = type(value)
        for act, at in self.record.streams.get(id(value), ()):
            self.changes.add(act, at)
        if kind is _core.Tensor or objects.is_symbolic(value):
            return
        if issubclass(kind, weakref.ref):
            self.add_root(weakref.ref.__call__(value), subject.label)
            return
        if kind in weakref.ProxyTypes:
            self.add_root(objects.unproxied(value), subject.label)
            return
        if issubclass(kind, enum.Enum):
            self.add_root(objects.read(value, "_value_"), subject.label, Reach.EVERYTHING)
        if kind is types.MappingProxyType or kind in _VIEWS:
            self.add_root(objects.behind(value), subject.label, Reach.EVERYTHING)
            return
        if kind in objects.BOUND_IN_C:
            if not issubclass(type(value.__self__), types.ModuleType):
                self.add_root(value.__self__, subject.label, Reach.EVERYTHING)
            return
        if issubclass(kind, type):
            names = [*self.record.names.get(id(value), ()), *attributes.names_for(self, value)]
            attributes.visit_class(self, value, names, subject)
            if id(kind) in self.record.places:
                attributes.visit_class(self, kind, (), subject)
            return
        source = functools.cache(
            lambda: self.program.root(value, subject) if register is None else register
        )
        if kind is types.FunctionType:
            functions.visit_function(self, value, source, subject)
        for name in _FIELDS.get(kind, ()):
            self.field(value, source(), name, subject, Reach.EVERYTHING)
        if issubclass(kind, dict):
            containers.visit_dict(self, value, source(), subject, reach, {}, "{}[{!r}]")
        elif issubclass(kind, objects.COLLECTIONS):
            containers.visit_collection(self, value, source(), subject, reach)
        elif issubclass(kind, (*objects.BUFFERS, np.generic)):
            containers.visit_buffer(self, value, source(), subject, reach)
        elif issubclass(kind, _core.Variable):
            flag = subject._replace(label=f"{subject.label}.trainable")
            self.field(value, source(), "trainable", flag, reach)
        if subject.at is not None or id(value) in self.record.names:
            self._visit_unknown(value, subject)
        is_bare = kind in _FIELDS or issubclass(kind, objects.CONTAINERS)
        if not is_bare or objects.is_user_class(kind):
            attributes.visit_attributes(self, value, source, subject, reach)

    def _visit_unknown(self, value: Any, subject: Subject) -> None:
        """An object whose code was not followed is guarded on all that it holds."""
        kind = type(value)
        if (
            contents.role_of(kind) not in _HOLDING
            or kind in _FIELDS
            or id(value) in self.record.streams
        ):
            return
        if objects.is_user_class(kind) or objects.is_namespace(kind) or libraries.library_of(kind):
            return
        is_guarded = issubclass(
            kind, (*objects.CONTAINERS, np.generic)
        ) and not objects.attributes_of(value)
        is_own = kind.__module__.startswith("plait.") and not hasattr(kind, "_is_guarded_whole")
        if is_guarded or is_own or issubclass(kind, _UNGUARDED):
            return
        unchanged = _Unchanged(Snapshot([(value, subject.label)], only_data=True))
        if subject.at is not None and any(map(unchanged.snapshot.has_id, self._overwritten)):
            return self.changes.add(f"changes {subject.label}", subject.at)
        holds = self.program.load(Op.FIELD, self.program.root(unchanged, subject), subject, "holds")
        self.program.check(Op.HAS_VALUE, holds, subject, True)

    def field(self, value: Any, source: int, name: str, subject: Subject, reach: Reach) -> None:
        register = self.program.load(Op.FIELD, source, subject, name)
        self.expect(register, objects.read(value, name), subject, reach)

    def is_effect(self, holder: object, key: Any, label: str) -> bool:
        """What the trace changes is not guarded, or every call would trace again."""
        change = self.changes.of(holder).get(key)
        return change is not None and self.changes.is_effect(change, key, label)
