"""Guards the attributes of objects and classes that a trace read."""

import collections
import collections.abc
import threading
import types
import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from plait._trace.state import containers, libraries, objects
from plait._trace.state.objects import MISSING
from plait._trace.state.program import Op, Reach, Source, Subject
from plait._trace.state.record import Moment

if TYPE_CHECKING:
    from plait._trace.state.walk import Walk

# Where decorators keep their functions, and where Python's own mappings keep their entries.
_WRAPPED = ("__wrapped__", "__self__", "__func__")
_STORES = ("data", "maps", "_data")
_COLLECTIONS = (collections.abc.Mapping, collections.abc.Sequence)


def names_for(walk: "Walk", kind: type) -> dict[str, Moment | None]:
    """The attributes that may have been read from any object of this class."""
    if kind not in walk.shared_names:
        names: dict[str, Moment | None] = {}
        library = libraries.library_of(kind)
        if library is not None:
            names |= dict.fromkeys(walk.pools.get(library, set()) & libraries.vocabulary(kind))
        if library or objects.is_user_class(kind) or objects.is_namespace(kind):
            names |= dict.fromkeys(walk.record.functions) | walk.record.loose_reads
        if issubclass(kind, _COLLECTIONS):
            names |= dict.fromkeys(_STORES)
        walk.shared_names[kind] = names | dict.fromkeys(_WRAPPED)
    return walk.shared_names[kind]


def visit_attributes(
    walk: "Walk", value: Any, source: Source, subject: Subject, reach: Reach
) -> None:
    kind, record = type(value), walk.record
    attributes = objects.attributes_of(value)
    if issubclass(kind, types.ModuleType):
        if attributes is not None and objects.is_user_module(attributes.get("__name__")):
            record.namespaces[id(attributes)] = attributes
        return
    exact, shared = record.names.get(id(value), {}), names_for(walk, kind)
    is_users = objects.is_user_class(kind)
    if is_users:
        walk.program.check(Op.HAS_TYPE, source(), subject, weakref.ref(kind))
        visit_class(walk, kind, [*exact, *shared], subject)
    elif exact:
        visit_class(walk, kind, exact, subject)
    library = libraries.library_of(kind)
    is_whole = reach is Reach.EVERYTHING and id(value) in record.whole
    for name in objects.slots_of(kind) if is_users else ():
        label = f"{subject.label}.{name}"
        if (is_whole or name in exact or name in shared) and not walk.is_effect(value, name, label):
            depth = Reach.NOTHING if name in exact and name not in shared else Reach.EVERYTHING
            walk.field(value, source(), name, Subject(label, exact.get(name)), max(depth, reach))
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
                walk.changes.add(f"changes {subject.label}.{name}", at)
                names.pop(name, None)
    if names or id(attributes) in record.places or id(attributes) in record.whole:
        op = Op.LOCAL if issubclass(kind, threading.local) else Op.ATTRIBUTES
        register = walk.program.load(op, source(), subject, "__dict__")
        is_listed = id(attributes) in record.whole and library is None
        depth = Reach.EVERYTHING if is_listed else Reach.NOTHING
        containers.visit_dict(walk, attributes, register, subject, depth, names, "{}.{}")


def visit_class(walk: "Walk", kind: type, names: Iterable[str], subject: Subject) -> None:
    """Each of the user's bases is visited too, since `super` goes past an override."""
    for base in objects.bases_of(kind):
        is_users = objects.is_user_class(base)
        if base is not kind and not is_users:
            continue
        done = walk.class_names.setdefault(base, set())
        exact = walk.record.places.get(id(base), {})
        asked = {*names, *exact} - done
        done |= asked
        bases = objects.bases_of(base)
        own = {name for b in bases if objects.is_user_class(b) for name in objects.entries_of(b)}
        wanted = [
            name
            for name in sorted(asked)
            if name in own
            or name in exact
            or (not is_users and objects.is_atom(objects.inherited(base, name)))
        ]
        for name in own & walk.record.loose_writes.keys() - exact.keys():
            if objects.is_atom(objects.inherited(base, name)):
                walk.changes.add(f"changes {base.__name__}.{name}", walk.record.loose_writes[name])
                wanted = [other for other in wanted if other != name]
        if not wanted:
            continue
        register = walk.program.root(base, subject)
        with walk.program.group(register, subject):
            for name in wanted:
                at = exact[name].first if name in exact else walk.record.read_of(name)
                about = Subject(f"{base.__name__}.{name}", at)
                owners = (b for b in bases if name in walk.changes.of(b))
                if not any(walk.is_effect(owner, name, about.label) for owner in owners):
                    is_loose = name in walk.record.loose_reads
                    walk.expect(
                        walk.program.load(Op.INHERITED, register, about, name),
                        objects.inherited(base, name),
                        about,
                        Reach.EVERYTHING if is_loose else Reach.NOTHING,
                    )


def add_class(walk: "Walk", value: object) -> None:
    """For an object that is the trace's own, though its class is not."""
    if objects.is_user_class(kind := type(value)):
        names = [*walk.record.names.get(id(value), ()), *names_for(walk, kind)]
        visit_class(walk, kind, names, Subject(kind.__name__, None))
