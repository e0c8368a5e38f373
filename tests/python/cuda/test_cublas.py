"""Large products go to cuBLAS, for which the simulator has a stand-in."""

import os
from pathlib import Path

import numpy as np
import pytest
from cuda_support import IS_SIMULATED, count, run_python, simulator_only

import plait


def run(source, **environment):
    if IS_SIMULATED:
        environment.setdefault("PLAIT_CUBLAS", os.environ["PLAIT_CUDA_DRIVER"])
    source = f"from test_cublas import *\n{source}"
    return run_python(
        source, PLAIT_DEVICE="cuda", PYTHONPATH=str(Path(__file__).parent), **environment
    )


def multiply_every_way():
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-9, 9, shape).astype("f") for shape in ((300, 301), (302, 303)))

    def products(m, a, b):
        left, right = a[:256, 1:260].astype("float32"), b[2:261, :257].astype("float32")
        turned_left, turned_right = (
            a[:259, :256].T.astype("float32"),
            b[:257, :259].T.astype("float32"),
        )
        biased = m.maximum(turned_left @ right + b[0, :257].astype("float32"), 0)
        return left @ right, left @ turned_right, turned_left @ turned_right, biased

    for dtype in ("float32", "bfloat16", "float16"):
        given = (plait.asarray(x).astype(dtype) for x in (a, b))
        found = plait.function(lambda a, b: products(plait, a, b))(*given)
        np.testing.assert_array_equal([x.numpy() for x in found], products(np, a, b))
    # Each kind is checked first.
    assert not IS_SIMULATED or count("library_products") == 3 * 4 * 2


def test_it_gives_numpys_products_for_each_transpose_and_dtype():
    run("multiply_every_way()")


@simulator_only
def test_one_that_disagrees_with_plait_is_refused():
    with pytest.raises(AssertionError, match="DeviceError: cuBLAS and plait disagree"):
        run("plait.matmul(*np.ones((2, 256, 256), 'f'))", PLAIT_SIMULATOR_WRONG_CUBLAS="1")


def test_one_that_cannot_be_loaded_is_named():
    with pytest.raises(AssertionError, match="DeviceError: PLAIT_CUBLAS cannot be loaded"):
        run("plait.matmul(*np.ones((2, 256, 256), 'f'))", PLAIT_CUBLAS="absent.so")
