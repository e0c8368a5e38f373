"""Times small eager ops or calls of a compiled one-op function, and prints microseconds as JSON.

overheads.py eager plait|torch SECONDS
overheads.py compiled plait|jax SECONDS
"""

import importlib
import json
import sys
import timeit
from typing import Any

import devices
import numpy as np

EAGER = {
    "x + y": "x + y",
    "x * 2.5": "x * 2.5",
    "exp(x)": "lib.exp(x)",
    "x @ y": "x @ y",
    "x.sum()": "x.sum()",
}
COMPILED = {
    "tensors": "add(x, y)",
    "NumPy arrays": "add(array, array)",
    "a tensor and a float": "add(x, 2.5)",
}
CALLS_PER_SAMPLE = 1000


def add(a: Any, b: Any) -> Any:
    return a + b


def names_for(framework: str) -> dict[str, Any]:
    lib = importlib.import_module(framework)
    array = np.random.default_rng(0).random((8, 8), dtype=np.float32)
    as_tensor = lib.device_put if framework == "jax" else lib.asarray
    names = {"lib": lib, "array": array, "x": as_tensor(array), "y": as_tensor(array + 1)}
    if framework != "torch":
        names["add"] = lib.jit(add) if framework == "jax" else lib.function(add)
    return names


def microseconds(statement: str, names: dict[str, Any], seconds: float) -> float:
    """Of the fastest sample: other processes can only add to a time this short."""
    timer = timeit.Timer(statement, globals=names)
    timer.timeit(CALLS_PER_SAMPLE)
    samples: list[float] = []
    while sum(samples) < seconds:
        samples.append(timer.timeit(CALLS_PER_SAMPLE))
    return 1e6 * min(samples) / CALLS_PER_SAMPLE


def main(group: str, framework: str, seconds: str) -> None:
    names = names_for(framework)
    # JAX may return before it has computed the result. On the CPU the others never do.
    wait = ".block_until_ready()" if framework == "jax" else ""
    if framework == "plait" and devices.gpu_of("plait"):
        devices.announce(sys.stderr)
        wait = "; lib.synchronize()"
    cases = {"eager": EAGER, "compiled": COMPILED}[group].items()
    times = {case: microseconds(code + wait, names, float(seconds)) for case, code in cases}
    print(json.dumps(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
