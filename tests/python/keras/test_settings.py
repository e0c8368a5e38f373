"""Keras's steps and decorated calls follow the settings and the context that they read."""

import gc
import weakref

import keras
import numpy as np
import pytest
from keras import layers, ops
from keras.src.backend.common.autocast_scope import AutocastScope
from keras_support import floats, mlp

import plait

pytestmark = pytest.mark.filterwarnings("error::plait.SideEffectWarning")

X, Y = floats(8, 2), floats(8, 2, seed=1)


def traces():
    return plait.stats().traces


class Scale(layers.Layer):
    def __init__(self):
        super().__init__()
        self.k = 2.0
        self.offsets = {"a": [0.5]}
        self.seen = []

    def call(self, x):
        return x * self.k + self.offsets["a"][0]


CHANGES = {
    "dropout rate": lambda m: setattr(m.layers[1], "rate", 0.6),
    "trainable": lambda m: setattr(m.layers[0], "trainable", False),
    "activation": lambda m: setattr(m.layers[0], "activation", keras.activations.tanh),
    "momentum": lambda m: setattr(m.layers[2], "momentum", 0.1),
    "attribute": lambda m: setattr(m.layers[3], "k", 5.0),
    "tracked list": lambda m: m.layers[3].offsets["a"].insert(0, 3.0),
    "regularizer": lambda m: setattr(m.layers[0].kernel, "regularizer", keras.regularizers.L2(1)),
    "beta_1": lambda m: setattr(m.optimizer, "beta_1", 0.1),
    "clipping": lambda m: setattr(m.optimizer, "clipvalue", 1e-3),
    "loss setting": lambda m: m.loss._fn_kwargs.update(delta=0.1),
    "loss reduction": lambda m: setattr(m.loss, "reduction", "sum"),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_a_changed_setting_gives_what_eager_steps_give(kind):
    def outcome(change, **options):
        keras.utils.set_random_seed(1)
        model = mlp(after_each=lambda: [layers.Dropout(0.1), layers.BatchNormalization(), Scale()])
        model.compile(keras.optimizers.Adam(0.1, epsilon=0.01), keras.losses.Huber(), **options)
        for step in range(2):
            if step == 1:
                change(model)
            losses = [model.train_on_batch(X, Y), model.test_on_batch(X, Y)]
            predicted = model.predict_on_batch(X)
        return np.concatenate([losses, predicted.ravel(), model.get_weights()[0].ravel()])

    eager = outcome(CHANGES[kind], run_eagerly=True)
    assert not np.allclose(outcome(lambda _: None, run_eagerly=True), eager, atol=1e-3)
    np.testing.assert_allclose(outcome(CHANGES[kind]), eager, atol=1e-4)


def test_a_setting_inside_a_functional_model_is_guarded():
    scale, x = Scale(), keras.Input((2,))
    model = keras.Model(x, keras.Sequential([scale])(x + 1))
    before = traces()
    for k in (2.0, 5.0, 2.0):
        scale.k = k
        np.testing.assert_allclose(model.predict_on_batch(X), (X + 1) * k + 0.5, atol=1e-5)
    assert traces() - before == 2


def test_a_function_that_calls_keras_follows_its_configuration():
    f = plait.function(lambda x: x * keras.config.epsilon())
    old = keras.config.epsilon()
    f(plait.ones(()))
    keras.config.set_epsilon(0.25)
    try:
        assert float(f(plait.ones(()))) == 0.25
    finally:
        keras.config.set_epsilon(old)


def test_the_loop_around_the_steps_causes_no_trace():
    scale = Scale()
    model = mlp(after_each=lambda: [scale, layers.ActivityRegularization(0.1)])
    model.compile("adam", "mse", metrics=["mae"])
    note = keras.callbacks.LambdaCallback(on_train_batch_end=lambda i, logs: scale.seen.append(i))
    before = traces()
    for _ in range(3):
        model.predict(X, verbose=0)
        model.fit(X, Y, 4, 2, 0, [note, keras.callbacks.EarlyStopping()], validation_data=(X, Y))
        model(X)
        model(keras.Input((2,)))
        model.set_weights(model.get_weights())
    assert traces() - before == 3


class Drift(keras.Model):
    """Its loss has a gradient of 1."""

    def __init__(self):
        super().__init__()
        self.w = self.add_weight((), "zeros")

    def call(self, x):
        return x

    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
        return self.w * 1.0


@pytest.mark.parametrize("way", ["assignment", "schedule", "callback"])
def test_a_learning_rate_changes_within_one_trace(way):
    schedule = keras.optimizers.schedules.PiecewiseConstantDecay([0], [0.5, 0.125])
    scheduler = keras.callbacks.LearningRateScheduler(lambda epoch: [0.5, 0.125][epoch])
    model, before, weights = Drift(), traces(), []
    model.compile(keras.optimizers.SGD(schedule if way == "schedule" else 0.5))
    for epoch in range(2):
        callbacks = [scheduler] if way == "callback" else []
        model.fit(X, epochs=epoch + 1, initial_epoch=epoch, verbose=0, callbacks=callbacks)
        weights.append(float(model.w.numpy()))
        if way == "assignment":
            model.optimizer.learning_rate = 0.125
    assert (weights, traces() - before) == ([-0.5, -0.625], 1)


def test_unseeded_draws_in_a_function_differ_and_replay():
    f, runs = plait.function(lambda: keras.random.normal((4,))), []
    for seed in (1, 2, 1):
        keras.utils.set_random_seed(seed)
        runs.append([f().numpy().tobytes() for _ in range(3)])
    assert runs[0] == runs[2] != runs[1]
    assert len(set(runs[0])) == 3 and f.trace_count == 3


def test_an_effect_in_a_call_warns_once():
    class Counting(layers.Layer):
        calls = 0

        def call(self, x):
            self.calls += 1
            return x * 2

    model = keras.Sequential([keras.Input((2,)), Counting()])
    with pytest.warns(plait.SideEffectWarning, match=r"changes model\..*calls") as caught:
        for _ in range(6):
            model.predict_on_batch(X)
    assert len(caught) == 1


def test_guards_do_not_keep_a_model_alive():
    model = mlp(after_each=lambda: [Scale()])
    model.compile("adam", "mse")
    model.train_on_batch(X, Y)
    model.predict_on_batch(X)
    references = [weakref.ref(x) for x in (model, model.layers[1], model.optimizer)]
    del model
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


class Decorated(layers.Layer):
    def __init__(self, inner, **settings):
        super().__init__(**settings)
        self.inner = inner
        self.supports_masking = inner.supports_masking

    @plait.function
    def call(self, x):
        return self.inner(x)


def test_a_decorated_call_sees_training_as_an_argument():
    class Mode(layers.Layer):
        @plait.function
        def call(self, x, training=False):
            return x + 1 if training else x

    layer = Mode()
    assert layer.call_signature_parameters == ["x", "training"]
    for training in (True, False, True, False):
        np.testing.assert_array_equal(layer(X, training=training), X + training)
    assert layer.call.trace_count == 2


def test_a_decorated_call_hands_training_to_its_sublayers():
    layer, ones = Decorated(layers.Dropout(0.5)), np.ones((4, 50), "float32")
    for training in (True, False, True, False):
        assert (np.array(layer(ones, training=training)).min() == 0) == training
    assert layer.call.trace_count == 2


def test_a_function_sees_the_autocast_scope():
    weight = keras.Variable(np.ones(2, "float32"))
    f = plait.function(lambda: weight.value + 1)
    assert f().dtype == "float32"
    with AutocastScope("float16"):
        assert f().dtype == "float16"


def test_masks_go_into_and_come_out_of_a_decorated_call():
    embed, pool = layers.Embedding(5, 3, mask_zero=True), layers.GlobalAveragePooling1D()
    outer_embed, outer_pool = Decorated(embed), Decorated(pool)
    for tokens in ([[1, 2, 0]], [[3, 0, 0]], [[1, 2, 4]]):
        tokens = np.array(tokens, "int32")
        np.testing.assert_allclose(outer_pool(outer_embed(tokens)), pool(embed(tokens)), atol=1e-6)


def test_losses_come_out_of_a_decorated_call():
    class Penalised(layers.Layer):
        def __init__(self):
            super().__init__()
            self.inner = layers.ActivityRegularization(l1=1.0)

        @plait.function
        def call(self, x):
            self.add_loss(ops.sum(x))
            return self.inner(x)

    layer = Penalised()
    for k in (1.0, 2.0, 3.0):
        layer(np.full((1, 2), -k, "float32"))
        assert [float(loss) for loss in layer.losses] == [-2 * k, 2 * k]
    assert layer.call.trace_count == 1


def test_a_decorated_call_reads_a_stateless_scope():
    layer = Decorated(layers.Dense(1, use_bias=False))
    layer(X)
    for k in (1.0, 2.0):
        y, _ = layer.stateless_call([np.full((2, 1), k, "float32")], [], X)
        np.testing.assert_allclose(y, k * X.sum(1, keepdims=True), atol=1e-6)


def test_a_decorated_call_that_sets_training_is_traced_once():
    class Noisy(Decorated):
        @plait.function
        def call(self, x):
            return self.inner(x, training=True)

    layer = Noisy(layers.Dropout(0.5))
    assert len({np.array(layer(floats(8, 8))).tobytes() for _ in range(4)}) == 4
    assert layer.call.trace_count == 1


def test_freezing_a_weight_reaches_a_tape_in_a_function():
    dense = layers.Dense(1)
    dense.build((None, 2))

    def slope(x):
        with plait.GradientTape() as tape:
            y = ops.sum(dense(x))
        return y, tape.gradient(y, dense.kernel)

    f = plait.function(slope)
    assert f(X)[1] is not None
    dense.trainable = False
    assert f(X)[1] is slope(X)[1] is None


def test_attributes_that_only_share_a_name_with_what_keras_reads_may_change():
    model = mlp()
    model.compile("adam", "mse")
    before = traces()
    for i in range(3):
        model.count = model.epoch = model.steps = i
        model.train_on_batch(X, Y)
    assert traces() - before == 1


def test_what_keras_read_while_building_may_change():
    model = keras.Sequential([layers.Dense(2)])
    f = plait.function(lambda x: model(x))
    for _ in range(2):
        np.testing.assert_allclose(f(X), model.predict(X, verbose=0), atol=1e-6)
        model.compile("sgd", "mse")
    assert f.trace_count == 1
