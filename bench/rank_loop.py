"""The rank function of examples/label_rank.py, looped over a Dataset, in plait or TensorFlow.

KERAS_BACKEND=tensorflow python rank_loop.py rank_loop [--jit on|off] [--seconds 5]
"""

import os
from collections.abc import Callable
from typing import Any

import stopwatch
from workloads import floats, ints, keras, mlp

BATCHES = 50
BATCH_SIZE = 200
CLASSES = 10_000
BEST = 20


def rank_loop(jit: bool) -> Callable[[], tuple[float, float]]:
    """A step is one batch. The loop over them is inside the traced function."""
    tf: Any
    if os.environ["KERAS_BACKEND"] == "plait":
        import plait.tf as tf

        compiled = tf.function(jit_compile=jit)
    else:
        import tensorflow as tf

        # XLA cannot compile a Dataset, so it gets the loop's body.
        compiled = tf.function
    model = mlp(4, (64,), CLASSES)
    rows = BATCHES * BATCH_SIZE
    dataset = tf.data.Dataset.from_tensor_slices((floats(rows, 4), ints(CLASSES, rows)))
    dataset = dataset.batch(BATCH_SIZE).prefetch(2)
    ops = keras.ops

    @tf.function(jit_compile=jit)
    def find_ranks(x: Any, labels: Any) -> Any:
        hits = ops.equal(ops.top_k(model(x), BEST)[1], labels[:, None])
        first = ops.argmax(ops.cast(hits, "int32"), axis=1)
        return ops.where(ops.any(hits, axis=1), first, BEST)

    @compiled
    def total_rank() -> Any:
        total = tf.constant(0)
        for x, labels in dataset:
            total += ops.sum(find_ranks(x, labels))
        return total

    return lambda: (float(total_rank()), BATCHES)


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    stopwatch.main(globals(), keras.backend.backend())
