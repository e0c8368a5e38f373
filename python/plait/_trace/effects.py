"""Printing that happens on every call of a traced function, in program order."""

import builtins
from collections.abc import Callable
from typing import Any

from plait import _core
from plait._trace.outputs import Deferred, Outputs


def formatted(formatter: Callable[..., str], *values: Any) -> Any:
    return Deferred(formatter, values) if _core.is_tracing() else formatter(*values)


def on_every_call(function: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
    """Calls `function` now, or in a trace on every call with that call's values."""
    tensors, outputs = Outputs.split((args, kwargs), read_variables=True)

    def run(arrays: list[Any]) -> None:
        with _core.eager_scope():
            given, named = outputs.join([_core.as_data(array) for array in arrays])
            function(*given, **named)

    _core.run_effect(run, tensors)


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
    on_every_call(builtins.print, *values, sep=sep, end=end, file=file, flush=flush)
