"""Where plait.tf once gave a wrong number with no error."""

import numpy as np
import pytest

import plait.tf as tf


@pytest.mark.parametrize(
    "same",
    [tf.identity, lambda x: tf.reshape(x, [2]), tf.squeeze, lambda x: tf.reduce_sum(x, axis=[])],
)
def test_an_op_that_changes_nothing_still_has_a_gradient_of_its_own(same):
    x = tf.constant([2.0, 4.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = same(x)
        z = 3 * y + 5 * x
    assert [g.tolist() for g in tape.gradient(z, [y, x])] == [[3, 3], [8, 8]]


@pytest.mark.parametrize("wrap", [lambda fn: fn, tf.function])
@pytest.mark.parametrize("size", [2, 3])
def test_a_slice_outside_its_tensor_raises_traced_or_not(wrap, size):
    x = np.arange(12, dtype="int32").reshape(4, 3)
    window = wrap(lambda x, start: tf.slice(x, [1, start], [-1, size]))
    for start in range(-4, 5):
        if 0 <= start <= 3 - size:
            assert window(x, tf.constant(start)).tolist() == x[1:, start : start + size].tolist()
        else:
            with pytest.raises(IndexError):
                window(x, tf.constant(start))
