"""Libraries whose objects hold settings that a trace depends on, as Keras's layers do."""

import contextlib
import functools
import inspect
import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

# The id of a dict of attributes, and a name in it.
Attributes = set[tuple[int, str]]
# Gives the number of blocks being traced that might not run.
Depth = Callable[[], int]


class Library(NamedTuple):
    """Following a library's bytecode would be slow. Instead, each of its objects is guarded on
    every attribute that is named by a function of the library that ran."""

    packages: frozenset[str]
    # Bookkeeping, which changes without changing any result.
    ignored: frozenset[str]
    # Those of them that a block may change without its node having to carry that.
    unwatched: frozenset[str]
    # Attributes that lead to an object's parts, and are followed even if nothing named them.
    parts: frozenset[str]
    # Modules whose plain globals are settings.
    settings: tuple[types.ModuleType, ...]
    # Gives the library's thread-local state as a plain value. It runs before every call.
    context: Callable[[], object]
    # Gives the objects that hold that state.
    roots: Callable[[], list[tuple[Any, str]]]
    # Is entered around the body of a scan. On exit it fills its set with those attributes of the
    # roots whose new values would not make a second iteration differ from the first.
    watch_scan: Callable[[Depth], contextlib.AbstractContextManager[Attributes]]
    # Is given the `Watch` of each attempt at a trace, before the function runs.
    begin_attempt: Callable[[Any], None]


by_package: dict[str, Library] = {}
_libraries: weakref.WeakKeyDictionary[type, Library | None] = weakref.WeakKeyDictionary()


def register(library: Library) -> None:
    by_package.update(dict.fromkeys(library.packages, library))
    _libraries.clear()


def roots() -> list[tuple[Any, str]]:
    return [root for library in set(by_package.values()) for root in library.roots()]


@contextlib.contextmanager
def watch_scan(depth: Depth) -> Iterator[list[Attributes]]:
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(each.watch_scan(depth)) for each in set(by_package.values())]


def _package_of(kind: type) -> str:
    return str(kind.__module__).partition(".")[0]


def library_of(kind: type) -> Library | None:
    try:
        return _libraries[kind]
    except KeyError:
        packages = map(_package_of, kind.__mro__)
        found = next((by_package[package] for package in packages if package in by_package), None)
        return _libraries.setdefault(kind, found)


@functools.lru_cache(maxsize=512)
def _named_by(kind: type) -> frozenset[str]:
    names = set(vars(kind))
    for member in vars(kind).values():
        for method in (member.fget, member.fset) if type(member) is property else (member,):
            if type(method) is types.FunctionType:
                names.update(getattr(inspect.unwrap(method), "__code__", method.__code__).co_names)
    return frozenset(names)


def vocabulary(kind: type) -> set[str]:
    """What the library's own classes call the attributes of this class's objects.

    The user's `model.count` is not among them, even though the library calls some `str.count`.
    """
    bases = (base for base in kind.__mro__ if _package_of(base) in by_package)
    return {name for base in bases for name in _named_by(base)}
