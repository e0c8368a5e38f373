"""Checks the arguments of summaries, by their types alone so that traced ones can be checked."""

from typing import Any

from plait import _core
from plait._trace.numbers import Number


def as_data(op: str, value: Any, *, text: bool = False) -> _core.Tensor:
    try:
        tensor = value.exact() if type(value) is Number else _core.as_operand(value)
    except TypeError:
        kind = value.__class__.__name__
        raise TypeError(f"{op}: expected {'text' if text else 'numbers'}, not {kind}.") from None
    if text != (tensor.dtype.kind == "O"):
        wanted, given = ("text", tensor.dtype) if text else ("numbers", "text")
        raise TypeError(f"{op}: expected {wanted}, not {given}.")
    return tensor


def check_step(op: str, step: Any) -> _core.Tensor:
    tensor = as_data(f"{op}: step", step)
    if tensor.ndim != 0 or tensor.dtype.kind not in "iu":
        given = f"{tensor.dtype} of the shape {tensor.shape}"
        raise TypeError(f"{op}: step must be one integer, not {given}.")
    return tensor
