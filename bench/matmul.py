"""Times float32 matrix products in plait or PyTorch, and prints their GFLOP/s as one JSON line.

python matmul.py plait|torch SECONDS
"""

import json
import statistics
import sys
import time
from collections.abc import Callable

import devices
import numpy as np

# (rows, inner, columns): two squares, and a hidden layer of ragged_batches and of deep_mlp.
SHAPES = ((1024, 1024, 1024), (2048, 2048, 2048), (8192, 128, 128), (64, 4096, 4096))


def multiplier(framework: str, a: np.ndarray, b: np.ndarray) -> Callable[[], object]:
    if framework == "torch":
        import torch

        left, right = torch.from_numpy(a), torch.from_numpy(b)
        return lambda: left @ right

    import plait

    x, y = plait.asarray(a), plait.asarray(b)
    return lambda: (x @ y, plait.synchronize())


def gigaflops(framework: str, shape: tuple[int, int, int], seconds: float) -> float:
    rows, inner, columns = shape
    rng = np.random.default_rng(0)
    a, b = rng.random((rows, inner), np.float32), rng.random((inner, columns), np.float32)
    multiply = multiplier(framework, a, b)
    multiply()
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        multiply()
        times.append(time.perf_counter() - start)
    return 2e-9 * rows * inner * columns / statistics.median(times)


if __name__ == "__main__":
    if sys.argv[1] == "plait":
        devices.announce(sys.stderr)
    print(json.dumps([gigaflops(sys.argv[1], shape, float(sys.argv[2])) for shape in SHAPES]))
