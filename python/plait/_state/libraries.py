"""Libraries whose objects hold settings that a trace depends on, as Keras's layers do."""

import types
from collections.abc import Callable
from typing import Any, NamedTuple


class Library(NamedTuple):
    """Following a library's bytecode would be slow. Instead, each of its objects is guarded on
    every attribute that is named by a function of the library that ran."""

    packages: frozenset[str]
    # Bookkeeping, which changes without changing any result.
    ignored: frozenset[str]
    # Attributes that lead to an object's parts, and are followed even if nothing named them.
    parts: frozenset[str]
    # Modules whose plain globals are settings.
    settings: tuple[types.ModuleType, ...]
    # Gives the library's thread-local state as a plain value. It runs before every call.
    context: Callable[[], object]
    # Is given the `Watch` of each attempt at a trace, before the function runs.
    begin_attempt: Callable[[Any], None]


by_package: dict[str, Library] = {}


def register(library: Library) -> None:
    by_package.update(dict.fromkeys(library.packages, library))


def library_of(kind: type) -> Library | None:
    packages = (str(base.__module__).partition(".")[0] for base in kind.__mro__)
    return next((by_package[package] for package in packages if package in by_package), None)
