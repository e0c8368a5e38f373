"""`tf.test.Benchmark`, with the figures of `plait.bench`."""

import warnings
from collections.abc import Mapping
from typing import Any

from plait._measure.bench import bench_and_keep
from plait._nest import flatten
from plait.tf._graph.session import ConfigProto, Session, Take

_PEAK = "allocator_maximum_num_bytes_"


class _Extras(dict[str, Any]):
    """TensorFlow calls the CPU's allocator "cpu", or "mklcpu" where it uses oneDNN. Either finds
    the figure, which is listed once."""

    def __missing__(self, key: str) -> Any:
        if key != f"{_PEAK}mklcpu":
            raise KeyError(key)
        return self[f"{_PEAK}cpu"]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(f"{_PEAK}cpu" if key == f"{_PEAK}mklcpu" else key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class _Batches:
    """`plait.bench` makes a few calls beside those asked for. If the dataset has no batches for
    them, they reuse the last."""

    def __init__(self, required: int) -> None:
        self._required = required
        self._last: dict[Take, tuple[int, list[Any]]] = {}

    def __call__(self, take: Take) -> list[Any]:
        count = self._last[take][0] if take in self._last else 0
        try:
            self._last[take] = count + 1, take()
        except StopIteration:
            if count < self._required:
                raise
        return self._last[take][1]


def benchmark_config() -> ConfigProto:
    return ConfigProto()


class Benchmark:
    def run_op_benchmark(
        self,
        sess: Session,
        op_or_tensor: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        burn_iters: int = 2,
        min_iters: int = 10,
        store_trace: bool = False,
        store_memory_usage: bool = True,
        name: str | None = None,
        extras: Mapping[str, Any] | None = None,
        mbs: float = 0,
    ) -> dict[str, Any]:
        """The median time of a run, with its wait for a batch, and its peak of memory."""
        if store_trace:
            raise NotImplementedError("run_op_benchmark: for a timeline, use plait.profile.")
        step = sess._step(flatten(op_or_tensor)[0], feed_dict or {})
        if not step.does_work:
            raise ValueError(
                "run_op_benchmark: this depends on no placeholder and no dataset, and so has "
                "run already. Time it in a tf.function, with plait.bench."
            )
        fed, batches = step.converted(feed_dict or {}), _Batches(burn_iters + min_iters)
        result = bench_and_keep(
            "run_op_benchmark",
            lambda: step.run(step.sources(fed, batches)),
            burn_iters,
            min_iters,
        )
        for warning in result.warnings:
            warnings.warn(f"run_op_benchmark: {warning}", RuntimeWarning, stacklevel=2)
        kind, _, index = result.device.partition(":")
        allocator = "cpu" if kind == "cpu" else f"GPU_{index or 0}_bfc"
        peak = {_PEAK + allocator: result.peak_bytes} if store_memory_usage else {}
        values = {
            "iters": result.repeats,
            "wall_time": result.median_s,
            "extras": _Extras({**(extras or {}), **peak}),
            "name": name,
            "throughput": mbs / result.median_s,
        }
        self.report_benchmark(**values)  # type: ignore[arg-type]
        return values

    def report_benchmark(
        self,
        iters: int | None = None,
        cpu_time: float | None = None,
        wall_time: float | None = None,
        throughput: float | None = None,
        extras: Mapping[str, Any] | None = None,
        name: str | None = None,
        metrics: Any = None,
    ) -> None:
        """Prints the figures that are given."""
        figures = {"iters": iters, "cpu_time": cpu_time, "wall_time": wall_time}
        figures |= {"throughput": throughput or None, **(extras or {}), "metrics": metrics}
        shown = ", ".join(f"{key}={value}" for key, value in figures.items() if value is not None)
        print(f"{'.'.join(filter(None, (type(self).__name__, name)))}: {shown}")
