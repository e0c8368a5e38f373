"""Calls generated programs eagerly and compiled, and counts how they compare.

`make fuzz-programs` runs it on both Pythons.
"""

import argparse
import collections
import gc
import importlib.util
import multiprocessing
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import optree
from object_programs import source_of

import plait

CALLS = [([1, -2, 3], 3, True), ([2, 2], 0, True), ([0, 4, -1, 1.5], 2, True), ([-3, 2], 1, False)]
# One seed in so many has Keras's layers, which take far longer.
KERAS_EVERY = 10


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    sys.modules[path.stem] = module
    spec.loader.exec_module(module)
    return module


def answer(program, values, *rest):
    try:
        leaves, structure = optree.tree_flatten(program(plait.asarray(values, "float32"), *rest))
    except Exception as error:
        return error
    return structure, [x if isinstance(x, str) else np.asarray(x, float).tolist() for x in leaves]


def agree(expected, actual):
    if isinstance(expected, Exception):
        return isinstance(actual, NameError if isinstance(expected, NameError) else type(expected))
    return expected == actual


def difference(expected, actual):
    if type(expected) is type(actual) is tuple and expected[0] == actual[0]:
        pairs = enumerate(zip(actual[1], expected[1], strict=True))
        return ", ".join(f"{a}, not {b}, as leaf {i}" for i, (a, b) in pairs if a != b)
    return f"{actual!r}, not {expected!r}"


def source_for(seed):
    return source_of(seed, with_keras=seed % KERAS_EVERY == 0 and sys.version_info >= (3, 11))


def outcome_of(seed, folder):
    """One of "compiled" and "eager", or what went wrong."""
    paths = [folder / f"{name}_{seed}.py" for name in ("reference", "traced")]
    for path in paths:
        path.write_text(source_for(seed))
    reference, traced = map(load, paths)
    compiled = plait.function(traced.program, jit_compile=seed % 7 != 0)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for call, arguments in enumerate(CALLS):
                reference.change(call)
                traced.change(call)
                expected, actual = (
                    answer(reference.program, *arguments),
                    answer(compiled, *arguments),
                )
                if not agree(expected, actual):
                    how = "raised" if isinstance(actual, Exception) else "differed"
                    return f"{how}: call {call} gave {difference(expected, actual)}"
    finally:
        for path in paths:
            del sys.modules[path.stem]
            path.unlink()
    others = [each for each in caught if each.category is not plait.EagerWarning]
    return f"warned: {others[0].message}" if others else "eager" if caught else "compiled"


def alone(seed):
    with tempfile.TemporaryDirectory() as folder:
        return outcome_of(seed, Path(folder))


def warm_up():
    """Spares the garbage collector all that Keras imports."""
    alone(0)
    gc.freeze()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--show", type=int, metavar="SEED", help="print that program and stop")
    args = parser.parse_args()
    if args.show is not None:
        return print(source_for(args.show))
    counts = collections.Counter()
    seeds = range(args.first, args.first + args.count)
    # A new process now and then, since Keras keeps every class that it has seen.
    with multiprocessing.Pool(args.jobs, warm_up, maxtasksperchild=20) as pool:
        for seed, outcome in zip(seeds, pool.imap(alone, seeds, chunksize=100), strict=True):
            counts[outcome.partition(":")[0]] += 1
            if ":" in outcome:
                print(f"seed {seed} {outcome}", flush=True)
    print(", ".join(f"{count} {name}" for name, count in counts.most_common()))
    return int(counts["compiled"] + counts["eager"] < args.count)


if __name__ == "__main__":
    sys.exit(main())
