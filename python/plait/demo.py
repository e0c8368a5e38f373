"""Trains a Keras model on a different number of rows each step, and reports what that cost."""

import statistics
import time

import plait.keras

# isort: split
import keras
import numpy as np
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

_FEWEST_ROWS = 10_000
_MOST_ROWS = 100_000


def _make_model() -> keras.Model:
    hidden = [keras.layers.Dense(width, activation="relu") for width in (64, 128, 128)]
    model = keras.Sequential([keras.Input((2,)), *hidden, keras.layers.Dense(2)])
    model.compile(keras.optimizers.Adam(1e-3), "mse")
    return model


def run(steps: int) -> None:
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    x = rng.random((_MOST_ROWS, 2), dtype=np.float32)
    y = 2 * x
    sizes = rng.integers(_FEWEST_ROWS, _MOST_ROWS, steps)
    model = _make_model()

    console = Console(highlight=False)
    console.print(f"A 2-64-128-128-2 network, on {_FEWEST_ROWS:,} to {_MOST_ROWS:,} rows a step.")
    traces_before = plait.stats().traces
    plait.reset_peak()
    losses, milliseconds = [], []
    with Progress(console=console) as progress:
        bar = progress.add_task("training", total=steps)
        for rows in sizes:
            start = time.perf_counter()
            losses.append(model.train_on_batch(x[:rows], y[:rows]))
            milliseconds.append(1e3 * (time.perf_counter() - start))
            progress.update(bar, advance=1, description=f"loss {losses[-1]:.2e}")

    stats = plait.stats()
    table = Table.grid(padding=(0, 2))
    table.add_row("loss", f"{losses[-1]:.2e}, from {losses[0]:.2e}")
    table.add_row("traces", f"{stats.traces - traces_before}, for {len(set(sizes))} batch sizes")
    table.add_row("first step", f"{milliseconds[0]:.0f} ms, with tracing and compiling")
    table.add_row(
        "time per step",
        f"{statistics.median(milliseconds):.1f} ms, the median, at {np.median(sizes):,.0f} rows",
    )
    table.add_row("peak memory", f"{stats.peak_bytes / 2**20:.1f} MiB of tensors, weights included")
    console.print(table)
