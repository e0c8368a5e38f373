"""Tells a recording what Python is busy with. While there is none, it does nothing."""

import builtins
import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from plait import _core

T = TypeVar("T")

# In the order of `runtime::Phase`.
NAMES = (
    "the rest",
    "tracing and compiling",
    "waiting for input",
    "the step",
    "callbacks and logging",
)
# Their time is no part of a split.
IMPORTS_NAME = "imports"
TRACING, INPUT, STEP, CALLBACKS, _IMPORTS = map(_core.Phase, range(1, len(NAMES) + 1))


class NewTrace(NamedTuple):
    number: int
    reason: str
    report: _core.TraceReport


_trace_logs: dict[int, list[NewTrace]] = {}


@contextmanager
def logging_traces() -> Iterator[list[NewTrace]]:
    log: list[NewTrace] = []
    _trace_logs[id(log)] = log
    try:
        yield log
    finally:
        del _trace_logs[id(log)]


@contextmanager
def timing_imports() -> Iterator[None]:
    plain = builtins.__import__
    timed = builtins.__import__ = functools.partial(_IMPORTS.call, plain)
    try:
        yield
    finally:
        # Whoever has wrapped it since still calls it, which is harmless.
        if builtins.__import__ is timed:
            builtins.__import__ = plain


def note_trace(trace: NewTrace) -> None:
    for log in list(_trace_logs.values()):
        log.append(trace)


def timed(phase: _core.Phase, function: Callable[..., T]) -> Callable[..., T]:
    """For a loop's body, which should not pay for a `with` unless it is being recorded."""
    return functools.partial(phase.call, function) if _core.Recorder.is_on() else function


def timed_items(phase: _core.Phase, items: Iterable[T]) -> Iterable[T]:
    if not _core.Recorder.is_on():
        return items
    return iter(functools.partial(phase.call, next, phase.call(iter, items)), object())


def timed_input(batches: Iterable[T]) -> Iterable[T]:
    return timed_items(INPUT, batches)
