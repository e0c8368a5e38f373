"""Goes from a trace's roots through what it touched, and guards each thing on the way.

Whatever allows a weak reference is known by identity, and is then a root of its own. Containers,
bound methods and the like are known by what they hold, so an equal one is as good.
"""

import collections
import collections.abc
import enum
import functools
import threading
import types
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from plait import _core
from plait._state import libraries, objects
from plait._state.changes import ALL, Change, Changes
from plait._state.objects import MISSING
from plait._state.program import Op, Program, Subject
from plait._state.record import Moment, Record, Touch

_FIELDS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    slice: ("start", "stop", "step"),
}
# Where decorators keep their functions, and where Python's own mappings keep their entries.
_WRAPPED = ("__wrapped__", "__self__", "__func__")
_STORES = ("data", "maps", "_data")
_COLLECTIONS = (collections.abc.Mapping, collections.abc.Sequence)


class Reach(enum.IntEnum):
    """How much of a container matters, beside what the record says."""

    NOTHING = 0
    ITEMS = 1
    EVERYTHING = 2


def _last_line(code: types.CodeType) -> int:
    inner = [_last_line(c) for c in code.co_consts if isinstance(c, types.CodeType)]
    return max(code.co_firstlineno, *inner, *(line or 0 for _, _, line in code.co_lines()))


def _is_known_by_contents(value: Any) -> bool:
    kind = type(value)
    if kind in _FIELDS or issubclass(kind, (*objects.CONTAINERS, np.generic)):
        return True
    is_open = objects.is_user_class(kind) or objects.is_namespace(kind)
    return is_open and not kind.__weakrefoffset__


