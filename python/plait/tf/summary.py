"""`tf.summary`."""

import os
from typing import Any

from plait import _scopes, summary
from plait.summary import SummaryWriter, histogram, scalar, text
from plait.tf import _names


def create_file_writer(
    logdir: str | os.PathLike[str],
    max_queue: int | None = None,
    flush_millis: int | None = None,
    filename_suffix: str | None = None,
    name: str | None = None,
) -> SummaryWriter:
    """Nothing is buffered, so `max_queue` and `flush_millis` have no effect."""
    return summary.create_file_writer(logdir, filename_suffix=filename_suffix or "")


def flush(writer: SummaryWriter | None = None, name: str | None = None) -> None:
    if chosen := writer or _scopes.outside_trace().around(_scopes.inside_trace()).writer:
        chosen.flush()


def _set_step(step: Any) -> None:
    _scopes.set_outermost("set_step", _scopes.Scope(step=step))


experimental = _names.module(
    "summary.experimental", set_step=_set_step, get_step=lambda: _scopes.outside_trace().step
)

__all__ = [
    "SummaryWriter",
    "create_file_writer",
    "experimental",
    "flush",
    "histogram",
    "scalar",
    "text",
]
__getattr__ = _names.fallback(globals())
