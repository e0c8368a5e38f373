"""`tf.distribute`. A process is one replica, which uses all of its cores or its GPU."""

import contextlib
import enum
import json
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras

import plait
from keras_plait.mirroring import Mirror
from plait import distributed
from plait._trace import state
from plait._trace.convert import convert_if_tracing
from plait.tf import _devices, _names


class ReduceOp(enum.Enum):
    SUM = "SUM"
    MEAN = "MEAN"


def _is_mean(reduce_op: Any) -> bool:
    return ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op) is ReduceOp.MEAN


class InputContext(NamedTuple):
    num_input_pipelines: int = 1
    input_pipeline_id: int = 0
    num_replicas_in_sync: int = 1

    def get_per_replica_batch_size(self, global_batch_size: int) -> int:
        size, rest = divmod(global_batch_size, self.num_replicas_in_sync)
        if rest:
            raise ValueError(
                f"A batch of {global_batch_size} does not divide among "
                f"{self.num_replicas_in_sync} replicas."
            )
        return size


class ReplicaContext:
    def __init__(self, strategy: "Strategy") -> None:
        self.strategy = strategy
        self.num_replicas_in_sync = strategy.num_replicas_in_sync
        self.replica_id_in_sync_group = plait.asarray(strategy._rank)

    def all_reduce(self, reduce_op: Any, value: Any, options: Any = None) -> Any:
        return self.strategy.reduce(reduce_op, value, None)

    def all_gather(self, value: Any, axis: int, options: Any = None) -> Any:
        return self.strategy.gather(value, axis)


class _Local(threading.local):
    strategy: "Strategy | None" = None
    is_in_run = False


_local = _Local()


class Strategy:
    """One replica. What it calls a value per replica is a plain tensor."""

    num_replicas_in_sync = 1
    _rank = 0
    _mirror: Mirror | None = None

    @contextlib.contextmanager
    def _current(self, is_in_run: bool) -> Iterator["Strategy"]:
        outer = _local.strategy, _local.is_in_run
        _local.strategy, _local.is_in_run = self, is_in_run
        try:
            with self._mirror.active() if self._mirror else contextlib.nullcontext():
                yield self
        finally:
            _local.strategy, _local.is_in_run = outer

    def scope(self) -> contextlib.AbstractContextManager["Strategy"]:
        return self._current(_local.is_in_run)

    def run(
        self, fn: Callable[..., Any], args: Any = (), kwargs: Any = None, options: Any = None
    ) -> Any:
        if not isinstance(args, tuple | list):
            raise ValueError(f"run: args must be a tuple or a list, not {type(args).__name__}.")
        with self._current(is_in_run=True):
            if self._mirror:
                return self._mirror.run(fn, args, kwargs or {})
            return convert_if_tracing(fn)(*args, **(kwargs or {}))

    def _summed(self, x: Any) -> Any:
        return distributed.all_reduce(x) if self._mirror else x

    def reduce(self, reduce_op: Any, value: Any, axis: int | None) -> Any:
        """Over the replicas, and along `axis` unless that is None."""
        is_mean = _is_mean(reduce_op)

        def one(part: Any) -> Any:
            x = plait.asarray(part)
            total = self._summed(x if axis is None else plait.sum(x, axis).astype(x.dtype))
            if not is_mean or (axis is None and not self._mirror):
                return total
            count = plait.asarray(1 if axis is None else x.shape[axis])
            return total / self._summed(count).astype(total.dtype)

        return keras.tree.map_structure(one, value)

    def gather(self, value: Any, axis: int) -> Any:
        """Joins the replicas' values along `axis`."""

        def one(part: Any) -> Any:
            x = plait.moveaxis(part, axis, 0)
            if self._mirror:
                own = plait.arange(self.num_replicas_in_sync) == self._rank
                rows = self._summed(own * plait.asarray(x.shape[0]))
                sizes = [int(count) for count in rows]
                around = (sum(sizes[: self._rank]), sum(sizes[self._rank + 1 :]))
                x = self._summed(plait.pad(x, [around] + [(0, 0)] * (x.ndim - 1)))
            return plait.moveaxis(x, 0, axis)

        return keras.tree.map_structure(one, value)

    def experimental_local_results(self, value: Any) -> tuple[Any]:
        return (value,)

    def experimental_distribute_dataset(self, dataset: Any, options: Any = None) -> Any:
        """Each replica gets its own rows of every batch. `fit` does that itself."""
        if not self._mirror:
            return dataset
        is_tuple = type(dataset.element_spec) is tuple
        return dataset.map(lambda *parts: distributed.shard(parts if is_tuple else parts[0]))

    def distribute_datasets_from_function(
        self, dataset_fn: Callable[[InputContext], Any], options: Any = None
    ) -> Any:
        count = self.num_replicas_in_sync
        return dataset_fn(InputContext(count, self._rank, count))


