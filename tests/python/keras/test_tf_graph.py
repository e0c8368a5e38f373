"""A session gives what a tape and an optimizer give, and its benchmark what `plait.bench` does."""

import numpy as np
import pytest

import plait
import plait.tf as tf

pytestmark = pytest.mark.filterwarnings("ignore:run_op_benchmark")
v1, layers = tf.compat.v1, tf.keras.layers
PEAK = "allocator_maximum_num_bytes_"
IMAGES = np.random.default_rng(0).normal(size=(24, 6, 6, 2)).astype("float32")
LABELS = np.arange(24) % 3


def batches():
    return tf.data.Dataset.from_tensor_slices((IMAGES, LABELS)).batch(8)


def compiled(inputs, loss=None):
    tf.keras.utils.set_random_seed(0)
    x = layers.BatchNormalization()(layers.Conv2D(4, 3)(inputs))
    x = layers.Dense(3, activation="softmax")(layers.Flatten()(layers.ReLU()(x)))
    model = tf.keras.Model(inputs, x)
    loss = loss or tf.keras.losses.SparseCategoricalCrossentropy()
    model.compile(tf.keras.optimizers.SGD(0.1, momentum=0.9), loss)
    return model


def training_graph(dataset, loss=None):
    image, labels = v1.data.make_one_shot_iterator(dataset).get_next()
    model = compiled(tf.keras.Input(tensor=image * 0.5), loss)
    value = model.loss(labels, model.outputs[0])
    slopes = model.optimizer.get_gradients(value, model.weights)
    assert [slope is None for slope in slopes] == [not w.trainable for w in model.weights]
    return model, value, model.optimizer.apply_gradients(zip(slopes, model.weights, strict=True))


def initialize(session, model):
    session.run([x.initializer for x in model.weights + model.optimizer.weights])


@pytest.mark.parametrize("loss", [None, tf.keras.losses.sparse_categorical_crossentropy])
def test_a_training_op_takes_the_steps_that_a_tape_does(loss):
    twin, expected = compiled(tf.keras.Input((6, 6, 2)), loss), []
    for x, y in batches():
        with tf.GradientTape() as tape:
            expected.append(twin.loss(y, twin(x * 0.5, training=True)))
        weights = twin.trainable_weights
        twin.optimizer.apply(tape.gradient(expected[-1], weights), weights)

    with tf.Graph().as_default():
        model, value, apply = training_graph(batches(), loss)
        first = model.get_weights()
        train = tf.group(apply, *model.updates)
        with v1.Session() as session:
            initialize(session, model)
            for wanted in expected:
                found = session.run({"loss": value, "train": train})
                assert found["train"] is None
                np.testing.assert_allclose(found["loss"], wanted, rtol=1e-4)
            with pytest.raises(tf.errors.OutOfRangeError):
                session.run(train)
            for ours, theirs in zip(session.run(model.weights), twin.get_weights(), strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5)
            initialize(session, model)
            assert all(map(np.array_equal, model.get_weights(), first))


def test_moving_statistics_change_only_with_the_updates():
    with tf.Graph().as_default(), v1.Session() as session:
        model, value, apply = training_graph(batches())
        session.run(value)
        session.run(apply)
        assert not model.non_trainable_weights[0].numpy().any()
        session.run(model.updates)
        assert model.non_trainable_weights[0].numpy().all()


@pytest.mark.parametrize("jit", [True, False])
def test_a_benchmark_reports_the_memory_that_bench_counts(jit, capsys):
    config = tf.test.benchmark_config()
    level = v1.OptimizerOptions.ON_1 if jit else v1.OptimizerOptions.OFF
    config.graph_options.optimizer_options.global_jit_level = level
    batch = tf.ones((512, 256))
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        x, w = v1.placeholder(tf.float32, [None, 256]), tf.Variable(tf.random.normal([256, 256]))
        layer = lambda x: tf.nn.relu(tf.tanh(tf.matmul(x, w)) + 1)  # noqa: E731
        session.run(v1.global_variables_initializer())
        found = tf.test.Benchmark().run_op_benchmark(session, layer(x).op, {x: batch}, 1, 3)
    expected = plait.bench(tf.function(layer, jit_compile=jit), batch, repeats=1)
    key = PEAK + ("cpu" if expected.device == "cpu" else "GPU_0_bfc")
    assert dict(found["extras"]) == {key: expected.peak_bytes}
    assert found["iters"] == 3 and found["wall_time"] > 0
    assert f"{key}={expected.peak_bytes}" in capsys.readouterr().out


@pytest.mark.cpu_only
def test_a_benchmark_trains_and_needs_only_the_batches_that_it_was_asked_for():
    with tf.Graph().as_default(), v1.Session() as session:
        model, _, apply = training_graph(batches())
        train, first = tf.group(apply, model.updates), model.get_weights()
        found = tf.test.Benchmark().run_op_benchmark(session, train, burn_iters=1, min_iters=2)
        assert found["extras"][f"{PEAK}mklcpu"] > sum(x.nbytes for x in first)
        assert not any(map(np.array_equal, model.get_weights()[2:], first[2:]))
        with pytest.raises(tf.errors.OutOfRangeError):
            tf.test.Benchmark().run_op_benchmark(session, train)


def test_any_tensor_may_be_fed_and_gradients_may_be_fetched():
    with tf.Graph().as_default(), v1.Session() as session:
        x, w = v1.placeholder(tf.float32, [None], "x"), tf.Variable(3.0)
        hidden = (x * w + w * x) / 2 + tf.constant(1.0)
        y = tf.reduce_sum(tf.square(hidden))
        assert session.run([y, tf.gradients(y, [w])], {x: [1, 2]}) == [65, [36]]
        assert session.run(y, {hidden: [2]}) == 4
        with pytest.raises(ValueError, match="feed a value to x"):
            session.run(y)
        with pytest.raises(ValueError, match=r"cannot feed \(1, 1\)"):
            session.run(y, {x: [[1]]})
    with pytest.raises(RuntimeError, match="closed"):
        session.run(y, {x: [1]})


def test_what_ran_once_from_a_variable_is_refused():
    with tf.Graph().as_default(), v1.Session() as session:
        x, w = v1.placeholder(tf.float32, []), tf.Variable(3.0)
        assert session.run(tf.constant(2) + 1) == 3
        with pytest.raises(ValueError, match="has run already"):
            tf.test.Benchmark().run_op_benchmark(session, tf.constant(2) + 1)
        for fetch in (
            w.assign_add(1.0),
            x + tf.random.normal([]),
            x + tf.square(w),
            tf.add(x, tf.square(w)),
        ):
            with pytest.raises(ValueError, match="computed once"):
                session.run(fetch, {x: 1})


class Block(layers.Layer):
    """Its `call` does not name `training`."""

    def __init__(self):
        super().__init__()
        self.inner = layers.BatchNormalization()

    def call(self, x):
        return self.inner(x)


@pytest.mark.parametrize(
    "build",
    [
        lambda x: tf.keras.Sequential([x, layers.BatchNormalization()]),
        lambda x: tf.keras.Model(x, Block()(x)),
    ],
    ids=["sequential", "subclass"],
)
def test_updates_reach_the_statistics_of_any_model(build):
    with tf.Graph().as_default(), v1.Session() as session:
        model = build(
            tf.keras.Input(tensor=v1.data.make_one_shot_iterator(batches()).get_next()[0])
        )
        session.run(model.updates)
    expected = IMAGES[:8].mean(axis=(0, 1, 2)) * 0.01
    np.testing.assert_allclose(model.non_trainable_weights[0], expected, rtol=1e-3)
