"""`bench`, `compare`, `profile` and `f.memory` of work on a GPU."""

import dataclasses
import json

import keras
import numpy as np
import pytest
from cuda_support import IS_SIMULATED, simulator_only

import plait

QUICK = {"warmup": 1, "repeats": 3}
X = np.ones((256, 64), np.float32)
W = np.ones((64, 32), np.float32)
RESULT_BYTES = 256 * 32 * 4


def layer_on(device):
    with plait.device(device):
        weights = plait.Variable(W)
    return lambda x: plait.tanh(x @ weights)


def mentions_of_the_simulator(report):
    return str(report).count("plait's simulator")


@pytest.mark.parametrize("wrap", [plait.function, lambda fn: fn], ids=["compiled", "eager"])
def test_memory_is_counted_where_the_work_ran_whatever_the_default(wrap):
    layer, x = wrap(layer_on("cuda:0")), plait.asarray(X, device="cuda:0")
    result = plait.bench(lambda: layer(x), **QUICK)
    memory = result.memory
    assert result.device == memory.device == "cuda:0"
    assert (memory.weights, memory.inputs, memory.outputs) == (W.nbytes, X.nbytes, RESULT_BYTES)
    assert memory.host < 1024 and memory.driver_bytes >= result.peak_bytes
    assert "the driver reports" in str(result)
    assert mentions_of_the_simulator(result) == IS_SIMULATED
    assert json.loads(result.to_json())["memory"]["is_simulated"] == IS_SIMULATED


def test_work_on_the_host_is_not_reported_as_the_gpus():
    with plait.device("cuda:0"):
        result = plait.bench(np.tanh, X, **QUICK)
    assert result.device == "cpu" and sum(dataclasses.astuple(result.memory)) >= X.nbytes
    assert "driver" not in str(result)


@pytest.mark.parametrize("is_sent", [False, True])
def test_predicted_memory_is_the_counted_memory(is_sent):
    layer = plait.function(layer_on("cuda:0"))
    x = plait.asarray(X, device="cuda:0") if is_sent else X
    predicted, counted = layer.memory(x), plait.bench(layer, x, **QUICK).memory
    assert predicted.device == "cuda:0" and predicted.host == (0 if is_sent else X.nbytes)
    assert dataclasses.astuple(counted)[:6] == dataclasses.astuple(predicted)[:6]
    # The count also has the few scalars that the call makes on the host.
    assert 0 <= counted.host - predicted.host < 1024
    assert "On cuda:0" in str(predicted) and ("simulator" in str(predicted)) == IS_SIMULATED


@simulator_only
def test_the_first_call_is_timed_to_the_end_of_its_kernels():
    # The simulator works only when it is waited for, and far more slowly than a call returns.
    square, x = (
        plait.function(lambda a: a @ a),
        plait.asarray(np.eye(384, dtype="f"), device="cuda"),
    )
    square(x)
    result = plait.bench(square, x, **QUICK)
    assert result.first_call_s > result.median_s / 4 > 1e-3


def test_a_comparison_of_two_devices_names_each():
    layers = {device: plait.function(layer_on(device)) for device in ("cpu", "cuda:0")}
    comparison = plait.compare(layers, X, **QUICK)
    assert [result.device for result in comparison.results.values()] == ["cpu", "cuda:0"]
    assert not any("differ" in warning for warning in comparison.warnings)
    assert "memory on the host" in str(comparison)
    assert mentions_of_the_simulator(comparison) == IS_SIMULATED


def test_a_models_step_and_fit_are_measured_on_its_gpu_and_undone():
    with keras.device("gpu:0"):
        model = keras.Sequential([keras.Input((64,)), keras.layers.Dense(32)])
    model.compile("adam", "mse")
    before = model.get_weights()[0]
    result = plait.bench(model, X, X[:, :32], batch_size=64, epochs=1, **QUICK)
    assert result.device == "cuda:0" and result.fit.steps == 4
    assert result.memory.optimizer_state == pytest.approx(2 * result.memory.weights, abs=64)
    if IS_SIMULATED:
        assert result.fit.median_step_s > result.median_s / 4
    np.testing.assert_array_equal(model.get_weights()[0], before)


def test_a_profile_counts_the_gpu_and_takes_no_share_of_the_cpus_peak(tmp_path):
    layer = plait.function(layer_on("cuda:0"))
    layer(X)
    with plait.profile() as recorded:
        layer(X).numpy()
    [gpu] = recorded.gpus
    assert (gpu.device, gpu.is_simulated) == ("cuda:0", IS_SIMULATED)
    assert (gpu.bytes_to_device, gpu.bytes_to_host) == (X.nbytes, RESULT_BYTES)
    assert gpu.driver_bytes >= gpu.live_bytes >= W.nbytes
    assert {cost.share_of_peak for cost in recorded.loops} == {None}
    assert "driver reports" in str(recorded) and "machine's peak" not in str(recorded)
    assert mentions_of_the_simulator(recorded) == IS_SIMULATED
    assert json.loads(recorded.to_json())["gpus"][0]["launches"] == gpu.launches > 0
    recorded.save(tmp_path / "page.html")
    assert "driver reports" in (tmp_path / "page.html").read_text()
