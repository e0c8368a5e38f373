"""The name scopes and default writers that are open on this thread.

Those that a traced function opens are part of its trace. Those around it belong to each call.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from plait import _core


class Scope(NamedTuple):
    """What a `with` statement sets. It leaves the rest as the scopes around it have it."""

    prefix: str = ""
    writer: Any = None
    step: Any = None

    def around(self, inner: "Scope") -> "Scope":
        step = self.step if inner.step is None else inner.step
        return Scope(self.prefix + inner.prefix, inner.writer or self.writer, step)


class _Local(threading.local):
    # Each with the trace that opened it, or 0. The innermost is last.
    scopes: tuple[tuple[int, Scope], ...] = ()
    # What holds outside all of them.
    outermost = Scope()


_local = _Local()


def _trace_id() -> int:
    return _core.size_scope_id() if _core.is_tracing() else 0


@contextmanager
def opened(scope: Scope, result: Any = None) -> Iterator[Any]:
    outer = _local.scopes
    _local.scopes = (*outer, (_trace_id(), scope))
    try:
        yield result
    finally:
        _local.scopes = outer


def set_outermost(op: str, scope: Scope) -> None:
    if _core.is_tracing():
        raise RuntimeError(
            f"{op}: a traced function cannot set a lasting default. "
            "Set it outside, or use `with writer.as_default(step):`."
        )
    _local.outermost = _local.outermost.around(scope)


def _combined(traced: bool) -> Scope:
    trace, result = _trace_id(), Scope() if traced else _local.outermost
    for opener, scope in _local.scopes:
        if (trace != 0 and opener == trace) == traced:
            result = result.around(scope)
    return result


def inside_trace() -> Scope:
    """What the function being traced has opened."""
    return _combined(traced=True)


def outside_trace() -> Scope:
    """What is open around the function being traced, or all that is open if there is none."""
    return _combined(traced=False)


def name_scope(name: str) -> AbstractContextManager[None]:
    """While it is open, the tags of summaries start with `name` and a slash. Scopes nest."""
    if not isinstance(name, str):
        raise TypeError(f"name_scope: the name must be a string, not {name.__class__.__name__}.")
    return opened(Scope(prefix=name if name.endswith("/") or not name else f"{name}/"))
