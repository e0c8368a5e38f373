"""The values that come out of a branch or a loop in place of the objects that its paths had.

Such a value is equal to the object of the path that is taken, but is not that object. That cannot
matter while none of them changes and none is compared by identity, and this holds a trace to it.
"""

import operator
from typing import Any, NamedTuple

from plait._nest import open_one_level


class Entry(NamedTuple):
    value: Any
    # The site that made it, or None.
    site: Any
    # Each container that must not change, with its items and its structure.
    frozen: list[tuple[Any, Any]]
    # Whether it is of another type on some path, as when an int meets a float.
    is_mixed: bool


class StandIns:
    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._by_id: dict[int, Entry] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, value: Any, originals: tuple[Any, ...], site: Any, is_mixed: bool) -> None:
        containers = (value, *originals) if originals else ()
        entry = Entry(value, site, [(each, open_one_level(each)) for each in containers], is_mixed)
        self._entries.append(entry)
        self._by_id[id(value)] = entry

    def forget_from(self, count: int) -> None:
        """For those of a pass over a block that is not used."""
        for entry in self._entries[count:]:
            self._by_id.pop(id(entry.value), None)
        del self._entries[count:]

    def find(self, value: object) -> Entry | None:
        return self._by_id.get(id(value))

    def first_changed(self) -> Entry | None:
        for entry in self._entries:
            for container, (items, structure) in entry.frozen:
                now: Any = open_one_level(container)
                if now[1] != structure or not all(map(operator.is_, now[0], items)):
                    return entry
        return None
