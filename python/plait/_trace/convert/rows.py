"""What a `for` goes over, where its length may be symbolic."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, MappingView
from typing import Any, NamedTuple

import numpy as np

from plait import _core
from plait._trace.convert.builtins import as_number, smallest, truth
from plait._trace.exact import unless
from plait._trace.numbers import Number, compute, lift

_ENDLESS = 2**63 - 1
# `Listed` is a tuple.
_CONTAINERS = (
    list,
    tuple,
    dict,
    set,
    frozenset,
    str,
    range,
    np.ndarray,
    _core.Operand,
    MappingView,
)


class Rows(NamedTuple):
    """`plain` gives the Python iterable, which needs the length's value."""

    length: Any
    item: Callable[[Any], Any]
    plain: Callable[[], Iterable[Any]]


def as_rows(items: Any) -> Rows | None:
    if type(items) is Rows:
        return items
    if type(items) is range:
        return Rows(len(items), lambda i: items.start + i * items.step, lambda: items)
    if isinstance(items, _core.Operand) and items.ndim > 0:
        # A variable is read once, when the loop starts.
        x = _core.as_operand(items)
        return Rows(lift(x.shape[0]), x.__getitem__, lambda: x)
    return None


class Stream(NamedTuple):
    """Items that come while the program runs, as a dataset's do."""

    has_next: Callable[[], Any]
    take: Callable[[], Any]
    plain: Callable[[], Iterable[Any]]


def _is_stream(items: Any) -> bool:
    return type(items) is Stream or (
        hasattr(type(items), "__plait_stream__") and _core.is_tracing()
    )


def as_stream(items: Any) -> Stream | None:
    if type(items) is Stream:
        return items
    if not _is_stream(items):
        return None
    iterator = items.__plait_stream__()
    return Stream(iterator._has_next, iterator.get_next, lambda: iterator)


def _stream_of(items: Any) -> Stream:
    """For what is zipped with a stream."""
    if (stream := as_stream(items)) is not None:
        return stream
    rows, index = as_rows(items), 0
    if rows is None:
        raise TypeError(
            "zip: in a traced function, a dataset goes only with datasets, ranges and tensors, "
            f"not a {type(items).__name__}."
        )

    def take() -> Any:
        nonlocal index
        index += 1
        return rows.item(index - 1)

    return Stream(lambda: index < rows.length, take, rows.plain)


def _zip_streams(groups: Iterable[Any]) -> Stream:
    parts = tuple(map(_stream_of, groups))
    return Stream(
        lambda: functools.reduce(operator.and_, [truth(part.has_next()) for part in parts]),
        lambda: tuple(part.take() for part in parts),
        lambda: zip(*map(plain, parts), strict=False),
    )


class Listed(NamedTuple):
    """An iterator that only the `for` has, over containers that it leaves as they are."""

    plain: Callable[[], Iterable[Any]]


def plain(items: Any) -> Any:
    return items.plain() if type(items) in (Rows, Stream, Listed) else items


def may_drain(items: Any) -> bool:
    """Whether nothing can tell that a loop which may have ended took the rest of the items."""
    if type(items) is Rows:
        return bool(type(items.length) is not int or items.length < _ENDLESS)
    return isinstance(items, _CONTAINERS)


def _listed(iterator: Iterable[Any], *sources: Any) -> Any:
    return Listed(lambda: iterator) if all(map(may_drain, sources)) else iterator


def _count(start: int, stop: int, step: int) -> int:
    return len(range(start, stop, step))


def _count_tensors(start: _core.Tensor, stop: _core.Tensor, step: _core.Tensor) -> _core.Tensor:
    return _core.maximum(-((start - stop) // unless(step == 0, step)), 0)


def _as_integer(bound: Any) -> Any:
    if isinstance(bound, _core.Operand) and _core.is_tracing():
        x = _core.as_operand(bound)
        if not x._is_concrete and x.dtype.kind in "iu" and x.ndim == 0:
            return Number.traced(x)
    bound = lift(bound)
    return bound if type(bound) is Number and bound.kind is int else operator.index(bound)


def _range(*given: Any) -> Any:
    bounds = [_as_integer(bound) for bound in given]
    if not 1 <= len(bounds) <= 3 or not any(type(bound) is Number for bound in bounds):
        return range(*bounds)
    start, stop, step = [0, bounds[0], 1] if len(bounds) == 1 else [*bounds, 1][:3]
    length = compute(_count, [start, stop, step], "the length of range({}, {}, {})", _count_tensors)
    is_counter = len(bounds) == 1
    return Rows(length, lambda i: i if is_counter else start + i * step, lambda: range(*bounds))


def _enumerate(items: Any, start: Any = 0) -> Any:
    if _is_stream(items):
        return _zip_streams([_count_up(start), items])
    rows = as_rows(items)
    if rows is None:
        return _listed(enumerate(plain(items), start), items)
    return Rows(
        rows.length, lambda i: (start + i, rows.item(i)), lambda: enumerate(plain(items), start)
    )


def _reversed(items: Any) -> Any:
    rows = as_rows(items)
    if rows is None:
        return _listed(reversed(plain(items)), items)
    return Rows(
        rows.length, lambda i: rows.item(rows.length - 1 - i), lambda: reversed(list(plain(items)))
    )


def _zip(*groups: Any, strict: bool = False) -> Any:
    def zipped() -> Iterable[Any]:
        return zip(*map(plain, groups), strict=strict)

    if any(map(_is_stream, groups)) and not strict:
        return _zip_streams(groups)
    parts = [rows for rows in map(as_rows, groups) if rows is not None]
    if not groups or len(parts) < len(groups):
        return _listed(zipped(), *groups)
    if strict and any(rows.length != parts[0].length for rows in parts):
        return zipped()
    length = functools.reduce(smallest, [rows.length for rows in parts])
    return Rows(length, lambda i: tuple(rows.item(i) for rows in parts), zipped)


def arange(*bounds: Any, **options: Any) -> Any:
    numbers = [as_number(bound) for bound in bounds]
    is_symbolic = any(type(n) is Number and n.kind is int and not n.is_known for n in numbers)
    if options.keys() - {"dtype"} or not is_symbolic:
        return _core.arange(*bounds, **options)
    rows = _range(*numbers)
    kind = _core.arange(0, **options).dtype
    return rows._replace(item=lambda i: _core.as_data(rows.item(i), kind))


def _count_up(start: Any = 0, step: Any = 1) -> Rows:
    return Rows(_ENDLESS, lambda i: start + i * step, lambda: itertools.count(start, step))


_MAKERS: list[tuple[Any, Any]] = [
    *((range, _range), (_core.arange, arange), (itertools.count, _count_up)),
    *((enumerate, _enumerate), (reversed, _reversed), (zip, _zip)),
]


def add_maker(original: Any, maker: Any) -> None:
    """For a library's own `range`, which the user's source must call by that name."""
    _MAKERS.append((original, maker))


def rows_maker(function: Any) -> Any:
    """The stand-in for `range` or its like, unless the name means something else."""
    for original, maker in _MAKERS:
        if function is original:
            return maker
    return lambda *args, **kwargs: function(*map(plain, args), **kwargs)
