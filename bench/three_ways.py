"""Times the three learners of examples/tabular on one CSV file, in turns, in one process."""

import argparse
import importlib
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import devices

import plait

sys.path.insert(0, str(Path(__file__).parents[1] / "examples" / "tabular"))

WAYS = ("with_estimator", "with_fit", "with_loop")


def time_training(learner, data, steps: int) -> tuple[float, float]:
    """The seconds in all, and those spent in taking batches from the dataset's iterator."""
    waited = 0.0
    take = plait.data.Iterator.__next__

    def timed_take(iterator):
        nonlocal waited
        start = time.perf_counter()
        try:
            return take(iterator)
        finally:
            waited += time.perf_counter() - start

    with mock.patch.object(plait.data.Iterator, "__next__", timed_take):
        start = time.perf_counter()
        learner.train(data, steps)
        seconds = time.perf_counter() - start
    if waited == 0:
        raise RuntimeError("The learner took its batches in a way that this script does not see.")
    return seconds, waited


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=4000, help="in each turn")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()

    devices.announce()
    learners = {way: importlib.import_module(way).Learner() for way in WAYS}
    orders = importlib.import_module("orders")
    with tempfile.TemporaryDirectory() as scratch:
        orders.write(Path(scratch, "orders.csv"))
        training, held_out = orders.split(Path(scratch, "orders.csv"))
        for learner in learners.values():
            learner.train(training, 500)
        turns = {way: [] for way in WAYS}
        for first in range(args.rounds):
            for way in (WAYS[(first + i) % len(WAYS)] for i in range(len(WAYS))):
                turns[way].append(time_training(learners[way], training, args.steps))
        print(f"{'':16}{'µs a step':>10}{'range':>14}{'waiting':>10}{'accuracy':>10}")
        medians = []
        for way, learner in learners.items():
            times = [1e6 * seconds / args.steps for seconds, _ in turns[way]]
            share = statistics.median(waited / seconds for seconds, waited in turns[way])
            medians.append(statistics.median(times))
            spread = f"{min(times):.0f} to {max(times):.0f}"
            accuracy = learner.accuracy(held_out)
            print(f"{way:16}{medians[-1]:10.0f}{spread:>14}{share:10.1%}{accuracy:10.3f}")
    print(f"The slowest takes {max(medians) / min(medians) - 1:.1%} longer than the fastest.")


if __name__ == "__main__":
    main()
