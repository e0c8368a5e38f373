"""What the user's code touched while it was traced, and how each thing was before that."""

import contextvars
import types
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from plait import _core
from plait._trace.state import objects


class Moment(NamedTuple):
    file: str
    line: int
    tick: int
    # In a constructor, or while ops run at once, as they do in a layer's `build`.
    is_building: bool

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass
class Touch:
    """Of an entry or an attribute, or of a container, which `before` is then a snapshot of."""

    holder: Any
    before: Any
    first: Moment
    # Whether the code first looked at it in a way that shows it to be unset.
    is_tested: bool = False
    written: Moment | None = None


def snapshot(container: Any) -> Any:
    if issubclass(type(container), objects.BUFFERS):
        return _core.digest(container)
    if issubclass(type(container), dict):
        return dict(dict.items(container))
    return objects.items_of(container)


@dataclass
class Record:
    """Objects go by `id`. Each is also held, so that no other can take its id meanwhile."""

    held: dict[int, Any] = field(default_factory=dict)
    # By holder, then by key. A holder is a dict, a class, or an object with slots.
    places: dict[int, dict[Any, Touch]] = field(default_factory=dict)
    containers: dict[int, Touch] = field(default_factory=dict)
    # The attributes asked of each object, and the indices asked of each list or tuple.
    names: dict[int, dict[str, Moment]] = field(default_factory=dict)
    indices: dict[int, dict[int, Moment]] = field(default_factory=dict)
    # Objects of which any part may have been read.
    whole: dict[int, Moment] = field(default_factory=dict)
    # Attributes that were read from, or set on, an object that is not known.
    loose_reads: dict[str, Moment] = field(default_factory=dict)
    loose_writes: dict[str, Moment] = field(default_factory=dict)
    # A frame does not show its cells, so these go by file and name, and then by line.
    cells: dict[tuple[str, str], dict[int, Touch]] = field(default_factory=dict)
    # Globals, by their id, and the names of the user's functions that ran.
    namespaces: dict[int, dict[str, Any]] = field(default_factory=dict)
    functions: set[str] = field(default_factory=set)
    context_variables: set[contextvars.ContextVar[Any]] = field(default_factory=set)
    library_code: dict[str, list[types.CodeType]] = field(default_factory=dict)
    # What cannot be replayed, and the generators and iterators whose use cannot if they are old.
    acts: list[tuple[str, Moment]] = field(default_factory=list)
    streams: dict[int, list[tuple[str, Moment]]] = field(default_factory=dict)
    # Whether any of the user's code that ran has a `try` or a `with`.
    may_catch: bool = False
    write_count: int = 0

    def hold(self, value: object) -> int:
        self.held[id(value)] = value
        return id(value)

    def read_of(self, name: str) -> Moment | None:
        """Where this attribute was first asked of any object."""
        asked = (names[name] for names in self.names.values() if name in names)
        return next(asked, self.loose_reads.get(name))

    def place(self, holder: Any, key: Any, at: Moment, *, write: bool, test: bool) -> Any:
        value = objects.read(holder, key)
        touches = self.places.setdefault(id(holder), {})
        if key not in touches:
            touches[key] = Touch(holder, value, at, test and not write)
        if write:
            touches[key].written = at
            self.write_count += 1
        return value

    def container(self, value: Any, at: Moment, *, write: bool = False) -> None:
        if id(value) not in self.containers:
            self.containers[id(value)] = Touch(value, snapshot(value), at)
        if write:
            self.containers[id(value)].written = at
            self.write_count += 1

    def use_whole(self, value: Any, at: Moment) -> None:
        pending = [value]
        while pending:
            value = pending.pop()
            if id(value) in self.whole:
                continue
            self.whole[self.hold(value)] = at
            kind = type(value)
            if issubclass(kind, objects.CONTAINERS):
                self.container(value, at)
                if not issubclass(kind, objects.BUFFERS):
                    items = objects.items_of(value)
                    pending += [x for x in items if issubclass(type(x), objects.CONTAINERS)]
            elif (attributes := objects.attributes_of(value)) is not None:
                self.container(attributes, at)
