"""An optimizer touches only the rows of a table that a batch uses, where that changes nothing."""

import keras
import numpy as np
import pytest
from keras import layers, optimizers
from keras_support import floats, labels

import plait

ROWS, WIDTH = 20_000, 16
TABLE_BYTES = ROWS * WIDTH * 4

ROW_ONLY = {
    "sgd": lambda: optimizers.SGD(0.1),
    "adagrad": lambda: optimizers.Adagrad(0.1),
    "schedule": lambda: optimizers.SGD(optimizers.schedules.ExponentialDecay(0.1, 2, 0.5)),
    "clipvalue": lambda: optimizers.SGD(0.1, clipvalue=0.002),
    "clipnorm": lambda: optimizers.Adagrad(0.1, clipnorm=0.01),
    "global_clipnorm": lambda: optimizers.Adagrad(0.1, global_clipnorm=0.01),
}
DENSE = {
    "adam": lambda: optimizers.Adam(0.1),
    "momentum": lambda: optimizers.SGD(0.1, momentum=0.9),
    "weight_decay": lambda: optimizers.SGD(0.1, weight_decay=0.1),
    "ema": lambda: optimizers.SGD(0.1, use_ema=True),
    "regularizer": lambda: optimizers.SGD(0.1),
}


def make_model(case, shared=False, rows=ROWS, **options):
    keras.utils.set_random_seed(0)
    ids = [keras.Input((3,), dtype="int32"), keras.Input((), dtype="int32")]
    penalty = "l2" if case == "regularizer" else None
    first = layers.Embedding(rows, WIDTH, embeddings_regularizer=penalty)
    second = first if shared else layers.Embedding(rows, WIDTH)
    x = layers.Concatenate()([layers.Flatten()(first(ids[0])), second(ids[1])])
    model = keras.Model(ids, layers.Dense(1)(layers.Dense(8, "tanh")(x)))
    model.compile((ROW_ONLY | DENSE)[case](), "mse", **options)
    return model


def batch(size, seed):
    # Ids repeat within and between the inputs, also as -1 and as the last row.
    ids = [labels(40, size, 3, seed=seed) - 1, labels(40, size, seed=seed + 9)]
    ids[1][0] = ROWS - 1
    return ids, floats(size, 1, seed=seed)


def state_after_training(model):
    for seed, size in enumerate([64, 1, 17]):
        model.train_on_batch(*batch(size, seed))
    return [v.numpy() for v in model.weights + model.optimizer.variables]


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("case", ROW_ONLY | DENSE)
def test_the_result_is_the_dense_one(case, shared):
    expected = state_after_training(make_model(case, shared, run_eagerly=True))
    for got, wanted in zip(state_after_training(make_model(case, shared)), expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4 if case == "adam" else 1e-6)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("case", ROW_ONLY | DENSE)
def test_the_step_is_row_only_or_says_why_not(case, shared):
    step = plait.function(make_model(case, shared).train_step)
    step(batch(64, 0))
    with plait.profile() as profile:
        step(batch(64, 1))
    touched = sum(cost.bytes for cost in profile.loops)
    assert (touched < TABLE_BYTES) == (case in ROW_ONLY)
    assert ("changes the unused rows too" in step.explain()) == (case in DENSE)
    if case in ROW_ONLY:
        assert step.memory(batch(64, 0)).temporaries < TABLE_BYTES / 2


@pytest.mark.parametrize("case", ["sgd", "adagrad"])
def test_a_step_costs_the_same_for_any_size_of_table(case):
    def cost(rows):
        ids = [labels(100, 256, 3), labels(100, 256)]
        step = plait.function(make_model(case, shared=True, rows=rows).train_step)
        result = plait.bench(step, (ids, floats(256, 1)), warmup=0, repeats=1)
        return result.flops, result.memory.temporaries

    assert cost(10_000) == cost(2_000_000)


def test_an_id_out_of_range_changes_nothing():
    model = make_model("adagrad")
    ids, y = batch(8, 0)
    model.train_on_batch(ids, y)
    before = model.get_weights()
    ids[1][3] = ROWS
    with pytest.raises(IndexError, match=f"index {ROWS} is out of range"):
        model.train_on_batch(ids, y)
    np.testing.assert_equal(model.get_weights(), before)


@pytest.mark.parametrize("loop", ["node", "unrolled"])
def test_several_steps_in_one_function(loop):
    def train(wrap):
        table = plait.Variable(floats(ROWS, WIDTH))

        def steps(ids):
            for i in range(len(ids)) if loop == "node" else (0, 1, 2):
                with plait.GradientTape() as tape:
                    loss = plait.sum(plait.sin(plait.take(table, ids[i], axis=0)))
                table.assign_sub(0.1 * tape.gradient(loss, table))

        wrap(steps)(plait.asarray(labels(20, 3, 30)))
        return table.numpy()

    with plait.profile() as profile:
        result = train(plait.function)
    np.testing.assert_array_equal(result, train(lambda fn: fn))
    assert sum(cost.flops for cost in profile.loops) < ROWS


@pytest.mark.parametrize("drop_remainder", [True, False])
def test_a_loop_over_a_dataset_touches_only_the_rows_used(drop_remainder):
    ids, y = batch(203, 0)
    batches = plait.data.Dataset.from_tensor_slices((tuple(ids), y)).batch(4, drop_remainder)

    def train(wrap):
        model = make_model("adagrad", False)

        def steps():
            for x, y in batches:
                model.train_step((list(x), y))

        function = wrap(steps)
        function()
        with plait.profile() as profile:
            function()
        return model.get_weights(), sum(cost.bytes for cost in profile.loops)

    (weights, touched), (expected, _) = train(plait.function), train(lambda fn: fn)
    for got, wanted in zip(weights, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-6)
    # The loop copies each table and accumulator in and out once, not on each of its 50 turns.
    assert touched < 25 * TABLE_BYTES
