"""The parts of Keras that must know when this process is one of several ranks."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from plait import Tensor, _core, distributed
from plait._internal import state

# 2**32 over the golden ratio, whose multiples lie far apart.
_SEED_STRIDE = 0x9E3779B9


class BaseReplica:
    """One run of a step's Python on this rank, as Keras's patched parts see it."""

    # This rank's weight for a scalar that a metric counts. With None, each rank counts it once.
    share: Tensor | None = None

    def __init__(self) -> None:
        self._is_traced = _core.is_tracing()
        self._is_in_optimizer = False
        self.assigned: dict[int, Any] = {}

    def _combined(self, gradients: list[Any]) -> Any:
        raise NotImplementedError

    @contextlib.contextmanager
    def averaged(self, gradients: Any) -> Iterator[Any]:
        """An optimizer may hand the results on to another, which must take them as they are."""
        outer, self._is_in_optimizer = self._is_in_optimizer, True
        try:
            yield gradients if outer else self._combined(list(gradients))
        finally:
            self._is_in_optimizer = outer

    def check_reduced(self, loss: Any) -> None:
        """Raises if the ranks' gradients of `loss` cannot be combined."""

    def own_key(self, key: Tensor) -> Tensor:
        """The ranks have the same seeds, but their rows must not get the same dropout."""
        return key ^ np.array([distributed.rank() * _SEED_STRIDE % 2**32, 0], key.dtype)


def is_averaged(variable: Any) -> bool:
    """Whether the ranks agree on the mean of their values, and not on rank 0's."""
    return "float" in variable.dtype and variable.aggregation != "only_first_replica"


class _Local(threading.local):
    # The replica whose step is being traced, or run eagerly.
    replica: Any = None
    # The `Mirror` that takes in new variables.
    mirror: Any = None


local = _Local()


def _is_in_replica() -> bool:
    return local.replica is not None


def on_first_rank(function: Callable[..., Any]) -> Callable[..., Any]:
    """For what prints or saves. The other ranks would only repeat it, or write the same file."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs) if distributed.rank() == 0 else None

    return call


def averaging_gradients(apply: Callable[..., Any]) -> Callable[..., Any]:
    """For an optimizer's `apply`, which a custom `train_step` calls too."""

    @functools.wraps(apply)
    def call(self: Any, grads: Any, trainable_variables: Any = None) -> Any:
        if distributed.size() > 1 and (watch := state.current()):
            watch.depend_on(_is_in_replica, "whether the ranks share the step")
        replica = local.replica
        if replica is None:
            return apply(self, grads, trainable_variables)
        with replica.averaged(grads) as means:
            return apply(self, means, trainable_variables)

    return call


def over_whole_batch(reduce: Callable[..., Any]) -> Callable[..., Any]:
    """For the function that turns the losses of rows into one."""

    @functools.wraps(reduce)
    def call(
        values: Any,
        sample_weight: Any = None,
        mask: Any = None,
        reduction: str | None = "sum_over_batch_size",
        dtype: Any = None,
    ) -> Any:
        loss = reduce(values, sample_weight, mask, reduction, dtype)
        replica = local.replica
        if replica is None:
            return loss
        return replica.rescaled(loss, values, sample_weight, mask, reduction)

    return call


def counting_batches_once(update: Callable[..., Any]) -> Callable[..., Any]:
    """For `Mean.update_state`. One process counts a scalar once, so the ranks share that count."""

    @functools.wraps(update)
    def call(self: Any, values: Any, sample_weight: Any = None) -> Any:
        replica = local.replica
        if replica is not None and sample_weight is None:
            has_rows = isinstance(values, list | tuple) or getattr(values, "ndim", 0) > 0
            sample_weight = None if has_rows else replica.share
        return update(self, values, sample_weight)

    return call
