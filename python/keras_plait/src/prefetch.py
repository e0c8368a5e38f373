"""Copies the next batch to a GPU while a step runs there."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from keras.src.callbacks import CallbackList
from keras.src.trainers.data_adapters.array_data_adapter import ArrayDataAdapter
from keras.src.trainers.epoch_iterator import EpochIterator
from typing_extensions import Self

import plait
from keras_plait.src import placement
from keras_plait.src.epochs import only_shows_progress
from plait import _core
from plait._internal import flatten, phases

T = TypeVar("T")
# The numbers of the first and the last step, and their batches.
Group = tuple[int, int, list[Any]]


def _is_numeric(leaf: Any) -> bool:
    is_array = isinstance(leaf, np.ndarray | plait.Tensor)
    return is_array and leaf.ndim > 0 and leaf.dtype.kind not in "OSTU"


class Prefetcher:
    """One pass over `batches`, with their arrays on `device`."""

    def __init__(self, batches: EpochIterator, device: str) -> None:
        self._groups = iter(phases.timed_input(batches))
        self._device = device
        self._ahead: Group | Exception | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Group:
        ahead, self._ahead = self._ahead, None
        if isinstance(ahead, Exception):
            raise ahead
        return ahead or self._send_next()

    def overlapping(self, step: Callable[[Any], T]) -> Callable[[Any], T]:
        """`step` returns once its kernels are queued, and reading its result waits for them. The
        next batch is sent in between."""

        def run(data: Any) -> T:
            result = step(data)
            if self._ahead is None:
                try:
                    self._ahead = self._send_next()
                except Exception as error:
                    # This step's callbacks come before the end of the data, or its failure.
                    self._ahead = error
            return result

        return run

    def _send_next(self) -> Group:
        first, last, group = next(self._groups)
        leaves, structure = flatten(group)
        with phases.INPUT:
            sent = [_core.send(x, self._device) if _is_numeric(x) else x for x in leaves]
        return first, last, structure.unflatten(sent)  # type: ignore[return-value]


def prefetcher(
    model: Any, batches: EpochIterator, hooks: CallbackList, mode: str
) -> Prefetcher | None:
    """None on the CPU, and where the user's code could tell: a callback may steer a generator, or
    end the run and leave it the rest of its batches."""
    device = placement.scoped_device() or placement.device_of(model)
    if device in (None, "cpu"):
        return None
    is_hidden = type(batches.data_adapter) is ArrayDataAdapter or only_shows_progress(hooks, mode)
    return Prefetcher(batches, str(device)) if is_hidden else None
