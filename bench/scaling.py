"""How step time, compile time and memory grow at ten times the rows, layers or table size."""

import plait.keras  # isort: skip  (Keras picks its backend when it is imported.)

from collections.abc import Callable

import devices
import keras
import numpy as np
from workloads import LOGITS, floats, ints, layers, mlp

import plait

Case = tuple[keras.Model, np.ndarray, np.ndarray]


def with_rows(rows: int) -> Case:
    model = mlp(16, (128, 128), 10)
    model.compile("adam", LOGITS)
    return model, floats(rows, 16), ints(10, rows)


def with_layers(count: int) -> Case:
    x = features = keras.Input((128,))
    for _ in range(count):
        x = layers.LayerNormalization()(x + layers.Dense(128, "gelu")(x))
    model = keras.Model(features, layers.Dense(10)(x))
    model.compile("adam", LOGITS)
    return model, floats(512, 128), ints(10, 512)


def with_table(rows: int) -> Case:
    stack = [keras.Input((8,), dtype="int32"), layers.Embedding(rows, 32), layers.Flatten()]
    model = keras.Sequential([*stack, layers.Dense(64, "relu"), layers.Dense(10)])
    model.compile("adagrad", LOGITS)
    return model, ints(rows, 256, 8), ints(10, 256)


CASES: dict[str, tuple[Callable[[int], Case], int]] = {
    "rows": (with_rows, 20_000),
    "layers": (with_layers, 20),
    "table rows": (with_table, 200_000),
}


def measure(case: Case) -> dict[str, float]:
    model, x, y = case
    # Filling the optimizer's variables is no part of tracing.
    model.optimizer.build(model.trainable_weights)
    result = plait.bench(model.train_on_batch, x, y, max_time=1.5)
    return {
        "step ms": 1e3 * result.median_s,
        "trace ms": 1e3 * result.trace_s,
        "compile ms": 1e3 * result.compile_s,
        "temporary MiB": result.memory.temporaries / 2**20,
    }


def main() -> None:
    devices.announce()
    measure(with_layers(1))  # The first trace also converts Keras's source.
    for name, (make, size) in CASES.items():
        small, large = measure(make(size)), measure(make(10 * size))
        print(f"{size:,} and {10 * size:,} {name}")
        for figure, value in small.items():
            print(f"  {figure:14}{value:10.2f}{large[figure]:10.2f}{large[figure] / value:8.1f}x")


if __name__ == "__main__":
    main()
