"""Trains a Keras model on a different number of rows each step, and reports what that cost."""

import dataclasses
import statistics
import time
from collections.abc import Iterator

import plait.keras

# isort: split
import keras
import numpy as np
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from plait import _core, _devices, _phases

_FEWEST_ROWS = 10_000
_MOST_ROWS = 100_000


def _make_model() -> keras.Model:
    hidden = [keras.layers.Dense(width, activation="relu") for width in (64, 128, 128)]
    model = keras.Sequential([keras.Input((2,)), *hidden, keras.layers.Dense(2)])
    model.compile(keras.optimizers.Adam(1e-3), "mse")
    return model


@dataclasses.dataclass
class _Step:
    rows: int
    loss: float
    milliseconds: float
    # The device's counters at its end.
    stats: _core.DeviceStats


def _train(steps: int) -> Iterator[_Step]:
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    x = rng.random((_MOST_ROWS, 2), dtype=np.float32)
    y = 2 * x
    sizes = rng.integers(_FEWEST_ROWS, _MOST_ROWS, steps)
    model = _make_model()
    plait.reset_peak()
    for rows in sizes:
        start = time.perf_counter()
        loss = model.train_on_batch(x[:rows], y[:rows])
        milliseconds = 1e3 * (time.perf_counter() - start)
        yield _Step(int(rows), loss, milliseconds, plait.device_stats())


def _kernels(before: _core.DeviceStats | None, after: _core.DeviceStats) -> str:
    compiled = after.kernels_compiled - (before.kernels_compiled if before else 0)
    cached = after.kernels_cached - (before.kernels_cached if before else 0)
    return f"{compiled} compiled, {cached} read from the cache"


def _gpu_rows(done: list[_Step], traces: list[_phases.NewTrace]) -> dict[str, str]:
    first, last = done[0].stats, done[-1].stats
    on_host = [node for trace in traces for node in trace.report.review.host_nodes]
    return {
        "device": _devices.name_of(plait.default_device()),
        "device memory": f"{last.peak_bytes / 2**20:.1f} MiB at the peak, weights included",
        "driver reports": f"{last.driver_bytes / 2**20:.1f} MiB in use by all processes",
        "host memory": f"{plait.stats().peak_bytes / 2**20:.1f} MiB at the peak",
        "kernels by step 1": _kernels(None, first),
        "kernels after it": _kernels(first, last),
        "nodes on the host": "; ".join(on_host) or "none",
    }


def run(steps: int) -> None:
    console = Console(highlight=False)
    console.print(f"A 2-64-128-128-2 network, on {_FEWEST_ROWS:,} to {_MOST_ROWS:,} rows a step.")
    done = []
    with Progress(console=console) as progress, _phases.logging_traces() as traces:
        bar = progress.add_task("training", total=steps)
        for step in _train(steps):
            done.append(step)
            progress.update(bar, advance=1, description=f"loss {step.loss:.2e}")

    sizes = [step.rows for step in done]
    median = statistics.median(step.milliseconds for step in done)
    rows = {
        "loss": f"{done[-1].loss:.2e}, from {done[0].loss:.2e}",
        "traces": f"{len(traces)}, for {len(set(sizes))} batch sizes",
        "first step": f"{done[0].milliseconds:.0f} ms, with tracing and compiling",
        "time per step": f"{median:.1f} ms, the median, at {np.median(sizes):,.0f} rows",
    }
    if plait.default_device() == "cpu":
        peak = done[-1].stats.peak_bytes
        rows["peak memory"] = f"{peak / 2**20:.1f} MiB of tensors, weights included"
    else:
        rows |= _gpu_rows(done, traces)
    table = Table.grid(padding=(0, 2))
    for label, figure in rows.items():
        table.add_row(label, Text(figure))
    console.print(table)
    if plait.device_info().is_simulated:
        console.print(_devices.SIMULATED)
