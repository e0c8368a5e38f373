"""Guards the parts of dicts, collections and arrays that a trace read."""

import collections
import collections.abc
from typing import TYPE_CHECKING, Any

import numpy as np

from plait import _core
from plait._trace.state import objects
from plait._trace.state.changes import ALL
from plait._trace.state.objects import MISSING
from plait._trace.state.program import Op, Reach, Subject

if TYPE_CHECKING:
    from plait._trace.state.walk import Walk


def visit_dict(
    walk: "Walk",
    entries: dict[Any, Any],
    register: int,
    subject: Subject,
    reach: Reach,
    loose: dict[Any, Any],
    form: str,
) -> None:
    """All that the entries in `loose` hold may have been read."""
    program, touches = walk.program, walk.record.places.get(id(entries), {})
    inner = Reach.EVERYTHING if reach is Reach.EVERYTHING else Reach.NOTHING

    def about(key: Any) -> Subject:
        at = touches[key].first if key in touches else loose.get(key) or subject.at
        return Subject(form.format(subject.label, key if objects.is_atom(key) else ...), at)

    effects = {k for k in walk.changes.of(entries) if walk.is_effect(entries, k, about(k).label)}
    if reach and not effects and type(entries) is collections.OrderedDict:
        order = program.load(Op.LISTED, register, subject)
        _visit_items(walk, tuple(entries), order, subject, Reach.NOTHING)
    with program.group(register, subject):
        if reach and not effects:
            first = program.load(Op.PAIRS, register, subject, count=dict.__len__(entries))
            for index, (key, value) in enumerate(list(dict.items(entries))):
                keys = subject._replace(label=f"a key of {subject.label}")
                walk.expect(first + 2 * index, key, keys, inner)
                walk.expect(first + 2 * index + 1, value, about(key), inner)
            return
        for key in {**touches, **loose, **(dict.fromkeys(dict.keys(entries)) if reach else {})}:
            if key not in effects and objects.is_atom(key):
                entry, read = about(key), objects.read(entries, key)
                depth = Reach.EVERYTHING if key in loose else inner
                walk.expect(program.load(Op.ENTRY, register, entry, key), read, entry, depth)


def visit_collection(
    walk: "Walk", value: Any, register: int, subject: Subject, reach: Reach
) -> None:
    if walk.is_effect(value, ALL, subject.label):
        return
    items = objects.items_of(value)
    if not reach:
        for index, at in walk.record.indices.get(id(value), {}).items():
            about = Subject(f"{subject.label}[{index}]", at)
            item = walk.program.load(Op.ITEM, register, about, count=index)
            walk.expect(
                item,
                items[index] if -len(items) <= index < len(items) else MISSING,
                about,
                reach,
            )
        return
    if not issubclass(type(value), list | tuple):
        register = walk.program.load(Op.LISTED, register, subject)
    inner = Reach.EVERYTHING if reach is Reach.EVERYTHING else Reach.NOTHING
    _visit_items(walk, items, register, subject, inner)


def _visit_items(walk: "Walk", items: Any, register: int, subject: Subject, reach: Reach) -> None:
    if all(map(objects.is_atom, items)):
        walk.program.check(Op.HAS_ITEMS, register, subject, tuple(items))
        return
    walk.program.check(Op.HAS_LENGTH, register, subject, count=len(items))
    for index, item in enumerate(items):
        about = subject._replace(label=f"{subject.label}[{index}]")
        walk.expect(walk.program.load(Op.ITEM, register, about, count=index), item, about, reach)


def visit_buffer(walk: "Walk", value: Any, register: int, subject: Subject, reach: Reach) -> None:
    kind = type(value)
    reads_elements = bool(reach) or issubclass(kind, np.generic)
    reads_elements = reads_elements and not walk.is_effect(value, ALL, subject.label)
    if issubclass(kind, np.ndarray) and (reach or id(value) in walk.record.names):
        for name in ("dtype",) if reads_elements else ("dtype", "shape"):
            about = subject._replace(label=f"{subject.label}.{name}")
            field = walk.program.load(Op.FIELD, register, about, name)
            walk.program.check(Op.HAS_VALUE, field, about, getattr(value, name))
    if reads_elements and issubclass(kind, np.ndarray) and value.dtype == object:
        flat = walk.program.load(Op.FIELD, register, subject, "flat")
        items = walk.program.load(Op.LISTED, flat, subject)
        _visit_items(walk, list(value.flat), items, subject, Reach.EVERYTHING)
    if reads_elements:
        walk.program.check(Op.HAS_DIGEST, register, subject, _core.digest(value))