class Walk:
    def __init__(self, record: Record, changes: Changes, program: Program) -> None:
        self._record, self._changes, self._program = record, changes, program
        self._pending = collections.deque[tuple[Any, int | None, Subject, Reach]]()
        # These wait, since a function that is yet to be reached may be one that changes them.
        self._cells = collections.deque[tuple[Any, Any, int, Subject]]()
        self._seen: dict[int, tuple[Any, int | None, Reach]] = {}
        self._shared_names: dict[type, dict[str, Moment | None]] = {}
        self._class_names: dict[type, set[str]] = {}
        self._pools: dict[libraries.Library, set[str]] = {}
        for package, codes in record.library_code.items():
            library = libraries.by_package[package]
            pool = self._pools.setdefault(library, set(library.parts))
            for code in codes:
                pool.update(code.co_names, (c for c in code.co_consts if type(c) is str))
            pool -= library.ignored

    def add_root(self, value: Any, label: str, reach: Reach = Reach.NOTHING) -> None:
        if not objects.is_atom(value) and not objects.is_symbolic(value):
            self._pending.append((value, None, Subject(label, None), reach))

    def add_class(self, value: object) -> None:
        """For an object that is the trace's own, though its class is not."""
        if objects.is_user_class(kind := type(value)):
            names = [*self._record.names.get(id(value), ()), *self._names_for(kind)]
            self._visit_class(kind, names, Subject(kind.__name__, None))

    def visit_settings(self, module: types.ModuleType, named: set[str]) -> None:
        values = vars(module).items()
        if names := {
            name: None for name, value in values if name in named and objects.is_atom(value)
        }:
            subject = Subject(module.__name__, None)
            register = self._program.load(
                Op.ATTRIBUTES, self._program.root(module, subject), subject
            )
            self._visit_dict(vars(module), register, subject, Reach.NOTHING, names, "{}.{}")

    def has_seen(self, value: object) -> bool:
        return id(value) in self._seen

    def expect(self, register: int, value: Any, subject: Subject, reach: Reach) -> None:
        """Checks what can be told from the reference alone, and leaves the rest for later."""
        check = functools.partial(self._program.check, old=objects.describe(value))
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
        while self._pending or self._cells:
            if not self._pending:
                self._visit_cell(*self._cells.popleft())
                continue
            value, register, subject, reach = self._pending.popleft()
            if id(value) in self._record.whole:
                reach, subject = (
                    Reach.EVERYTHING,
                    subject._replace(at=self._record.whole[id(value)]),
                )
            _, first, done = self._seen.get(id(value), (None, None, None))
            if first is not None and register is not None and done is not None and reach <= done:
                self._program.check(Op.IS_REGISTER, register, subject, count=first)
            elif done is None or reach > done or register is not None:
                self._seen[id(value)] = value, register, reach
                self._visit(value, register, subject, reach)

    def _visit(self, value: Any, register: int | None, subject: Subject, reach: Reach) -> None:
        kind = type(value)
        for act, at in self._record.streams.get(id(value), ()):
            self._changes.add(act, at)
        if kind is _core.Tensor or objects.is_symbolic(value):
            return
        if issubclass(kind, weakref.ref):
            self.add_root(weakref.ref.__call__(value), subject.label)
            return
        if kind is types.MappingProxyType:
            self.add_root(objects.behind(value), subject.label, Reach.EVERYTHING)
            return
        if kind is types.BuiltinMethodType:
            if not issubclass(type(value.__self__), types.ModuleType):
                self.add_root(value.__self__, subject.label, Reach.EVERYTHING)
            return
        if issubclass(kind, type):
            names = [*self._record.names.get(id(value), ()), *self._names_for(value)]
            self._visit_class(value, names, subject)
            return
        # Loaded only if something is read from it.
        source = functools.cache(
            lambda: self._program.root(value, subject) if register is None else register
        )
        if kind is types.FunctionType:
            self._visit_function(value, source, subject)
        for name in _FIELDS.get(kind, ()):
            self._field(value, source(), name, subject, Reach.EVERYTHING)
        if issubclass(kind, dict):
            self._visit_dict(value, source(), subject, reach, {}, "{}[{!r}]")
        elif issubclass(kind, objects.COLLECTIONS):
            self._visit_collection(value, source(), subject, reach)
        elif issubclass(kind, (*objects.BUFFERS, np.generic)):
            self._visit_buffer(value, source(), subject, reach)
        elif issubclass(kind, _core.Variable):
            flag = subject._replace(label=f"{subject.label}.trainable")
            self._field(value, source(), "trainable", flag, reach)
        is_bare = kind in _FIELDS or issubclass(kind, objects.CONTAINERS)
        if not is_bare or objects.is_user_class(kind):
            self._visit_attributes(value, source, subject, reach)

    def _field(self, value: Any, source: int, name: str, subject: Subject, reach: Reach) -> None:
        register = self._program.load(Op.FIELD, source, subject, name)
        self.expect(register, objects.read(value, name), subject, reach)

    def _is_effect(self, holder: object, key: Any, label: str) -> bool:
        """What the trace changes is not guarded, or every call would trace again."""
        change = self._changes.of(holder).get(key)
        return change is not None and self._changes.is_effect(change, key, label)

    def _visit_function(self, function: Any, source: Any, subject: Subject) -> None:
        code = function.__code__
        if not objects.is_user_module(function.__globals__.get("__name__")):
            return
        self._field(function, source(), "__code__", subject, Reach.NOTHING)
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                label = f"the defaults of {code.co_name}"
                self._field(function, source(), name, Subject(label, subject.at), Reach.ITEMS)
        if id(function.__globals__) in self._record.namespaces and not objects.module_of(
            function.__globals__
        ):
            self.visit_globals(function.__globals__, function)
        for index, name in enumerate(code.co_freevars):
            lines = self._record.cells.get((code.co_filename, name), {})
            own = range(code.co_firstlineno, _last_line(code) + 1)
            touches = [touch for line, touch in lines.items() if line in own]
            cell = function.__closure__[index]
            if not touches:
                continue
            value, first = objects.read(cell, "cell_contents"), touches[0]
            written = next((touch.written for touch in touches if touch.written), None)
            if written is not None and not objects.is_same(value, first.before):
                touch = Touch(cell, first.before, first.first, first.is_tested, written)
                if self._changes.is_effect(Change(touch, value), name, name):
                    self._seen[id(cell)] = cell, None, Reach.NOTHING
            self._cells.append((function, source, index, Subject(name, first.first)))

    def _visit_cell(self, function: Any, source: Any, index: int, subject: Subject) -> None:
        cell = function.__closure__[index]
        if not self.has_seen(cell):
            self._seen[id(cell)] = cell, None, Reach.NOTHING
            closure = self._program.load(Op.FIELD, source(), subject, "__closure__")
            register = self._program.load(Op.ITEM, closure, subject, count=index)
            self._field(cell, register, "cell_contents", subject, Reach.NOTHING)

    def visit_globals(self, namespace: dict[str, Any], function: Any = None) -> None:
        if self.has_seen(namespace):
            return
        self._seen[id(namespace)] = namespace, None, Reach.NOTHING
        subject, program = Subject("", None), self._program
        if (module := objects.module_of(namespace)) is not None:
            register = program.load(Op.ATTRIBUTES, program.root(module, subject), subject)
        elif function is not None:
            register = program.load(
                Op.FIELD, program.root(function, subject), subject, "__globals__"
            )
        else:
            register = program.root(namespace, subject)
        loose = (
            self._record.loose_reads if objects.is_user_module(namespace.get("__name__")) else {}
        )
        names = {
            name: at for name, at in loose.items() if name in namespace and self.has_seen(module)
        }
        self._visit_dict(namespace, register, subject, Reach.NOTHING, names, "{}{}")

    def _names_for(self, kind: type) -> dict[str, Moment | None]:
        """The attributes that may have been read from any object of this class."""
        if kind not in self._shared_names:
            names: dict[str, Moment | None] = {}
            library = libraries.library_of(kind)
            if library is not None:
                names |= dict.fromkeys(self._pools.get(library, ()))
            if library or objects.is_user_class(kind) or objects.is_namespace(kind):
                names |= dict.fromkeys(self._record.functions) | self._record.loose_reads
            if issubclass(kind, _COLLECTIONS):
                names |= dict.fromkeys(_STORES)
            self._shared_names[kind] = names | dict.fromkeys(_WRAPPED)
        return self._shared_names[kind]

    def _visit_attributes(self, value: Any, source: Any, subject: Subject, reach: Reach) -> None:
        kind, record = type(value), self._record
        attributes = objects.attributes_of(value)
        if issubclass(kind, types.ModuleType):
            if attributes is not None and objects.is_user_module(attributes.get("__name__")):
                record.namespaces[id(attributes)] = attributes
            return
        exact, shared = record.names.get(id(value), {}), self._names_for(kind)
        is_users = objects.is_user_class(kind)
        if is_users:
            self._program.check(Op.HAS_TYPE, source(), subject, weakref.ref(kind))
            self._visit_class(kind, [*exact, *shared], subject)
        elif exact:
            self._visit_class(kind, exact, subject)
        library = libraries.library_of(kind)
        is_whole = reach is Reach.EVERYTHING and id(value) in record.whole
        for name in objects.slots_of(kind) if is_users else ():
            label = f"{subject.label}.{name}"
            if (is_whole or name in exact or name in shared) and not self._is_effect(
                value, name, label
            ):
                depth = Reach.NOTHING if name in exact and name not in shared else Reach.EVERYTHING
                self._field(
                    value, source(), name, Subject(label, exact.get(name)), max(depth, reach)
                )
        if attributes is None:
            return
        names = {name: shared[name] for name in attributes if name in shared}
        if is_whole:
            names = dict.fromkeys(
                attributes.keys() - (library.ignored if library else set()), subject.at
            )
        if is_users or library:
            # An attribute of the object would hide that of its class.
            hiding = (
                record.functions | record.loose_reads.keys() | (library.parts if library else set())
            )
            names |= {n: shared.get(n) for n in hiding if objects.inherited(kind, n) is not MISSING}
            for name, at in record.loose_writes.items():
                if name in attributes and name not in record.places.get(id(attributes), ()):
                    self._changes.add(f"changes {subject.label}.{name}", at)
                    names.pop(name, None)
        if names or id(attributes) in record.places or id(attributes) in record.whole:
            op = Op.LOCAL if issubclass(kind, threading.local) else Op.ATTRIBUTES
            register = self._program.load(op, source(), subject, "__dict__")
            is_listed = id(attributes) in record.whole and library is None
            depth = Reach.EVERYTHING if is_listed else Reach.NOTHING
            self._visit_dict(attributes, register, subject, depth, names, "{}.{}")

    def _visit_class(self, kind: type, names: Iterable[str], subject: Subject) -> None:
        """Each of the user's bases is visited too, since `super` goes past an override."""
        for base in kind.__mro__:
            is_users = objects.is_user_class(base)
            if base is not kind and not is_users:
                continue
            done = self._class_names.setdefault(base, set())
            exact = self._record.places.get(id(base), {})
            asked = {*names, *exact} - done
            done |= asked
            own = {name for b in base.__mro__ if objects.is_user_class(b) for name in vars(b)}
            wanted = [
                name
                for name in sorted(asked)
                if name in own
                or name in exact
                or (not is_users and objects.is_atom(objects.inherited(base, name)))
            ]
            for name in own & self._record.loose_writes.keys() - exact.keys():
                if objects.is_atom(objects.inherited(base, name)):
                    self._changes.add(
                        f"changes {base.__name__}.{name}", self._record.loose_writes[name]
                    )
                    wanted = [other for other in wanted if other != name]
            if not wanted:
                continue
            register = self._program.root(base, subject)
            with self._program.group(register, subject):
                for name in wanted:
                    at = exact[name].first if name in exact else self._record.read_of(name)
                    about = Subject(f"{base.__name__}.{name}", at)
                    owners = (b for b in base.__mro__ if name in self._changes.of(b))
                    if not any(self._is_effect(owner, name, about.label) for owner in owners):
                        is_loose = name in self._record.loose_reads
                        self.expect(
                            self._program.load(Op.INHERITED, register, about, name),
                            objects.inherited(base, name),
                            about,
                            Reach.EVERYTHING if is_loose else Reach.NOTHING,
                        )

    def _visit_dict(
        self,
        entries: dict[Any, Any],
        register: int,
        subject: Subject,
        reach: Reach,
        loose: dict[Any, Any],
        form: str,
    ) -> None:
        """All that the entries in `loose` hold may have been read."""
        program, touches = self._program, self._record.places.get(id(entries), {})
        inner = Reach.EVERYTHING if reach is Reach.EVERYTHING else Reach.NOTHING

        def about(key: Any) -> Subject:
            at = touches[key].first if key in touches else loose.get(key) or subject.at
            return Subject(form.format(subject.label, key if objects.is_atom(key) else ...), at)

        effects = {
            k for k in self._changes.of(entries) if self._is_effect(entries, k, about(k).label)
        }
        if reach and not effects and type(entries) is collections.OrderedDict:
            order = program.load(Op.LISTED, register, subject)
            self._visit_items(tuple(entries), order, subject, Reach.NOTHING)
        with program.group(register, subject):
            if reach and not effects:
                first = program.load(Op.PAIRS, register, subject, count=dict.__len__(entries))
                for index, (key, value) in enumerate(list(dict.items(entries))):
                    keys = subject._replace(label=f"a key of {subject.label}")
                    self.expect(first + 2 * index, key, keys, inner)
                    self.expect(first + 2 * index + 1, value, about(key), inner)
                return
            for key in {**touches, **loose, **(dict.fromkeys(dict.keys(entries)) if reach else {})}:
                if key not in effects and objects.is_atom(key):
                    entry, read = about(key), objects.read(entries, key)
                    depth = Reach.EVERYTHING if key in loose else inner
                    self.expect(program.load(Op.ENTRY, register, entry, key), read, entry, depth)

    def _visit_collection(self, value: Any, register: int, subject: Subject, reach: Reach) -> None:
        if self._is_effect(value, ALL, subject.label):
            return
        items = objects.items_of(value)
        if not reach:
            for index, at in self._record.indices.get(id(value), {}).items():
                about = Subject(f"{subject.label}[{index}]", at)
                item = self._program.load(Op.ITEM, register, about, count=index)
                self.expect(
                    item,
                    items[index] if -len(items) <= index < len(items) else MISSING,
                    about,
                    reach,
                )
            return
        if not issubclass(type(value), list | tuple):
            register = self._program.load(Op.LISTED, register, subject)
        inner = Reach.EVERYTHING if reach is Reach.EVERYTHING else Reach.NOTHING
        self._visit_items(items, register, subject, inner)

    def _visit_items(self, items: Any, register: int, subject: Subject, reach: Reach) -> None:
        if all(map(objects.is_atom, items)):
            self._program.check(Op.HAS_ITEMS, register, subject, tuple(items))
            return
        self._program.check(Op.HAS_LENGTH, register, subject, count=len(items))
        for index, item in enumerate(items):
            about = subject._replace(label=f"{subject.label}[{index}]")
            self.expect(
                self._program.load(Op.ITEM, register, about, count=index), item, about, reach
            )

    def _visit_buffer(self, value: Any, register: int, subject: Subject, reach: Reach) -> None:
        kind = type(value)
        reads_elements = bool(reach) or issubclass(kind, np.generic)
        reads_elements = reads_elements and not self._is_effect(value, ALL, subject.label)
        if issubclass(kind, np.ndarray) and (reach or id(value) in self._record.names):
            for name in ("dtype",) if reads_elements else ("dtype", "shape"):
                about = subject._replace(label=f"{subject.label}.{name}")
                field = self._program.load(Op.FIELD, register, about, name)
                self._program.check(Op.HAS_VALUE, field, about, getattr(value, name))
        if reads_elements:
            self._program.check(Op.HAS_DIGEST, register, subject, _core.digest(value))
