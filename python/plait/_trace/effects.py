"""Printing and raising that happen on every call of a traced function, in program order."""

import builtins
import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from plait import _core
from plait._trace import state
from plait._trace.outputs import Deferred, Outputs
from plait._trace.session import current_session


def formatted(formatter: Callable[..., str], *values: Any) -> Any:
    return Deferred(formatter, values) if _core.is_tracing() else formatter(*values)


class _Local(threading.local):
    is_muted = False
    # If it is a list, a trace leaves prints out, and notes their lines in it.
    left_out: list[str] | None = None


_local = _Local()


@contextlib.contextmanager
def muted() -> Iterator[None]:
    """For a second run of a call, whose effects the first has had. Errors are still raised."""
    outer, _local.is_muted = _local.is_muted, True
    try:
        yield
    finally:
        _local.is_muted = outer


@contextlib.contextmanager
def without_prints() -> Iterator[list[str]]:
    """For a trace that goes to a file, which cannot print."""
    places: list[str] = []
    outer, _local.left_out = _local.left_out, places
    try:
        yield places
    finally:
        _local.left_out = outer


def run_effect(action: Callable[[list[Any]], object], operands: list[Any]) -> None:
    """Calls `action` with the operands as NumPy arrays: now, or in a trace on every call."""
    if session := current_session():
        session.has_effects = True
    _core.run_effect(lambda arrays: _local.is_muted or action(arrays), operands)


def _with_values(function: Callable[..., object], *nests: Any) -> tuple[Any, list[Any]]:
    watch = state.current() if current_session() else None
    # The function may yet change what it has made.
    is_new = None if watch is None else lambda value: value not in watch.start
    tensors, outputs = Outputs.split(nests, read_variables=True, is_new=is_new)

    def run(arrays: list[Any]) -> None:
        with _core.eager_scope():
            function(*outputs.join([_core.as_data(array) for array in arrays]))

    return run, tensors


def on_every_call(function: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
    """Calls `function` now, or in a trace on every call with that call's values."""
    run_effect(*_with_values(lambda given, named: function(*given, **named), args, kwargs))


def raise_on_every_call(error: BaseException) -> None:
    kind = type(error)

    def raise_again(arguments: tuple[Any, ...], fields: dict[str, Any]) -> None:
        again = kind.__new__(kind, *arguments)
        again.args = arguments
        again.__dict__.update(fields)
        raise again

    _core.run_effect(*_with_values(raise_again, error.args, dict(vars(error))))


def print(
    *values: Any,
    sep: str | None = " ",
    end: str | None = "\n",
    file: Any = None,
    flush: bool = False,
) -> None:
    """Python's `print`, which in a traced function shows the values of each call.

    Variables print as their values. `file` defaults to `sys.stdout` as it is at that time.
    """
    session, watch = current_session(), state.current()
    if session is not None and _local.left_out is not None:
        _local.left_out.append(_core.user_location())
        return
    if session is not None and watch is not None:
        stream = sys.stdout if file is None else file
        is_standard = any(stream is known for known in session.streams)
        # plait's own stand for a standard stream, as it is when they are written to.
        if not (
            is_standard or stream in watch.start or type(stream).__module__.startswith("plait.")
        ):
            raise session.refuse_call("it prints to a file or a buffer that the call has opened")
    on_every_call(builtins.print, *values, sep=sep, end=end, file=file, flush=flush)
