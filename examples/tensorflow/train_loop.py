"""A Python loop of n training steps inside one `tf.function`, with prints and summaries."""

import argparse
import sys
import tempfile
import time

import plait.tf as tf
from plait.tf import keras

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--counts", type=int, nargs="+", default=[10, 20, 1, 1000])
parser.add_argument("--logdir")
args = parser.parse_args()


class Classifier(keras.Model):
    def __init__(self):
        super().__init__()
        self.flatten = keras.layers.Flatten()
        self.hidden = keras.layers.Dense(64, activation="relu")
        self.dropout = keras.layers.Dropout(0.1)
        self.scores = keras.layers.Dense(10)

    @tf.function
    def call(self, x, training=False):
        return self.scores(self.dropout(self.hidden(self.flatten(x)), training=training))


tf.random.set_seed(0)
labels = tf.random.uniform([2048], 0, 10, tf.int32)
patterns = tf.random.uniform([10, 28, 28], 0, 128, tf.int32)
noise = tf.random.uniform([2048, 28, 28], 0, 128, tf.int32)
images = tf.cast(tf.gather(patterns, labels) + noise, tf.uint8)
dataset = (
    tf.data.Dataset.from_tensor_slices((images, labels))
    .repeat()
    .shuffle(1024)
    .map(lambda image, label: (tf.cast(image, tf.float32) / 255, label))
    .batch(64)
    .prefetch(tf.data.experimental.AUTOTUNE)
)
batches = iter(dataset)

model = Classifier()
optimizer = keras.optimizers.Adam(lr=1e-3)
step = tf.Variable(0, dtype=tf.int64, trainable=False, name="global_step")


@tf.function
def train_step(x, y):
    with tf.GradientTape() as tape:
        logits = model(x, training=True)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
    gradients = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
    is_right = tf.equal(tf.argmax(logits, -1, output_type=tf.int32), y)
    return loss, tf.reduce_mean(tf.cast(is_right, tf.float32))


@tf.function
def train(n):
    for _ in range(n):
        loss, accuracy = train_step(*next(batches))
        step.assign_add(1)
        with tf.name_scope("train"):
            tf.summary.scalar("loss", loss, step=step)
        if tf.equal(step % 10, 0):
            tf.print("step", step, "accuracy", accuracy, output_stream=sys.stdout)
    return loss


with tempfile.TemporaryDirectory() as scratch:
    writer = tf.summary.create_file_writer(args.logdir or scratch)
    with writer.as_default():
        for n in args.counts:
            start = time.perf_counter()
            loss = train(n)
            print(f"train({n}) took {time.perf_counter() - start:.3f} s: loss {loss.numpy():.4f}")
    writer.close()
