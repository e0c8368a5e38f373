"""TensorFlow's spellings of the transforms, of callbacks and of TensorArray."""

import keras
import numpy as np
import pytest

import plait.tf as tf

modes = pytest.mark.parametrize("mode", [lambda fn: fn, tf.function], ids=["eager", "traced"])


@modes
def test_per_example_gradients_of_a_model(mode):
    model = keras.Sequential(
        [keras.Input((3,)), keras.layers.Dense(4, "tanh"), keras.layers.Dense(1)]
    )
    x, y = tf.random.normal((5, 3)), tf.random.normal((5, 1))

    def of_one(pair):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum((model(pair[0][None]) - pair[1]) ** 2)
        return tape.gradient(loss, model.trainable_variables)

    for mapper in (tf.vectorized_map, keras.ops.vectorized_map):
        found = mode(lambda x, y: mapper(of_one, (x, y)))(x, y)  # noqa: B023
        for i in range(5):
            for ours, wanted in zip(found, of_one((x[i], y[i])), strict=True):
                np.testing.assert_allclose(ours[i], wanted, rtol=1e-4, atol=1e-6)


def test_a_layer_may_be_built_and_a_single_row_shared_in_a_vectorized_map():
    layer, x = keras.layers.Dense(2), tf.random.normal((4, 3))
    found = tf.vectorized_map(lambda pair: layer(pair[0][None])[0] + pair[1], (x, tf.ones((1, 2))))
    np.testing.assert_allclose(found, layer(x) + 1, rtol=1e-5)


@modes
def test_a_custom_rule_takes_each_results_gradient_and_the_variables(mode):
    w = tf.Variable(3.0)

    @tf.custom_gradient
    def both(x, y):
        def rule(first, second, variables):
            assert len(variables) == 1
            return (first * 10, None), [second * 100]

        return (x * w, y * w), rule

    def slopes(x, y):
        with tf.GradientTape() as tape:
            tape.watch([x, y])
            a, b = both(x, y)
            loss = a + 2 * b
        return tape.gradient(loss, [x, w]), tape.gradient(loss, y, unconnected_gradients="zero")

    (for_x, for_w), for_y = mode(slopes)(tf.constant(1.0), tf.constant(1.0))
    assert (float(for_x), float(for_w), float(for_y)) == (10, 200, 0)
    with pytest.raises(TypeError, match="keyword `variables`"):
        tf.custom_gradient(lambda x: (x * w, lambda g: g))(tf.constant(1.0))


def test_integers_and_unconnected_sources_have_no_slopes():
    n, w, x = tf.constant(2), tf.Variable([1.0, 2.0]), tf.ones((3, 2))
    with tf.GradientTape() as tape:
        with pytest.warns(UserWarning, match="only floats"):
            tape.watch(n)
        y = x * 2
    assert tape.gradient(n * n, n) is None and tape.jacobian(y, w) is None
    assert tape.jacobian(y, w, unconnected_gradients="zero").shape == (3, 2, 2)
    assert tape.batch_jacobian(y, x).shape == (3, 2, 2)


@modes
def test_a_while_loop_carries_a_tensor_array(mode):
    def squares(n):
        step = lambda i, items: (i + 1, items.write(i, tf.fill([2], i * i)))  # noqa: E731
        start = 0, tf.TensorArray(tf.int32, size=n)
        return tf.while_loop(lambda i, _: i < n, step, start)[1].stack()

    fn = mode(squares)
    for n in (3, 1):
        assert fn(tf.constant(n)).numpy().tolist() == [[i * i] * 2 for i in range(n)]


@modes
def test_scan_starts_from_the_first_row_or_from_an_initializer(mode):
    def fn(x):
        step = lambda total, row: total * 10 + row  # noqa: E731
        return tf.scan(step, x), tf.scan(step, x, reverse=True), tf.scan(step, x, tf.constant(9))

    found = [y.numpy().tolist() for y in mode(fn)(tf.constant([1, 2, 3]))]
    assert found == [[1, 12, 123], [321, 32, 3], [91, 912, 9123]]


@modes
def test_a_numpy_function_is_given_arrays_and_bytes_and_has_no_gradient(mode):
    @tf.numpy_function(Tout=[tf.float32, tf.string])
    def describe(x, text):
        assert type(x) is np.ndarray and type(text) is bytes
        return x * 2, text + b"!"

    def fn(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y, text = describe(x, tf.constant("é"))
            z = tf.py_function(lambda x: x * x, [x], tf.float32)
        return y, text, tape.gradient([y, z], x)

    fn = mode(fn)
    for size in (2, 3, 1):
        y, text, slope = fn(tf.fill([size], 3.0))
        assert (y.numpy().tolist(), slope.numpy().tolist()) == ([6] * size,) * 2
        assert bool(text == "é!")


def test_a_py_function_in_a_map_may_give_arrays_of_any_rank():
    data = tf.data.Dataset.range(4).map(
        lambda n: tf.py_function(lambda n: (np.eye(2) * int(n), n), [n], (tf.float32, tf.int64))
    )
    images, labels = next(iter(data.batch(4)))
    np.testing.assert_array_equal(images, np.eye(2) * labels.numpy()[:, None, None])