class MirroredStrategy(Strategy):
    """One replica, whatever `devices` it is given."""

    def __init__(self, devices: Any = None, cross_device_ops: Any = None) -> None:
        if devices is not None and len(devices) > 1:
            _devices._warn_once(
                f"MirroredStrategy has one replica on plait, and not {len(devices)}. For several, "
                "use MultiWorkerMirroredStrategy under mpirun."
            )


class OneDeviceStrategy(Strategy):
    def __init__(self, device: str) -> None:
        self._device = device

    @contextlib.contextmanager
    def _current(self, is_in_run: bool) -> Iterator[Strategy]:
        with _devices.device(self._device), super()._current(is_in_run):
            yield self


def _configured_workers() -> int:
    try:
        cluster = json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {})
        return sum(len(cluster.get(job, ())) for job in ("chief", "worker"))
    except (ValueError, AttributeError, TypeError) as error:
        raise ValueError(f"TF_CONFIG does not describe a cluster: {error}.") from None


class _Cluster(NamedTuple):
    task_type: str
    task_id: int


class MultiWorkerMirroredStrategy(Strategy):
    """A replica for each of the ranks that `mpirun` started."""

    def __init__(self, cluster_resolver: Any = None, communication_options: Any = None) -> None:
        distributed.init()
        self.num_replicas_in_sync, self._rank = distributed.size(), distributed.rank()
        if (workers := _configured_workers()) > 1 and workers != distributed.size():
            raise ValueError(
                f"TF_CONFIG lists {workers} workers, but this job has {distributed.size()}. plait "
                f"finds its workers through MPI: run `mpirun -n {workers} python script.py`."
            )
        self.cluster_resolver = _Cluster("worker", self._rank)
        self._mirror = Mirror() if distributed.size() > 1 else None


_DEFAULT = Strategy()


def _context() -> tuple[Strategy | None, bool]:
    return _local.strategy, _local.is_in_run


def get_strategy() -> Strategy:
    if watch := state.current():
        watch.depend_on(_context, "the strategy")
    return _local.strategy or _DEFAULT


def has_strategy() -> bool:
    return get_strategy() is not _DEFAULT


def in_cross_replica_context() -> bool:
    return has_strategy() and not _local.is_in_run


def get_replica_context() -> ReplicaContext | None:
    return None if in_cross_replica_context() else ReplicaContext(get_strategy())


experimental = _names.module(
    "distribute.experimental", MultiWorkerMirroredStrategy=MultiWorkerMirroredStrategy
)

__all__ = [
    "InputContext",
    "MirroredStrategy",
    "MultiWorkerMirroredStrategy",
    "OneDeviceStrategy",
    "ReduceOp",
    "ReplicaContext",
    "Strategy",
    "experimental",
    "get_replica_context",
    "get_strategy",
    "has_strategy",
    "in_cross_replica_context",
]
__getattr__ = _names.fallback(globals())
