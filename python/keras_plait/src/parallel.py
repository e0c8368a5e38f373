"""`fit` and `evaluate` on several ranks: each takes its rows of every batch."""

import functools
import warnings
import weakref
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from keras.src import callbacks, tree
from keras.src.callbacks import Callback, CallbackList
from keras.src.callbacks.orbax_checkpoint import OrbaxCheckpoint

import plait
from keras_plait.src import placement
from keras_plait.src.replica import Replica
from keras_plait.src.scored_step import Logs, ScoredStep
from plait import distributed
from plait._internal import flatten

_WRITERS = (
    callbacks.BackupAndRestore,
    callbacks.CSVLogger,
    callbacks.ModelCheckpoint,
    callbacks.ProgbarLogger,
    callbacks.RemoteMonitor,
    callbacks.TensorBoard,
    OrbaxCheckpoint,
)

# The models whose steps were made for one process.
_working_alone: weakref.WeakSet[Any] = weakref.WeakSet()


def scored_step(model: Any, body: Callable[[Any], Logs]) -> ScoredStep:
    if distributed.size() > 1:
        return _SharedStep(model, body)
    _working_alone.add(model)
    return ScoredStep(model, body)


def _forget_steps() -> None:
    for model in _working_alone:
        model.train_function = model.test_function = None


distributed._on_joining.append(_forget_steps)


def _checksum(batch: Any) -> int:
    checksum = 0
    for array in map(np.asarray, flatten(batch)[0]):
        data = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
        checksum = zlib.crc32(data, checksum)
    return checksum


class _SharedStep(ScoredStep):
    """Takes whole batches, and runs on this rank's shard of each."""

    def __init__(self, model: Any, body: Callable[[Any], Logs]) -> None:
        with placement.building(model):
            share = self._share = plait.Variable(np.float32(1), trainable=False)

        @functools.wraps(body)
        def on_shard(batch: Any) -> Logs:
            return Replica(model, batch, share.value()).run(body, batch)

        super().__init__(model, on_shard)
        self._is_built = False
        self.must_synchronize = True

    def __call__(self, batches: Sequence[Any]) -> Logs:
        logs: Logs = {}
        for batch in batches:
            logs = self._on_shard(self._accumulating, batch)
        return logs

    def alone(self, batch: Any, class_weight: Any = None) -> Logs:
        return self._on_shard(functools.partial(super().alone, class_weight=class_weight), batch)

    def _on_shard(self, run: Callable[[Any], Logs], batch: Any) -> Logs:
        leaves, structure = flatten(batch)
        lengths = {np.shape(leaf)[:1] for leaf in leaves}
        if len(lengths) != 1 or () in lengths:
            raise ValueError(
                "To be shared among ranks, a batch's arrays must have the same number of rows, "
                f"but their shapes are {[np.shape(leaf) for leaf in leaves]}."
            )
        if self.must_synchronize:
            self._synchronize(batch)
        shard = distributed.shard(batch)
        own, rows = len(flatten(shard)[0][0]), len(leaves[0])
        share = own / rows if rows else float(distributed.rank() == 0)
        self._share.assign(share)
        # Many models fail on no rows, or take another path. So one row runs, with no weight.
        return run(shard if share else structure.unflatten([leaf[:1] for leaf in leaves]))

    def _synchronize(self, batch: Any) -> None:
        """Rank 0 may have loaded a checkpoint, so all first make the variables that it has."""
        if not self._is_built:
            self.build(batch)
            self._is_built = True
        variables = list(self._model.variables)
        if self._body.__wrapped__ == self._model.train_step:  # type: ignore[attr-defined]
            variables += placement.optimizer_variables(self._model)
        for variable in variables:
            if variable.dtype != "string":
                variable.assign(distributed.broadcast(variable))
        checksum = _checksum(batch)
        if _on_any_rank(int(distributed.broadcast(np.int64(checksum))) != checksum):
            warnings.warn(
                "The ranks were given different batches, and each uses only its share of the rows. "
                "Give every rank all the data, in the same order: seed each shuffle.",
                stacklevel=1,
            )
        self.must_synchronize = False


def _on_any_rank(condition: bool) -> bool:
    return bool(distributed.all_reduce(int(condition), "max"))


class _Agreement(Callback):  # type: ignore[misc]
    """It runs last, and carries to all ranks what the other callbacks decided on any."""

    def on_train_begin(self, logs: Any = None) -> None:
        self.model.make_train_function().must_synchronize = True
        self.model._initial_epoch = (
            int(distributed.broadcast(self.model._initial_epoch or 0)) or None
        )

    def on_test_begin(self, logs: Any = None) -> None:
        self.model.make_test_function().must_synchronize = True

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.model.stop_training = _on_any_rank(self.model.stop_training)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.model.stop_training = _on_any_rank(self.model.stop_training)

    def on_test_batch_end(self, batch: int, logs: Any = None) -> None:
        self.model.stop_evaluating = _on_any_rank(self.model.stop_evaluating)


def _for_this_rank(given: Any) -> list[Any]:
    dropped = (_Agreement, *_WRITERS) if distributed.rank() else _Agreement
    return [each for each in tree.flatten(given or []) if not isinstance(each, dropped)]


def callback_list(model: Any, given: Any, **settings: Any) -> CallbackList:
    """Keras's list of callbacks, in which only rank 0 has those that print or write."""
    if not isinstance(given, CallbackList):
        given = CallbackList(_for_this_rank(given), model=model, **settings)
    agreement = _Agreement()
    agreement.set_model(model)
    given.callbacks = [*_for_this_rank(given.callbacks), agreement]
    return given
