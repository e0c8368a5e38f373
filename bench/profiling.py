"""What `plait.profile` costs: each workload with it on and off, in turns.

python profiling.py [WORKLOAD ...]
"""

import contextlib
import os
import statistics
import sys
import time

os.environ["KERAS_BACKEND"] = "plait"

import devices
import workloads

import plait

TURN_SECONDS = 0.05
TURNS = 25


def eager_fit(_):
    model = workloads.mlp(20, (64, 64), 10)
    model.compile("adam", workloads.LOGITS, run_eagerly=True)
    return workloads.by_epoch(model, workloads.floats(320, 20), workloads.ints(10, 320), 32)


def seconds_per_step(call, is_profiled):
    with plait.profile() if is_profiled else contextlib.nullcontext():
        steps, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < TURN_SECONDS:
            steps += call()[1]
    return elapsed / steps


def main():
    devices.announce()
    usual = ["predict_one", "small_fit", "tabular", "convnet", "lstm", "eager_fit"]
    for name in sys.argv[1:] or usual:
        call = (vars(workloads) | globals())[name](True)
        call(), call()
        ratios = [
            seconds_per_step(call, True) / seconds_per_step(call, False) for _ in range(TURNS)
        ]
        print(f"{name:16}{statistics.median(ratios) - 1:+.1%}", flush=True)


if __name__ == "__main__":
    main()
