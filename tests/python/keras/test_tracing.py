"""A model is traced and compiled once, whatever the sizes of its batches."""

import keras
import numpy as np
import pytest
from keras import layers
from keras_support import floats, fractions, labels, mlp

import plait

LOGITS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


@pytest.fixture
def counted():
    """Gives the traces and compiles since the test began."""
    before = plait.stats()
    return lambda: (
        plait.stats().traces - before.traces,
        plait.stats().compiles - before.compiles,
    )


def test_200_batch_sizes_make_one_trace_and_one_compile(counted):
    model = mlp(2, (64, 128, 128))
    model.compile("adam", "mse")
    x = fractions(200, 2)
    losses = [model.train_on_batch(x[:rows], 2 * x[:rows]) for rows in range(1, 201)]
    assert counted() == (1, 1)
    assert losses[-1] < losses[0] / 100


def test_the_common_layers_and_metrics_leave_the_batch_symbolic(counted):
    tokens, numbers = keras.Input((3,), dtype="int32"), keras.Input((2,))
    x = layers.Concatenate()([layers.Flatten()(layers.Embedding(9, 4)(tokens)), numbers])
    x = layers.Dropout(0.2)(layers.LayerNormalization()(layers.BatchNormalization()(x)))
    model = keras.Model([tokens, numbers], layers.Dense(1, "sigmoid")(x))
    scores = ["accuracy", keras.metrics.AUC(), keras.metrics.Precision()]
    model.compile("rmsprop", "binary_crossentropy", weighted_metrics=scores)
    for rows in (1, 2, 3, 12, 50):
        model.train_on_batch(
            [labels(9, rows, 3), floats(rows, 2)], labels(2, rows), fractions(rows)
        )
    assert counted() == (1, 1)


def test_each_none_of_an_input_is_symbolic_from_the_first_call(counted):
    model = keras.Sequential([keras.Input((None, 3)), layers.Dense(4)])
    model.compile("sgd", LOGITS)
    for rows, length in [(1, 1), (2, 2), (5, 3), (3, 8)]:
        model.train_on_batch(
            floats(rows, length, 3), labels(4, rows, length), fractions(rows, length)
        )
    assert counted() == (1, 1)


def test_building_a_subclassed_model_is_no_trace(counted):
    class Scaled(keras.Model):
        def __init__(self):
            super().__init__()
            self.scale = layers.Normalization(mean=[1, 2], variance=[4, 4])
            self.dense = layers.Dense(2)

        def call(self, x):
            return self.dense(self.scale(x))

    model = Scaled()
    model.compile("adam", "mse", metrics=["mae"])
    x = floats(50, 2)
    model.fit(x, x, batch_size=16, epochs=2, verbose=0)
    assert counted() == (1, 1)
    expected = (x - [1, 2]) / 2 @ model.dense.kernel.numpy() + model.dense.bias.numpy()
    np.testing.assert_allclose(model.predict(x, verbose=0), expected, atol=1e-5)


def test_new_class_weights_need_no_new_trace(counted):
    model = mlp(outputs=3)
    model.compile(keras.optimizers.SGD(0.0), LOGITS)
    x, y = floats(9, 2), labels(3, 9)
    each = np.array(keras.losses.sparse_categorical_crossentropy(y, model(x), from_logits=True))
    for rows, weight in [(1, 2.0), (4, 0.5), (9, 7.0)]:
        loss = model.train_on_batch(x[:rows], y[:rows], class_weight={1: weight})
        assert loss == pytest.approx(np.mean((each * np.where(y == 1, weight, 1))[:rows]), rel=1e-5)
    assert counted() == (1, 1)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"jit_compile": "auto"}, (1, 1)),
        ({"jit_compile": False}, (1, 0)),
        ({"run_eagerly": True}, (0, 0)),
    ],
)
def test_the_ways_to_run_agree(options, expected, counted):
    def weights_after_training(**options):
        keras.utils.set_random_seed(1)
        model = mlp(after_each=lambda: [layers.Dropout(0.3)])
        model.compile("adam", "mse", **options)
        model.fit(floats(40, 2), floats(40, 2, seed=1), batch_size=16, epochs=2, verbose=0)
        return model.get_weights()

    ours = weights_after_training(**options)
    assert counted() == expected
    for got, eager in zip(ours, weights_after_training(run_eagerly=True), strict=True):
        np.testing.assert_allclose(got, eager, atol=1e-6)


@pytest.mark.parametrize("part", [lambda layer: layer, lambda layer: layer.kernel])
def test_freezing_takes_effect_at_once_and_thawing_reuses_the_trace(part, counted):
    model = mlp()
    model.compile("sgd", "mse")
    first, x = model.layers[0], floats(8, 2)
    for trainable in (True, False, True, False):
        part(first).trainable = trainable
        before = first.kernel.numpy()
        model.train_on_batch(x, x)
        assert np.array_equal(first.kernel.numpy(), before) != trainable
    assert counted() == (2, 2)


def test_a_new_learning_rate_needs_no_new_trace(counted):
    model = mlp()
    model.compile("sgd", "mse")
    x = floats(8, 2)
    model.train_on_batch(x, x)
    model.optimizer.learning_rate = 0.0
    assert model.train_on_batch(x, x) == model.train_on_batch(x, x)
    assert counted() == (1, 1)


@pytest.mark.parametrize(
    "noise",
    [
        lambda: layers.Lambda(lambda x: x + keras.random.normal(keras.ops.shape(x))),
        lambda: layers.Dropout(0.5),
    ],
    ids=["unseeded", "seeded"],
)
def test_random_ops_differ_between_steps(noise, counted):
    x = keras.Input((50,))
    model = keras.Model(x, noise()(x, training=True))
    model.predict_step = lambda data: model(data[0], training=True)
    draws = {model.predict_on_batch(np.ones((4, 50))).tobytes() for _ in range(5)}
    assert len(draws) == 5
    assert counted() == (1, 1)


def test_setting_the_seed_again_repeats_unseeded_draws():
    noise = layers.Lambda(lambda x: x + keras.random.normal(keras.ops.shape(x)))
    model = keras.Sequential([keras.Input((5,)), noise])
    draws = []
    for seed in (1, 2, 1):
        keras.utils.set_random_seed(seed)
        draws.append(model.predict_on_batch(np.zeros((2, 5))).tobytes())
    assert draws[0] == draws[2] != draws[1]


def test_a_metric_made_inside_a_function_starts_afresh_on_each_call():
    @plait.function
    def evaluate(x):
        metric = keras.metrics.Mean()
        metric.update_state(x)
        return metric.result()

    assert [float(evaluate(np.float32([value]))) for value in (1, 3, 5)] == [1, 3, 5]


def test_a_float_argument_is_a_normalisations_epsilon_without_another_trace():
    def fn(x, s):
        return keras.ops.layer_normalization(x * s, epsilon=s + 0.01)

    compiled, x = plait.function(fn), plait.asarray([[1.0, 2.0, 4.0]])
    for s in (1.0, 0.5, 3.0, 0.01):
        np.testing.assert_allclose(compiled(x, s), fn(x, s), rtol=1e-6)
    assert compiled.trace_count == 1


def test_check_numerics_names_the_layer():
    layers = [
        keras.layers.Dense(2, kernel_initializer="ones"),
        keras.layers.Activation(keras.ops.log, name="logarithm"),
    ]
    model = keras.Sequential([keras.Input((2,)), *layers])
    with plait.check_numerics(), pytest.raises(FloatingPointError, match="in layer 'logarithm'"):
        model.predict_on_batch(-np.ones((3, 2), np.float32))
