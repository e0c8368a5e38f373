"""What fewer bits gain: each workload in mixed_bfloat16, and an encoder in int8, against float32.

python precision.py [NAME ...] [--seconds 3]
"""

import argparse
import functools
import gc
import os
import warnings
from collections.abc import Callable

os.environ["KERAS_BACKEND"] = "plait"

import numpy as np
import workloads
from report import cpu_name
from serving_models import encoder
from stopwatch import NAMES, in_turns
from workloads import floats, keras

from plait import _core

Call = Callable[[], object]


def workload(name: str, policy: str) -> Call:
    """Both precisions meet the same sizes of batch, if they are called equally often."""
    random = workloads.rng = np.random.default_rng(0)
    keras.config.set_dtype_policy(policy)
    step = getattr(workloads, name)(True)
    keras.config.set_dtype_policy("float32")

    def call() -> None:
        workloads.rng = random
        step()

    call()
    return call


def served_encoder(mode: str) -> Call:
    model = encoder(keras, 1)
    if mode != "float32":
        with warnings.catch_warnings(action="ignore"):  # Of the layers that have no kernel.
            model.quantize(mode, verbose=False)
    return functools.partial(model.predict_on_batch, floats(*model.input_shape))


def main() -> None:
    names = (*NAMES, "encoder")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=names)
    parser.add_argument("--seconds", type=float, default=3, help="for each line")
    args = parser.parse_args()
    if unknown := set(args.names) - set(names):
        parser.error(f"there is no workload {min(unknown)}")
    print(f"{cpu_name()}, {_core.simd_target()}: the speed over float32's, in turns")
    for name in args.names:
        is_served = name == "encoder"
        narrow = "int8" if is_served else "mixed_bfloat16"
        make = served_encoder if is_served else functools.partial(workload, name)
        *_, speed = in_turns(make("float32"), make(narrow), args.seconds)
        print(f"  {name:16}{narrow:16}{speed:6.2f}x", flush=True)
        gc.collect()


if __name__ == "__main__":
    main()
