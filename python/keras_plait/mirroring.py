"""Keeps the ranks' variables equal in a custom loop, by the rules of TensorFlow's strategies."""

import contextlib
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import plait
from keras_plait import ranks
from plait import _core, distributed
from plait._internal import convert_if_tracing


class Mirror:
    """The variables that were made while it was active. Each started with rank 0's value."""

    def __init__(self) -> None:
        self._variables: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        # Those that a traced function assigns. Python does not see its later calls do so.
        self.assigned_unseen: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        outer, ranks.local.mirror = ranks.local.mirror, self
        try:
            yield
        finally:
            ranks.local.mirror = outer

    def adopt(self, variable: Any, initial: plait.Tensor) -> plait.Tensor:
        self._variables[id(variable)] = variable
        if initial.dtype.hasobject:
            return initial
        if not initial._is_concrete:
            raise NotImplementedError(
                "On several ranks a variable's first value cannot come from a trace. Make the "
                "variable before the function is called, in strategy.scope()."
            )
        with _core.eager_scope():
            shared: plait.Tensor = distributed.broadcast(initial)
        return shared

    def has(self, variable: Any) -> bool:
        return id(variable) in self._variables

    def _totals(self) -> list[Any]:
        return [x for x in self._variables.values() if x.aggregation == "sum"]

    def run(self, fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Rank 0 carries each total on, and the others give only what this call adds to it."""
        starts = {id(x): x.value for x in self._totals()} if distributed.rank() else {}
        replica = _Replica(self)
        outer, ranks.local.replica = ranks.local.replica, replica
        try:
            with self.active():
                result = convert_if_tracing(fn)(*args, **kwargs)
        finally:
            ranks.local.replica = outer
        totals: list[Any] = []
        averaged: list[Any] = []
        copied: list[Any] = []
        unseen = {} if _core.is_tracing() else dict(self.assigned_unseen)
        for x in (unseen | replica.assigned).values():
            is_mean = ranks.is_averaged(x)
            (totals if x.aggregation == "sum" else averaged if is_mean else copied).append(x)
        sums = distributed.all_reduce([x.value - starts.get(id(x), 0) for x in totals])
        values = sums + distributed.all_reduce(averaged, "mean") + distributed.broadcast(copied)
        for variable, value in zip(totals + averaged + copied, values, strict=True):
            variable.assign(value)
        return result


class _Replica(ranks.BaseReplica):
    """Under a strategy gradients are added, where `fit` takes their mean."""

    def __init__(self, mirror: Mirror) -> None:
        super().__init__()
        self._mirror = mirror

    def _combined(self, gradients: list[Any]) -> Any:
        return distributed.all_reduce(gradients)

    def rescaled(self, loss: Any, values: Any, weight: Any, mask: Any, reduction: Any) -> Any:
        is_mean = reduction not in (None, "none", "sum") and np.ndim(values)
        return loss / distributed.size() if is_mean else loss

    def note_assignment(self, variable: Any) -> None:
        if self._is_in_optimizer and variable.trainable and not self._mirror.has(variable):
            raise ValueError(
                f"{variable.path} was made outside strategy.scope(), so the ranks may have "
                "different values for it. Make and build the model and its optimizer in the scope."
            )
        if self._is_in_optimizer or not self._mirror.has(variable):
            return
        if _core.is_tracing() == self._is_traced:
            self.assigned[id(variable)] = variable
        elif _core.is_tracing():
            self._mirror.assigned_unseen[id(variable)] = variable
