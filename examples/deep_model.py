"""How long does a training step of a deep model take, with and without JIT, and in how much memory?

python examples/deep_model.py [--small] [--no-jit]
"""

import argparse
import resource
from pathlib import Path

import plait.keras  # isort: skip  (Keras picks its backend when it is imported.)

import keras
import numpy as np

import plait

BATCH_SIZE = 64
STEPS = 16


def make_model(depth: int, width: int, jit_compile: bool) -> keras.Model:
    x = image = keras.Input((28, 28, 1))
    x = keras.layers.Flatten()(x)
    for _ in range(depth):
        x = keras.layers.Dense(width)(x)
        x = keras.layers.ReLU()(keras.layers.BatchNormalization()(x))
    model = keras.Model(image, keras.layers.Dense(10)(x), name="deep")
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("sgd", loss, jit_compile=jit_compile)
    return model


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", action="store_true", help="5 layers, not 20")
    parser.add_argument("--no-jit", action="store_true", help="run the graph op by op")
    parser.add_argument("--max-time", type=float, default=10, help="seconds to spend on timing")
    options = parser.parse_args()

    random = np.random.default_rng(0)
    x = random.random((STEPS * BATCH_SIZE, 28, 28, 1), np.float32)
    y = random.integers(0, 10, len(x), np.int32)
    before = resident_bytes()
    model = make_model(5 if options.small else 20, 4096, not options.no_jit)

    step = plait.function(model.train_step, jit_compile=not options.no_jit)
    batch = plait.TensorSpec((BATCH_SIZE, 28, 28, 1)), plait.TensorSpec((BATCH_SIZE,), "int32")
    predicted = step.memory(batch).peak_bytes

    result = plait.bench(model, x, y, batch_size=BATCH_SIZE, max_time=options.max_time)
    print(result, end="\n\n")
    print(f"predicted peak   {predicted / 2**20:8.1f} MiB")
    print(f"counted peak     {result.peak_bytes / 2**20:8.1f} MiB")
    print(f"resident growth  {(result.resident_peak_bytes - before) / 2**20:8.1f} MiB")
    print(f"step, benchmark  {result.median_s * 1e3:8.1f} ms")
    print(f"step, inside fit {result.fit.median_step_s * 1e3:8.1f} ms")


if __name__ == "__main__":
    main()
