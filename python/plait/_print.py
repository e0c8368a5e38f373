"""Printing that happens on every call of a traced function, in program order."""

import builtins
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from plait import _core
from plait._nest import admit_dataclass
from plait._outputs import Outputs


@dataclass(frozen=True)
class Text:
    """Text that is formatted when its values are known. It is a nest, so they are found in it."""

    formatter: Callable[..., str]
    values: tuple[Any, ...]

    def __str__(self) -> str:
        return self.formatter(*self.values)


admit_dataclass(Text)


def formatted(formatter: Callable[..., str], *values: Any) -> Any:
    return Text(formatter, values) if _core.is_tracing() else formatter(*values)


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
    tensors, outputs = Outputs.split(values, read_variables=True)

    def write(arrays: list[Any]) -> None:
        with _core.eager_scope():
            shown = outputs.join([_core.asarray(array) for array in arrays])
            builtins.print(*shown, sep=sep, end=end, file=file, flush=flush)

    _core.run_effect(write, tensors)
