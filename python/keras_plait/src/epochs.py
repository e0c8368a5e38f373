"""Keras's loop over batches, without the costs that would outweigh a small step."""

import copy
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from keras.src.backend.config import floatx
from keras.src.callbacks import Callback, CallbackList, ProgbarLogger
from keras.src.trainers.data_adapters.array_data_adapter import ArrayDataAdapter
from keras.src.trainers.data_adapters.data_adapter_utils import pack_x_y_sample_weight
from keras.src.trainers.epoch_iterator import EpochIterator

import plait
from plait._internal import flatten, phases

# Batches are gathered together up to this size, which stays in cache.
_CHUNK_BYTES = 256 << 10
# The host waits for a GPU once for each chunk whose steps run back to back.
_GPU_CHUNK_BYTES = 32 << 20
_DEFAULT_BATCH_SIZE = 32


def _sliced(chunks: Iterator[Any], rows: int) -> Iterator[Any]:
    for chunk in chunks:
        leaves, structure = flatten(chunk)
        for start in range(0, len(leaves[0]), rows):
            yield structure.unflatten([leaf[start : start + rows] for leaf in leaves])


def most_rows_of(batch_size: Any) -> int:
    """0, which no array fits in, for a size that is not a plain integer."""
    most_rows = batch_size or _DEFAULT_BATCH_SIZE
    return most_rows if type(most_rows) is int else 0


def as_batch(x: Any, most_rows: int) -> Any:
    """An array as Keras's adapter would give it, or None unless it is one batch of numbers."""
    if type(x) is not np.ndarray or not x.ndim or not 0 < x.shape[0] <= most_rows:
        return None
    kind = x.dtype.kind
    if kind == "f":
        return x.astype(floatx(), copy=False)
    return x if kind in "biu" else None


def only_batch(x: Any, batch_size: Any) -> Any:
    """What Keras's adapter would make of arrays of numbers that fit in one batch, or else None."""
    most_rows = most_rows_of(batch_size)
    if type(x) is np.ndarray:
        return as_batch(x, most_rows)
    leaves, structure = flatten(x)
    parts = [as_batch(leaf, most_rows) for leaf in leaves]
    if any(part is None for part in parts) or len(set(map(len, parts))) != 1:
        return None
    return pack_x_y_sample_weight(structure.unflatten(parts))


class Batches(EpochIterator):  # type: ignore[misc]
    def chunks(self, most_bytes: int = _CHUNK_BYTES) -> Iterator[Any] | None:
        """All of an epoch's batches, several in each chunk. None unless they come from arrays."""
        adapter = self.data_adapter
        if type(adapter) is not ArrayDataAdapter or adapter._shuffle == "batch":
            return None
        leaves = flatten(adapter._inputs)[0]
        if adapter._num_data_shards != 1 or any(type(x) is not np.ndarray for x in leaves):
            return None
        batch_bytes = sum(leaf[: adapter.batch_size].nbytes for leaf in leaves)
        batches = max(most_bytes // max(batch_bytes, 1), 1)

        def read() -> Iterator[Any]:
            # Keras may ask for an epoch's iterator before it ends the last epoch. The copy waits
            # for the first read, since it fixes the shuffle.
            wide = copy.copy(adapter)
            wide._batch_size = adapter.batch_size * batches
            wide._size = -(-adapter.num_batches // batches)
            yield from wide.get_numpy_iterator()

        return read()

    def epoch_in_chunks(self) -> Iterator[Any] | None:
        """Stands in for iterating, if an epoch is all of the chunks."""
        most_bytes = _CHUNK_BYTES if plait.default_device() == "cpu" else _GPU_CHUNK_BYTES
        chunks = self.chunks(most_bytes) if self.steps_per_epoch is None else None

        def epoch(chunks: Iterator[Any]) -> Iterator[Any]:
            self.data_adapter.on_epoch_begin()
            yield from chunks
            # This moves on to the next shuffle.
            self.data_adapter.on_epoch_end()

        return chunks and epoch(chunks)

    def example(self, needs_sizes: bool) -> Any:
        """A batch, or None if there is none. Call `reset` afterwards.

        A Dataset gives specs if those will do: to read it would use up a batch or a shuffle.
        """
        if not needs_sizes and (specs := getattr(self.data_adapter, "element_spec", None)):
            return specs
        with phases.INPUT:
            # Only one, as Keras puts back no more than a generator's first two.
            return next((next(batches, None) for _, _, batches in self._enumerate_iterator()), None)

    def _enumerate_iterator(self) -> Any:
        if self.steps_per_epoch is None:
            # Keras would cut every epoch to the length that it found the first to have.
            self._num_batches = self.data_adapter.num_batches
        return super()._enumerate_iterator()

    def _get_iterator(self) -> Any:
        chunks = self.chunks()
        return _sliced(chunks, self.data_adapter.batch_size) if chunks else super()._get_iterator()

    def __next__(self) -> tuple[int, int, list[Any]]:
        first, last, iterator = next(self._epoch_iterator)
        try:
            group = [next(iterator)]
            if further := self.steps_per_execution - 1:
                # As on JAX, a short last group is not the end of the data. Keras's base class would
                # warn that it is, end the epoch twice, and skip a shuffle.
                group += itertools.islice(iterator, further)
            return first, last, group
        except StopIteration:
            with self.catch_stop_iteration():
                raise
        raise StopIteration


def _overrides(callback: object, name: str) -> bool:
    method = getattr(callback, name, None)
    return getattr(method, "__func__", None) is not getattr(Callback, name)


def _listeners(hooks: CallbackList, mode: str, event: str) -> list[Any]:
    """The callbacks that would do something. A list of another class may do anything itself."""
    if type(hooks) is not CallbackList:
        return [hooks]
    name = f"on_{mode}_batch_{event}"
    names = (name, f"on_batch_{event}") if mode == "train" else (name,)
    return [each for each in hooks.callbacks if any(_overrides(each, hook) for hook in names)]


def batch_hook(hooks: CallbackList, mode: str, event: str) -> Callable[..., Any] | None:
    """None if no callback would do anything."""
    if not _listeners(hooks, mode, event):
        return None
    return phases.timed(phases.CALLBACKS, getattr(hooks, f"on_{mode}_batch_{event}"))


def only_shows_progress(hooks: CallbackList, mode: str) -> bool:
    """Whether nothing but the progress bar runs between batches."""
    name = f"on_{mode}_batch_end"
    return not _listeners(hooks, mode, "begin") and all(
        type(each) is ProgbarLogger and name not in vars(each)
        for each in _listeners(hooks, mode, "end")
    )
