"""The object that summaries are written to."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from typing_extensions import Self

from plait import _core, _scopes
from plait._trace.effects import run_effect
from plait.summary._values import check_step

if TYPE_CHECKING:
    from plait.summary._event_file import EventFile


def _in_order(action: Callable[[], None]) -> None:
    run_effect(lambda _: action(), [])


class SummaryWriter:
    """An event file in a directory. Make one with `create_file_writer`."""

    def __init__(self, logdir: str, suffix: str) -> None:
        self._logdir, self._suffix = logdir, suffix
        self._file = self._open()
        if _core.is_tracing():
            # Each eager call would make a writer of its own, which the function may close.
            _in_order(self._reopen)

    def _open(self) -> "EventFile":
        # The tensorboard package takes longer to import than plait does.
        from plait.summary._event_file import EventFile

        try:
            return EventFile(self._logdir, self._suffix)
        except OSError as error:
            reason = f"create_file_writer: cannot write to {self._logdir!r}: {error.strerror}."
            raise OSError(error.errno, reason) from None

    def _reopen(self) -> None:
        if self._file.closed:
            self._file = self._open()

    def _add(self, kind: str, tag: str, data: Any, step: int, **options: Any) -> None:
        if self._file.closed:
            raise ValueError(
                f"summary.{kind}: cannot write {tag!r}, because the writer for {self._logdir!r} "
                "is closed."
            )
        self._file.add(kind, tag, data, step, **options)

    def as_default(self, step: Any = None) -> AbstractContextManager[Self]:
        """While it is open, this thread's summaries come here. `step` serves those that give none;
        if it is a Variable, with the value that it has at each summary."""
        if step is not None:
            check_step("as_default", step)
        return _scopes.opened(_scopes.Scope(writer=self, step=step), self)

    def set_as_default(self, step: Any = None) -> None:
        """As `as_default`, but from now on, wherever no `with` has chosen another writer."""
        if step is not None:
            check_step("set_as_default", step)
        _scopes.set_outermost("set_as_default", _scopes.Scope(writer=self, step=step))

    def flush(self) -> None:
        """Waits until what was written is on the disk. Readers see it without that."""
        _in_order(lambda: self._file.sync())

    def close(self) -> None:
        _in_order(lambda: self._file.close())


def create_file_writer(
    logdir: str | os.PathLike[str], *, filename_suffix: str = ""
) -> SummaryWriter:
    """A writer to a new event file in the local directory `logdir`, which is made if need be."""
    if not isinstance(logdir, str | os.PathLike):
        raise TypeError(f"create_file_writer: expected a path, not {logdir.__class__.__name__}.")
    path = os.fsdecode(logdir)
    if not path or "://" in path:
        raise ValueError(f"create_file_writer: expected a local directory, not {path!r}.")
    if not isinstance(filename_suffix, str) or os.sep in filename_suffix:
        raise ValueError(f"create_file_writer: {filename_suffix!r} cannot end a file's name.")
    return SummaryWriter(os.path.abspath(path), filename_suffix)
