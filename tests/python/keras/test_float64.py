"""An explicit float64 stays float64 through Keras's layers."""

import keras
import numpy as np
import pytest
from keras import layers, ops
from keras_support import output_of

# float32 cannot tell these apart.
CLOSE = 1.7e9 + np.array([[0.0, 1, 2]])
STANDARD = np.array([[-1, 0, 1]]) * 1.5**0.5


@pytest.mark.parametrize("convert", [np.array, lambda x: ops.convert_to_tensor(x, "float64")])
def test_normalizations_keep_their_digits(convert):
    options = {"epsilon": 1e-12, "dtype": "float64"}
    by_layer = layers.LayerNormalization(**options)(convert(CLOSE))
    by_batch = layers.BatchNormalization(**options)(convert(CLOSE.T), training=True)
    by_unit = layers.UnitNormalization(dtype="float64")(convert(CLOSE))
    np.testing.assert_allclose(by_layer, STANDARD, atol=1e-5)
    np.testing.assert_allclose(by_batch, STANDARD.T, atol=1e-5)
    np.testing.assert_allclose(by_unit, CLOSE / np.linalg.norm(CLOSE), rtol=1e-14)


def test_a_compiled_model_keeps_its_digits():
    layer = layers.LayerNormalization(epsilon=1e-12, dtype="float64")
    model = keras.Sequential([keras.Input((3,), dtype="float64"), layer])
    result = model.predict_on_batch(ops.convert_to_tensor(CLOSE, "float64"))
    assert result.dtype == model.outputs[0].dtype == "float64"
    np.testing.assert_allclose(result, STANDARD, atol=1e-5)


def test_numpys_own_64_bits_are_still_narrowed():
    assert ops.convert_to_tensor(np.zeros(2)).dtype == "float32"
    assert ops.convert_to_tensor(np.arange(2)).dtype == "int32"
    assert layers.Dense(1)(CLOSE).dtype == "float32"


def test_the_users_choice_of_mode_stands():
    program = "import keras; print(keras.config.x64_mode())"
    assert output_of("-c", program, KERAS_BACKEND="plait", KERAS_X64_MODE="off") == "off"
