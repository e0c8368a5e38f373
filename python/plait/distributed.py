"""Several processes that train as one, over MPI. Start them with `mpirun -n N python script.py`.

Every rank must call `all_reduce`, `broadcast` and `barrier` in the same order, on the same shapes.
In a traced function they run on every call.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from plait import _core
from plait._core.distributed import barrier, rank, size, stats
from plait._nest import flatten

__all__ = ["all_reduce", "barrier", "broadcast", "init", "rank", "shard", "size", "stats"]

# Called when this process has become one of several ranks.
_on_joining: list[Callable[[], None]] = []


def init() -> None:
    """Joins the job that `mpirun` started. Without one, the job is this process alone."""
    was_alone = size() == 1
    _core.distributed.init()
    if was_alone and size() > 1:
        for listener in _on_joining:
            listener()


def all_reduce(values: Any, op: str = "sum", *, weight: Any = None) -> Any:
    """The "sum", "mean", "min" or "max" over the ranks, of a tensor or of each in a nest.

    In a mean this rank counts `weight` times, such as the rows of its shard.
    """
    leaves, structure = flatten(values)
    if weight is None:
        return structure.unflatten(_core.distributed.all_reduce(leaves, op))
    if op != "mean":
        raise ValueError(f"all_reduce: a weight needs op='mean', not {op!r}.")
    return structure.unflatten(_core.distributed.weighted_mean(leaves, weight))


def broadcast(values: Any, root: int = 0) -> Any:
    """The tensor, or the nest of them, that the rank `root` gave."""
    leaves, structure = flatten(values)
    return structure.unflatten(_core.distributed.broadcast(leaves, root))


def shard(values: Any) -> Any:
    """This rank's rows of an array, or of each in a nest. The first ranks may have one more."""
    leaves, structure = flatten(values)
    return structure.unflatten(map(_own_rows, leaves))


def _own_rows(x: Any) -> Any:
    if isinstance(x, np.ndarray) and x.ndim:
        return x[slice(*_core.distributed.bounds_of_share(len(x)))]
    return _core.distributed.shard(x)
