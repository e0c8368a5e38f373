"""Keras's rarer ops inside traced models. Keras's own suite runs them eagerly."""

import keras
import numpy as np
import pytest
from keras import ops

import plait


@ops.custom_gradient
def reversed_gradient(x):
    return x, lambda *args, upstream=None: -args[0]


def trained_kernel(function):
    dense = keras.layers.Dense(2, "tanh", kernel_initializer=keras.initializers.Constant(0.1))
    model = keras.Sequential([keras.Input((3,)), dense, keras.layers.Lambda(function)])
    model.compile(keras.optimizers.SGD(0.5), "mse")
    model.train_on_batch(np.ones((4, 3)), np.ones((4, 2)))
    return dense.kernel.numpy() - 0.1


def test_training_follows_a_custom_gradient_and_a_recomputed_one():
    plain = trained_kernel(lambda x: x)
    assert np.abs(plain).min() > 0.01
    np.testing.assert_allclose(trained_kernel(reversed_gradient), -plain, rtol=1e-5)
    with keras.RematScope("full"):
        np.testing.assert_allclose(trained_kernel(lambda x: x), plain, rtol=1e-5)


@pytest.mark.parametrize(
    ("ours", "numpy"),
    [
        (lambda x: ops.vectorized_map(ops.trace, x), lambda x: np.trace(x, 0, 1, 2)),
        (
            lambda x: ops.vectorize(ops.dot, signature="(n),(n)->()")(x, x[0, 0]),
            lambda x: x @ x[0, 0],
        ),
        (
            lambda x: ops.vectorize(
                lambda y, axis: ops.sum(y, axis), excluded={1}, signature="(m,n)->(m)"
            )(x, 1),
            lambda x: x.sum(2),
        ),
        (lambda x: ops.max(x, 0, initial=0.5), lambda x: x.max(0, initial=0.5)),
        (lambda x: ops.quantile(x, [0.2, 0.9], 0), lambda x: np.quantile(x, [0.2, 0.9], 0)),
        (lambda x: ops.rfft(x)[1], lambda x: np.fft.rfft(x).imag),
        (lambda x: ops.fft((x, x))[0], lambda x: np.fft.fft(x + 1j * x).real),
        (ops.det, np.linalg.det),
    ],
)
def test_one_trace_serves_every_batch_size(ours, numpy):
    traced = plait.function(ours)
    for rows in (2, 3, 7):
        x = np.random.default_rng(rows).random((rows, 3, 3), np.float32)
        np.testing.assert_allclose(traced(x), numpy(x), atol=1e-5)
    assert traced.trace_count == 1
