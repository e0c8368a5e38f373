"""`plait.CheckpointManager`."""

import contextlib
import operator
import os
import time
from collections.abc import Callable
from typing import Any

from plait._checkpoint import archive, recent
from plait._checkpoint.checkpoint import Checkpoint
from plait._typing import PathLike


class CheckpointManager:
    """Saves numbered checkpoints in a folder, and deletes all but the newest `max_to_keep`.

    It takes over those of an earlier manager there. `keep_checkpoint_every_n_hours` keeps one
    for good that often. With `checkpoint_interval`, `save` does nothing until the variable
    `step_counter` has grown by that much. `restore_or_initialize` calls `init_fn` if it finds none.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: PathLike,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
        step_counter: Any = None,
        checkpoint_interval: int | None = None,
        init_fn: Callable[[], object] | None = None,
    ) -> None:
        if max_to_keep is not None and operator.index(max_to_keep) < 1:
            raise ValueError(f"CheckpointManager: max_to_keep is {max_to_keep}. Give 1 or more.")
        if checkpoint_interval is not None and step_counter is None:
            raise ValueError("CheckpointManager: a checkpoint_interval needs a step_counter.")
        if checkpoint_name != os.path.basename(checkpoint_name):
            raise ValueError(f"CheckpointManager: {checkpoint_name!r} is a path, not a name.")
        self.checkpoint, self.directory = checkpoint, os.fspath(directory)
        self.checkpoint_interval = checkpoint_interval
        self._most, self._hours = max_to_keep, keep_checkpoint_every_n_hours
        self._name, self._step_counter, self._init_fn = checkpoint_name, step_counter, init_fn
        self._prefixes = recent.read(self.directory)
        self._last_step: int | None = None
        self._last_preserved = time.time()

    @property
    def checkpoints(self) -> list[str]:
        """The prefixes of those that it keeps, the oldest first."""
        return list(self._prefixes)

    @property
    def latest_checkpoint(self) -> str | None:
        return self._prefixes[-1] if self._prefixes else None

    def _is_due(self, check_interval: bool) -> bool:
        if self.checkpoint_interval is None or self._last_step is None:
            return True
        steps = int(self._step_counter) - self._last_step
        return steps != 0 and (steps >= self.checkpoint_interval or not check_interval)

    def _note_step(self) -> None:
        if self._step_counter is not None:
            self._last_step = int(self._step_counter)

    def _discard(self, prefix: str) -> None:
        # Another rank may have deleted it.
        with contextlib.suppress(FileNotFoundError):
            written = os.path.getmtime(prefix + archive.SUFFIX)
            if self._hours is not None and written - self._last_preserved >= self._hours * 3600:
                self._last_preserved = written
            else:
                os.remove(prefix + archive.SUFFIX)

    def save(self, checkpoint_number: Any = None, check_interval: bool = True) -> str | None:
        """Gives the new checkpoint's prefix, or None if the interval has not passed."""
        if not self._is_due(check_interval):
            return None
        with self.checkpoint._counting() as count:
            number = count if checkpoint_number is None else int(checkpoint_number)
            prefix = self.checkpoint.write(os.path.join(self.directory, f"{self._name}-{number}"))
        every = [*(old for old in self._prefixes if old != prefix), prefix]
        kept = every[-self._most :] if self._most else every
        recent.write(self.directory, kept)
        self._prefixes = kept
        self._note_step()
        for old in every[: -len(kept)]:
            self._discard(old)
        return prefix

    def restore_or_initialize(self) -> str | None:
        """Restores the latest checkpoint and gives its prefix. Without one it calls `init_fn`."""
        if self.latest_checkpoint is not None:
            self.checkpoint.restore(self.latest_checkpoint)
            self._note_step()
        elif self._init_fn is not None:
            self._init_fn()
        return self.latest_checkpoint
