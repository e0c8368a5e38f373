"""An id that does not fit its dtype raises, where wrapping would make it another id."""

import keras
import numpy as np
import pytest

BIG = np.array([2**32 + 3])


def test_an_input_refuses_an_integer_that_it_cannot_hold():
    model = keras.Sequential([keras.Input((), dtype="int32"), keras.layers.Embedding(10, 2)])
    for predict in (model, model.predict_on_batch):
        np.testing.assert_array_equal(predict(np.int64([3])), model.get_weights()[0][3:4])
        with pytest.raises(OverflowError, match="4294967299 does not fit"):
            predict(BIG)


def test_a_variable_refuses_it_and_a_cast_wraps_it():
    variable = keras.Variable(np.zeros(1, "int32"), dtype="int32")
    with pytest.raises(OverflowError):
        variable.assign(BIG)
    assert keras.ops.cast(BIG, "int32").tolist() == BIG.astype("int32").tolist()
