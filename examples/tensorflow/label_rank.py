"""Times two functions that find a label's rank among the top 20. Only one of them returns it."""

import timeit

import plait.tf as tf

tf.random.set_seed(0)
model = tf.keras.Sequential(
    [tf.keras.Input((4,)), tf.keras.layers.Dense(64, "relu"), tf.keras.layers.Dense(10_000)]
)
SIGNATURE = [tf.TensorSpec([None, 4], tf.float32), tf.TensorSpec([None], tf.int32)]


def rank_of(x, labels):
    """20 for a label that is not among the top 20."""
    top = tf.math.top_k(model(x), k=20).indices
    is_label = tf.equal(top, tf.expand_dims(labels, 1))
    return tf.where(tf.reduce_any(is_label, axis=1), tf.argmax(is_label, axis=1), 20)


@tf.function(input_signature=SIGNATURE)
def with_result(x, labels):
    return rank_of(x, labels)


@tf.function(input_signature=SIGNATURE, experimental_relax_shapes=True)
def without_result(x, labels):
    rank_of(x, labels)


x = tf.random.normal([32, 4])
third_best = tf.argsort(model(x), direction="DESCENDING")[:, 2]
ranks = with_result(x, third_best).numpy()
print("the mean rank is", ranks.mean())
for function in (with_result, without_result):
    seconds = min(timeit.repeat(lambda f=function: f(x, third_best), number=1, repeat=5))
    print(f"{function.__name__} takes {1e3 * seconds:.3f} ms")
