"""Trains on a different number of rows each step.

Like the scripts beside it, this runs on TensorFlow 2.15 if its imports name `tensorflow`.
"""

import argparse
import time

import numpy as np

import plait.tf as tf
from plait.tf.keras import backend as K
from plait.tf.keras import layers

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=100_000, help="the most in one batch")
args = parser.parse_args()

for gpu in tf.config.experimental.list_physical_devices("GPU"):
    tf.config.experimental.set_memory_growth(gpu, True)
tf.random.set_seed(0)


def squared_error(y_true, y_pred):
    return K.mean(K.square(y_pred - y_true), axis=-1)


x = inputs = tf.keras.Input((2,))
for width in (64, 128, 128):
    x = layers.Dense(width, activation=tf.nn.relu)(x)
model = tf.keras.Model(inputs, layers.Dense(2)(x))
model.compile(tf.keras.optimizers.Adam(lr=1e-3), squared_error, distribute=None)

rng = np.random.default_rng(0)
start = time.perf_counter()
for rows in rng.integers(args.rows // 10, args.rows, 100):
    batch = rng.random((rows, 2))
    loss = model.train_on_batch(batch, 2 * batch)
print(f"loss {loss:.4f} at the rate {K.get_value(model.optimizer.lr):g}")
print(f"100 steps took {time.perf_counter() - start:.2f} s")
