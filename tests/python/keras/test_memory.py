"""A step's memory does not grow with its batch. Run as a script, this measures each case."""

import ctypes
import json
import re
from pathlib import Path

import keras
import numpy as np
import pytest
from keras_support import mlp, output_of

import plait

ROWS = 1_000_000
LIMIT = 8 * 2**20
CASES = (
    "plain",
    "float64",
    "sample_weight",
    "mean_with_sample_weight",
    "accuracy",
    "class_weight",
    "dropout",
)


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def make_step(case):
    rng = np.random.default_rng(0)
    x = rng.random((ROWS, 2), np.float64 if case == "float64" else np.float32)
    y, loss, metrics, weights, class_weight = 2 * x, "mse", None, None, None
    if case.endswith("sample_weight"):
        weights = rng.random(ROWS)
    if case == "mean_with_sample_weight":
        loss = keras.losses.MeanSquaredError(reduction=case)
    if case in ("accuracy", "class_weight"):
        y, metrics = rng.integers(0, 2, ROWS), ["accuracy"]
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        class_weight = {0: 1.0, 1: 3.0} if case == "class_weight" else None
    after_each = (lambda: [keras.layers.Dropout(0.1)]) if case == "dropout" else tuple
    model = mlp(2, (64, 128, 128), after_each=after_each)
    model.compile("adam", loss, metrics=metrics)
    return lambda: model.train_on_batch(x, y, weights, class_weight)


def measure(case):
    """The first step counts, with its building and tracing."""
    step = make_step(case)
    # Freed memory that is still resident would hide what the step takes.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    plait.reset_peak()
    counted_before, resident_before = plait.stats().live_bytes, resident("VmRSS")
    assert np.all(np.isfinite(step()))
    return {
        "counted": plait.stats().peak_bytes - counted_before,
        "resident": resident("VmHWM") - resident_before,
    }


@pytest.fixture(scope="module")
def measured():
    # Each thread has a tile's worth of memory, so the bound is for a fixed number of them.
    return json.loads(output_of(__file__, KERAS_BACKEND="plait", PLAIT_NUM_THREADS="2"))


@pytest.mark.parametrize("case", CASES)
def test_a_step_on_a_million_rows_needs_under_8_mib(case, measured):
    assert 0 < measured[case]["counted"] < LIMIT
    assert measured[case]["resident"] < LIMIT


if __name__ == "__main__":
    print(json.dumps({case: measure(case) for case in CASES}))
