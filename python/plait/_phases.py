"""Tells a recording what Python is busy with. While there is none, it does nothing."""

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
TRACING, INPUT, STEP, CALLBACKS = map(_core.Phase, range(1, len(NAMES)))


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
