"""`plait.Checkpoint`."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from plait import _core
from plait._checkpoint import archive, objects, recent, restoring
from plait._checkpoint.restoring import COUNTER, Status
from plait._typing import PathLike
from plait._variables import is_variable

_STATELESS = (bool, int, float, str, bytes, np.ndarray, np.generic, _core.Tensor)


def outside_trace(op: str) -> None:
    if _core.is_tracing():
        raise _core.TracingError(f"{op}: a trace cannot hold it. Call it outside the function.")


class Checkpoint(objects.Trackable):
    """Saves and restores the state that its attributes lead to.

    That is the variables in modules, Keras's objects, lists, dicts and your own objects, and the
    positions of datasets' iterators. The parts of `root` count as its own.
    """

    def __init__(self, root: Any = None, **named: Any) -> None:
        for name, value in {"root": root, **named}.items():
            is_pythons = isinstance(value, Iterator) and not objects.state_holder(value)
            if isinstance(value, _STATELESS) or is_pythons:
                raise ValueError(
                    f"Checkpoint: {name} is of type {type(value).__name__}, which cannot be "
                    "restored. Hold its value in a variable."
                )
        if is_variable(root) or objects.is_container(root):
            raise ValueError("Checkpoint: give a variable or a container by name, as in step=step.")
        if clashes := sorted(named.keys() & objects.parts_of(root).keys()):
            raise ValueError(f"Checkpoint: the root has its own {', '.join(clashes)}.")
        vars(self).update(named)
        if root is not None:
            vars(self)[objects.ROOT] = root

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        restoring.settle()

    @property
    def save_counter(self) -> _core.Variable:
        """How many times `save` has been called. It is saved and restored too."""
        if COUNTER not in vars(self):
            with _core.eager_scope():
                vars(self)[COUNTER] = _core.Variable(0, False, COUNTER, "int64")
        counter: _core.Variable = vars(self)[COUNTER]
        return counter

    def write(self, file_prefix: PathLike) -> str:
        """Writes `file_prefix + ".npz"`, and gives the prefix. A failure keeps an old file."""
        outside_trace("Checkpoint.write")
        restoring.settle()
        with _core.eager_scope():
            archive.write(os.fspath(file_prefix), self)
        return os.fspath(file_prefix)

    @contextlib.contextmanager
    def _counting(self) -> Iterator[int]:
        outside_trace("Checkpoint.save")
        self.save_counter.assign_add(1)
        try:
            yield int(self.save_counter)
        except BaseException:
            self.save_counter.assign_sub(1)
            raise

    def save(self, file_prefix: PathLike) -> str:
        """As `write`, with a number after the prefix. `latest_checkpoint` then finds it."""
        with self._counting() as number:
            prefix = self.write(f"{os.fspath(file_prefix)}-{number}")
        recent.write(os.path.dirname(prefix), [prefix])
        return prefix

    def restore(self, save_path: PathLike | None) -> Status:
        """Restores what exists now, and each variable that is made later before its first use.

        With None it restores nothing, so that it can be given what `latest_checkpoint` gives.
        """
        if save_path is None:
            return Status(self, None)
        outside_trace("Checkpoint.restore")
        prefix = os.fspath(save_path)
        nodes = archive.read(prefix)
        if COUNTER in nodes[0].parts:
            _ = self.save_counter
        return restoring.restore(self, nodes, prefix)

    read = restore
