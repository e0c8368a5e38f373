"""Times C++ programs that use the installed library, beside the same work from Python."""

import argparse
import re
import statistics
import subprocess
import time
from pathlib import Path

import plait.keras

# isort: split
import devices
import keras
import numpy as np

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build" / "bench-cpp"
STEPS = 100


def run(*command):
    return subprocess.run(
        [*map(str, command)], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def build():
    prefix = BUILD / "prefix"
    run("cmake", "--install", ROOT / "build" / "python", "--component", "plait", "--prefix", prefix)
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Release"]
    run("cmake", "-S", ROOT / "bench" / "cpp", "-B", BUILD, "-GNinja", *options)
    run("cmake", "--build", BUILD)


def mlp(inputs, widths, outputs):
    hidden = [keras.layers.Dense(width, activation="relu") for width in widths]
    return keras.Sequential([keras.Input((inputs,)), *hidden, keras.layers.Dense(outputs)])


def seconds_per_call(call, seconds):
    """The median of samples of 100 calls, as in one_row.cpp."""
    call()
    samples = []
    while sum(samples) < seconds:
        start = time.perf_counter()
        for _ in range(100):
            call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) / 100


def one_row(seconds):
    model, path = mlp(8, (64, 64), 4), BUILD / "policy.plait"
    plait.export(model, path)
    loaded, x = plait.load(path), np.full((1, 8), 0.5, np.float32)
    loading, first, each = map(float, run(BUILD / "one_row", path, seconds).split())
    print("8-64-64-4 on one row, from the caller's numbers to its own copy of the results")
    print(f"  C++: loading {1e3 * loading:.2f} ms, the first call {1e3 * first:.2f} ms")
    for name, figure in {
        "plait::load in C++": each,
        "plait.load in Python": seconds_per_call(lambda: loaded(x).numpy(), seconds),
        "Keras's predict_on_batch": seconds_per_call(lambda: model.predict_on_batch(x), seconds),
    }.items():
        print(f"  {name:26}{1e6 * figure:7.2f} µs")


def rows_a_second_in_keras():
    """What examples/cpp/ragged_batches.cpp does."""
    model = mlp(2, (64, 128, 128), 2)
    model.compile("adam", "mse")
    rng = np.random.default_rng(0)
    x = rng.random((100_000, 2), np.float32)
    y = 2 * x
    sizes = rng.integers(10_000, 100_000, STEPS)
    # Python's first step is slower, and only the steady speed is compared.
    model.train_on_batch(x[:10], y[:10])
    start = time.perf_counter()
    for rows in sizes:
        model.train_on_batch(x[:rows], y[:rows])
    return sizes.sum() / (time.perf_counter() - start)


def ragged_batches(rounds):
    cpp, python = [], []
    for _ in range(rounds):
        output = run(BUILD / "examples" / "ragged_batches", STEPS)
        cpp.append(float(re.search(r"(\d+) rows a second", output)[1]))
        python.append(rows_a_second_in_keras())
    print(f"Ragged batches, per 55,000 rows: the median and range of {rounds} runs in turn")
    for name, speeds in {"the C++ example": cpp, "Keras's train_on_batch": python}.items():
        times = [55e6 / speed for speed in speeds]
        print(
            f"  {name:26}{statistics.median(times):7.2f} ms ({min(times):.2f} to {max(times):.2f})"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1, help="for each one-row figure")
    parser.add_argument("--rounds", type=int, default=5, help=f"of {STEPS} training steps")
    args = parser.parse_args()
    devices.announce()
    build()
    one_row(args.seconds)
    ragged_batches(args.rounds)
