"""A crossentropy comes from the logits of the softmax or sigmoid before it, and from no others."""

import keras
import numpy as np
import pytest
from keras import layers, losses, ops
from keras_support import floats, fractions

import plait

CASES = {
    "binary_crossentropy": ("sigmoid", [[1]], [[0]], [20, 15.99]),
    "categorical_crossentropy": ("softmax", [[1, -1]], [[0, 1]], [40, 31.98]),
    "sparse_categorical_crossentropy": ("softmax", [[1, -1]], [1], [40, 31.98]),
}


@pytest.mark.parametrize("loss", CASES)
@pytest.mark.parametrize(
    ("eagerly", "dtype"), [(True, "float32"), (False, "float32"), (False, "mixed_bfloat16")]
)
def test_a_confidently_wrong_model_still_learns(loss, eagerly, dtype):
    activation, kernel, label, expected = CASES[loss]
    width = len(kernel[0])
    model = keras.Sequential([keras.Input((1,)), layers.Dense(width, activation, dtype=dtype)])
    model.set_weights([np.float32(kernel), np.zeros(width)])
    model.compile(keras.optimizers.SGD(0.01), loss, run_eagerly=eagerly)
    seen = [model.train_on_batch(np.float32([[20]]), np.float32(label)) for _ in expected]
    # bfloat16 has 8 bits.
    np.testing.assert_allclose(seen, expected, rtol=1e-4 if dtype == "float32" else 2**-7)


@pytest.mark.parametrize("softmax", [ops.softmax, layers.Softmax(), layers.Activation("softmax")])
def test_every_form_of_softmax_keeps_its_logits(softmax):
    probabilities = softmax(np.float32([[50, -50]]))
    assert float(ops.sparse_categorical_crossentropy([1], probabilities)[0]) == 100


@pytest.mark.parametrize(
    ("activation", "loss"),
    [
        (keras.activations.softmax, losses.binary_crossentropy),
        (keras.activations.sigmoid, losses.categorical_crossentropy),
        (lambda x: keras.activations.softmax(x, axis=0), losses.categorical_crossentropy),
        (lambda x: keras.activations.softmax(x, axis=(0, 1)), losses.categorical_crossentropy),
    ],
)
def test_the_logits_of_another_function_or_axis_are_not_used(activation, loss):
    y, probabilities = fractions(4, 3), activation(plait.asarray(floats(4, 3)))
    np.testing.assert_array_equal(loss(y, probabilities), loss(y, probabilities.numpy()))


def test_a_class_that_is_ruled_out_adds_nothing():
    probabilities = ops.softmax(np.float32([[0, 0, -np.inf]]))
    loss = losses.categorical_crossentropy(np.float32([[1, 0, 0]]), probabilities)
    np.testing.assert_allclose(loss, [np.log(2)], rtol=1e-6)


@pytest.mark.parametrize("grad", [ops.grad, plait.grad])
def test_probabilities_have_a_gradient_of_their_own(grad):
    probabilities = ops.sigmoid(plait.zeros(1))
    slope = grad(lambda p: ops.sum(ops.binary_crossentropy(plait.ones(1), p)))(probabilities)
    np.testing.assert_allclose(slope, [-2], rtol=1e-6)


def test_steps_and_exports_give_no_logits(tmp_path):
    model, x = keras.Sequential([keras.Input((2,)), layers.Dense(3, "softmax")]), floats(4, 2)
    assert vars(model.make_predict_function()((x,))) == {}
    plait.export(model, tmp_path / "model.plait")
    loaded = plait.load(tmp_path / "model.plait")
    assert loaded.output_signature.shape[1:] == (3,)
    np.testing.assert_allclose(loaded(x), model(x), atol=1e-6)


def test_a_recurrent_state_may_come_from_a_sigmoid():
    model = keras.Sequential([keras.Input((4, 2)), layers.SimpleRNN(3, "sigmoid")])
    x, state = floats(5, 4, 2), np.zeros((5, 3))
    kernel, recurrent, bias = model.get_weights()
    for step in range(4):
        state = 1 / (1 + np.exp(-(x[:, step] @ kernel + state @ recurrent + bias)))
    np.testing.assert_allclose(model.predict_on_batch(x), state, atol=1e-6)
