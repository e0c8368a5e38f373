"""Summaries for TensorBoard. In a traced function they are written on every call, in order."""

import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from plait import _core, _scopes
from plait._trace.effects import run_effect
from plait._trace.outputs import Deferred, Outputs
from plait._trace.session import current_session
from plait._typing import NumPyArray
from plait._variables import is_variable
from plait.summary._values import as_data, check_step
from plait.summary._writer import SummaryWriter, create_file_writer

__all__ = ["NoWriterWarning", "SummaryWriter", "create_file_writer", "histogram", "scalar", "text"]


class NoWriterWarning(RuntimeWarning):
    """A summary was dropped, because no writer is the default."""


_has_warned = False
_first = operator.itemgetter(0)


def scalar(name: str, data: Any, step: Any = None, description: str | None = None) -> None:
    """Writes one number. `step` defaults to the one given to the writer's `as_default`."""
    tensor = as_data("summary.scalar", data)
    if tensor.ndim != 0:
        raise ValueError(f"summary.scalar: {name!r} has the shape {tensor.shape}, not ().")
    _write("scalar", name, [tensor.astype("float32")], _first, step, description)


def histogram(
    name: str,
    data: Any,
    step: Any = None,
    buckets: int | None = None,
    description: str | None = None,
) -> None:
    """Counts the finite elements of `data` in `buckets` equal ranges, 30 by default."""
    count = 30 if buckets is None else operator.index(buckets)
    if count < 1:
        raise ValueError(f"summary.histogram: needs at least one bucket, not {count}.")
    tensor = as_data("summary.histogram", data)
    _write("histogram", name, [tensor], _first, step, description, buckets=count)


def text(name: str, data: Any, step: Any = None, description: str | None = None) -> None:
    """Writes a string, or an array of them. TensorBoard shows them as Markdown."""
    if type(data) in (Deferred, str):
        tensors, outputs = Outputs.split(data, read_variables=True)

        def format_text(arrays: list[NumPyArray]) -> NumPyArray:
            with _core.eager_scope():
                return np.array(str(outputs.join(list(map(_core.asarray, arrays)))), object)

        _write("text", name, tensors, format_text, step, description)
    elif (strings := as_data("summary.text", data, text=True))._is_concrete:
        # These need not pass through the program.
        _write("text", name, [], lambda _: strings.numpy(), step, description)
    else:
        _write("text", name, [strings], _first, step, description)


def _step_variable() -> Any:
    step = _scopes.outside_trace().step
    return step if is_variable(step) else None


def _guarded_step_variable() -> Any:
    """The variable that is the default step around a trace. The function may assign it, so the
    trace reads it itself, and is right only for calls that have the same one."""
    session = current_session()
    if session is None:
        return None
    variable = _step_variable()
    slot = session.recipe.add_step(lambda: _step_variable() is variable, [], True)
    claim = f"the default step is {'no' if variable is None else 'the traced'} variable"
    session.recipe.guard(slot, f"({claim})", "writes a summary at that step")
    return variable


def _warn_of_no_writer(op: str, tag: str) -> None:
    global _has_warned
    if not _has_warned:
        _has_warned = True
        warnings.warn(
            f"{op}: {tag!r} was not written at {_core.user_location()}, because no writer is the "
            "default. Run it inside `with plait.summary.create_file_writer(logdir).as_default():`.",
            NoWriterWarning,
            stacklevel=1,
        )


def _write(
    kind: str,
    name: str,
    operands: list[_core.Tensor],
    data_from: Callable[[list[NumPyArray]], NumPyArray],
    step: Any,
    description: str | None,
    **options: Any,
) -> None:
    op = f"summary.{kind}"
    if not isinstance(name, str) or not isinstance(description, str | None):
        raise TypeError(f"{op}: the name and the description must be strings.")
    if not name:
        raise ValueError(f"{op}: the name is empty.")
    prefix, writer, step = _scopes.inside_trace().around(_scopes.Scope(step=step))
    if step is None:
        step = _guarded_step_variable()
    count = len(operands)

    def write(arrays: list[NumPyArray]) -> None:
        own = _scopes.Scope(prefix, writer, *arrays[count:])
        scope = _scopes.outside_trace().around(own)
        tag = scope.prefix + name
        if scope.writer is None:
            _warn_of_no_writer(op, tag)
        elif scope.step is None:
            raise ValueError(f"{op}: {tag!r} has no step. Give one to it, or to `as_default`.")
        else:
            data, number = data_from(arrays[:count]), int(scope.step)
            scope.writer._add(kind, tag, data, number, description=description, **options)

    run_effect(write, operands if step is None else [*operands, check_step(op, step)])
