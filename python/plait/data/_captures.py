"""The traced tensors that a function has from the function around it.

A function of a `map` is traced on its own, so they must reach it as a part of each element.
"""

import contextlib
import types
from collections.abc import Callable, Sequence
from typing import Any

from plait import _core


def captured(fn: Any) -> dict[int, _core.Tensor]:
    """By the position of their cell."""
    found = {}
    if _core.is_tracing() and isinstance(fn, types.FunctionType):
        for place, cell in enumerate(fn.__closure__ or ()):
            with contextlib.suppress(ValueError):
                if type(x := cell.cell_contents) is _core.Tensor and not x._is_concrete:
                    found[place] = x
    return found


def rebound(fn: Any, places: Sequence[int], tensors: Sequence[Any]) -> Callable[..., Any]:
    """`fn`, with `tensors` in the cells at `places`."""
    cells = list(fn.__closure__)
    for place, x in zip(places, tensors, strict=True):
        cells[place] = types.CellType(x)
    copy = types.FunctionType(
        fn.__code__, fn.__globals__, fn.__name__, fn.__defaults__, tuple(cells)
    )
    copy.__kwdefaults__ = fn.__kwdefaults__
    vars(copy).update(vars(fn))
    return copy
