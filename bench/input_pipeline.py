"""Rows per second from one input pipeline, in plait and in tf.data, each in its own process."""

import argparse
import json
import statistics
import sys
import time

import devices
import numpy as np

BATCH = 64
# How the function is mapped. Each library is judged by the faster.
SETTINGS = {"one call at a time": None, "AUTOTUNE": -1}


def pipeline(framework: str, calls: int | None):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 256, (60_000, 28, 28), "uint8"), rng.integers(0, 10, 60_000)
    if framework == "plait":
        import plait

        data, cast = plait.data, plait.astype
    else:
        import tensorflow as tf

        data, cast = tf.data, tf.cast
    dataset = data.Dataset.from_tensor_slices(rows).repeat().shuffle(1024)
    dataset = dataset.map(lambda x, y: (cast(x, "float32") / 255, y), num_parallel_calls=calls)
    return dataset.batch(BATCH).prefetch(data.AUTOTUNE)


def rows_per_second(dataset, seconds: float) -> float:
    """The median of samples of 100 batches, after a second in which a tuner can settle."""
    batches, rates = iter(dataset), []
    for duration in (1, seconds):
        rates, deadline = [], time.perf_counter() + duration
        while (start := time.perf_counter()) < deadline:
            for _ in range(100):
                images, _ = next(batches)
            rates.append(100 * BATCH / (time.perf_counter() - start))
    assert images.shape == (BATCH, 28, 28) and 0.48 < images.numpy().mean() < 0.52
    return statistics.median(rates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", action="append", default=[], metavar="FRAMEWORK=PATH")
    parser.add_argument("--seconds", type=float, default=4, help="for each setting")
    parser.add_argument("--contestant", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.contestant:
        datasets = (pipeline(args.contestant, calls) for calls in SETTINGS.values())
        print(json.dumps([rows_per_second(dataset, args.seconds) for dataset in datasets]))
        return

    from report import cpu_name
    from tracing import run

    pythons = dict.fromkeys(("plait", "tensorflow"), sys.executable)
    pythons |= dict(pair.split("=", 1) for pair in args.python)
    devices.announce()
    print(f"{cpu_name()}\nrepeat, shuffle, map, batch and prefetch, in rows per second")
    print(f"  {'':12}" + "".join(f"{setting:>20}" for setting in SETTINGS), flush=True)
    best = {}
    for framework in ("plait", "tensorflow"):
        options = "--contestant", framework, "--seconds", args.seconds
        if output := run(pythons[framework], framework, "input_pipeline.py", *options):
            rates = json.loads(output)
            best[framework] = max(rates)
            print(f"  {framework:12}" + "".join(f"{rate:20,.0f}" for rate in rates), flush=True)
    if len(best) == 2:
        print(f"  plait delivers {best['plait'] / best['tensorflow']:.1f}x the rows of tf.data")


if __name__ == "__main__":
    main()
