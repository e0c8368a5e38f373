"""Strings pass through Keras's layers and steps."""

import keras
import numpy as np
import pytest

import plait


class IsTea(keras.layers.Layer):
    def call(self, words):
        return keras.ops.cast(plait.equal(words, "tea"), "float32")


def functional():
    words = keras.Input((1,), dtype="string")
    return keras.Model(words, keras.layers.Dense(1)(IsTea()(words)))


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.is_tea, self.dense = IsTea(), keras.layers.Dense(1)

    def call(self, words):
        return self.dense(self.is_tea(words))


@pytest.mark.parametrize("kind", [str, bytes, object])
@pytest.mark.parametrize("make", [functional, Subclassed])
def test_a_model_learns_from_strings_in_one_trace(make, kind):
    x = np.array([["tea"], ["coffee"], ["milk"]] * 11).astype(kind)
    y = np.float32([[2], [-1], [-1]] * 11)
    model = make()
    model.compile(keras.optimizers.SGD(0.3), "mse")
    before = plait.stats().traces
    model.fit(x, y, batch_size=8, epochs=20, verbose=0)
    assert plait.stats().traces - before == 1
    np.testing.assert_allclose(model.predict(x, verbose=0), y, atol=1e-2)
    np.testing.assert_allclose(model(x), y, atol=1e-2)


def test_a_model_can_return_strings():
    words = keras.Input((2,), dtype="string")
    model = keras.Model(words, words[:, ::-1])
    assert model.output.dtype == "string"
    assert model.predict(np.array([["a", "b"]] * 3), 2, verbose=0).tolist() == [["b", "a"]] * 3


def test_integers_that_need_64_bits_keep_them():
    assert keras.ops.convert_to_tensor(np.int64([1, 2])).dtype == "int32"
    assert keras.ops.convert_to_tensor(np.int64([1, -(2**40)])).tolist() == [1, -(2**40)]
