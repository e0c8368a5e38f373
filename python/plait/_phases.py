"""Tells a recording what Python is busy with. While there is none, it does nothing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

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
    if not _core.Recorder.is_on():
        return function

    def call(*args: Any) -> T:
        with phase:
            return function(*args)

    return call


def timed_input(batches: Iterable[T]) -> Iterable[T]:
    return _waiting(batches) if _core.Recorder.is_on() else batches


def _waiting(batches: Iterable[T]) -> Iterator[T]:
    with INPUT:
        iterator = iter(batches)
    while True:
        try:
            with INPUT:
                batch = next(iterator)
        except StopIteration:
            return
        yield batch
