"""What a steady step of each of the race's workloads launches and moves, at its real widths."""

import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from cuda_support import count, simulator_only
from keras import layers

import plait

sys.path.append(str(Path(__file__).parents[3] / "bench"))

import workloads

pytestmark = simulator_only


@pytest.fixture(autouse=True)
def as_raced():
    plait.set_tf32_enabled(True)
    keras.utils.set_random_seed(0)
    with plait.device("cuda"):
        yield


def workload(name, changes=None, jit=True):
    """`changes` maps some of its full sizes to others."""
    return getattr(workloads, name)(jit, lambda full, _: (changes or {}).get(full, full))


def counted(call, *names, warm_ups=1):
    for _ in range(warm_ups):
        call()
    plait.synchronize()
    before = [count(name) for name in names]
    call()
    plait.synchronize()
    return [count(name) - earlier for name, earlier in zip(names, before, strict=True)]


def for_a_step_of_fit(name, sizes_for):
    """Its launches and waits, apart from those that begin and end an epoch."""
    names = "launches", "synchronizations"
    few, more = (counted(workload(name, sizes_for(n)), *names, warm_ups=2) for n in (2, 4))
    return [(b - a) / 2 for a, b in zip(few, more, strict=True)]


def ragged_step(jit):
    model = workloads.mlp(2, (64, 128, 128), 2)
    model.compile(keras.optimizers.Adam(1e-4), "mse", jit_compile=jit)
    x = workloads.floats(55_000, 2)
    return lambda rows: model.train_on_batch(x[:rows], x[:rows])


def test_ragged_batches_need_no_new_kernel_or_graph():
    step = ragged_step(True)
    step(100)
    for rows in range(1, 51):
        names = "launches", "modules", "graphs"
        assert counted(lambda rows=rows: step(rows), *names, warm_ups=0) == [3, 0, 0]


@pytest.mark.slow
def test_ragged_batches_keep_their_activations_out_of_memory():
    fused, single = ragged_step(True), ragged_step(False)
    moved, conflicts, accesses = counted(
        lambda: fused(55_000), "global_bytes", "bank_conflicts", "shared_accesses"
    )
    assert moved < 0.05 * counted(lambda: single(55_000), "global_bytes", warm_ups=0)[0]
    assert conflicts < 0.1 * accesses

    def peak(rows):
        plait.reset_peak("cuda")
        fused(rows)
        return plait.device_stats().peak_bytes

    # Only the inputs grow.
    assert peak(18_000) - peak(9000) <= 9000 * 2 * 2 * 4


def test_small_fit_does_not_wait_between_steps():
    assert for_a_step_of_fit("small_fit", lambda steps: {32_000: 32 * steps}) == [3, 0]


@pytest.mark.slow
def test_tabular_moves_no_more_for_larger_tables():
    assert for_a_step_of_fit("tabular", lambda steps: {100: steps})[0] <= 25
    small, large = (
        counted(
            workload("tabular", {100: 1, (100_000, 1000, 256): (rows, 1000, 256)}), "global_bytes"
        )[0]
        for rows in (10_000, 100_000)
    )
    # Fewer indices repeat in the larger.
    assert large < 1.01 * small


def test_top_k_stores_no_scores():
    call = workload("top_k")
    before = plait.device_stats().live_bytes
    plait.reset_peak("cuda")
    assert counted(call, "launches")[0] <= 3
    assert plait.device_stats().peak_bytes - before < 200 * 10_000 * 4 / 4


@pytest.mark.slow
@pytest.mark.parametrize(("name", "most"), [("convnet", 25), ("transformer", 70)])
def test_a_step_at_full_size(name, most):
    launches, conflicts, accesses = counted(
        workload(name), "launches", "bank_conflicts", "shared_accesses"
    )
    assert launches <= most
    assert conflicts < 0.1 * accesses


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lstm", "deep_mlp"])
def test_a_step_is_one_graph(name):
    call = workload(name, {(10_000, 128, 80, 256): (10_000, 128, 80, 16), 4096: 128})
    names = "graphs", "graph_launches", "launches", "launches_in_graphs"
    graphs, replays, launches, replayed = counted(call, *names, warm_ups=4)
    assert (graphs, replays, replayed) == (0, 1, launches)


@pytest.mark.slow
def test_sgd_stores_no_gradient_of_a_wide_layer():
    call = workload("deep_mlp", {20: 3, 4096: 2048})
    call()
    before = plait.device_stats().live_bytes
    plait.reset_peak("cuda")
    call()
    assert plait.device_stats().peak_bytes - before < 2048 * 2048 * 4


def autoencoder():
    widths = 29, 7, 29
    stack = [layers.Dense(width, activation="selu") for width in widths]
    return (
        [keras.Input((53,)), *stack, layers.Dense(53, activation="sigmoid")],
        "rmsprop",
        "binary_crossentropy",
    )


def normalised():
    stack = [keras.Input((17,))]
    for width in (45, 83):
        stack += [layers.Dense(width), layers.LayerNormalization(), layers.Activation("gelu")]
    return [*stack, layers.Dropout(0.2), layers.Dense(3)], "adamw", "huber"


def on_sequences():
    stack = [
        keras.Input((9, 6)),
        layers.Dense(21, activation="swish"),
        layers.Dense(11, activation="tanh"),
    ]
    return [*stack, layers.Dense(5, activation="softmax")], "nadam", "categorical_crossentropy"


@pytest.mark.slow
@pytest.mark.parametrize("describe", [autoencoder, normalised, on_sequences])
def test_another_model_takes_under_a_fifth_of_its_single_launches(describe):
    def launches(jit):
        stack, optimizer, loss = describe()
        model = keras.Sequential(stack)
        model.compile(optimizer, loss, jit_compile=jit)
        x, y = (
            np.full((37, *shape[1:]), 0.2, "f") for shape in (model.input_shape, model.output_shape)
        )
        return counted(lambda: model.train_on_batch(x, y), "launches")[0]

    assert launches(True) < launches(False) / 5
