"""The race's workloads: plain Keras 3 programs that run on any backend.

KERAS_BACKEND=jax python workloads.py ragged_batches [--jit on|off] [--seconds 5] [--device cuda]
"""

import itertools
import os

import stopwatch
from stopwatch import full

if os.environ.get("KERAS_BACKEND") == "plait":
    import plait.keras  # noqa: F401

import keras
import numpy as np
from keras import layers

rng = np.random.default_rng(0)
LOGITS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def floats(*shape):
    return rng.random(shape, dtype=np.float32)


def ints(high, *shape):
    return rng.integers(0, high, shape, dtype=np.int32)


def mlp(inputs, widths, outputs):
    hidden = [layers.Dense(width, activation="relu") for width in widths]
    return keras.Sequential([keras.Input((inputs,)), *hidden, layers.Dense(outputs)])


def on_batches(model, x, y):
    """A step is one train_on_batch; four batches take turns."""
    parts = [
        (keras.tree.map_structure(lambda a, i=i: a[i::4].copy(), x), y[i::4].copy())
        for i in range(4)
    ]
    batches = itertools.cycle(parts)
    return lambda: (float(model.train_on_batch(*next(batches))), 1)


def deep_mlp(jit, size=full):
    """20 x (Dense 4096, BatchNorm, ReLU), batch 64, SGD: 322M weights."""
    x = image = keras.Input((28, 28, 1))
    x = layers.Flatten()(x)
    for _ in range(size(20, 3)):
        x = layers.Dense(size(4096, 48))(x)
        x = layers.Activation("relu")(layers.BatchNormalization()(x))
    model = keras.Model(image, layers.Dense(10)(x))
    model.compile("sgd", LOGITS, jit_compile=jit)
    return on_batches(model, floats(256, 28, 28, 1), ints(10, 256))


def ragged_batches(jit, size=full):
    """2-64-128-128-2, Adam, a new batch size in [1e4, 1e5) every step. Time is per 55,000 rows."""
    model = mlp(2, (64, 128, 128), 2)
    model.compile(keras.optimizers.Adam(1e-4), "mse", jit_compile=jit)
    most = size(100_000, 500)
    x = floats(most, 2)
    y = 2 * x

    def step():
        rows = int(rng.integers(most // 10, most))
        return float(model.train_on_batch(x[:rows], y[:rows])), rows / (0.55 * most)

    return step


def tabular(jit, size=full):
    """Four 100,000 x 32 embeddings and 13 numbers, [64, 64], dropout, Adagrad, 1,000 classes."""
    table, classes, batch = size((100_000, 1000, 256), (500, 50, 32))
    ids = [keras.Input((), dtype="int32") for _ in range(4)]
    numbers = keras.Input((13,))
    x = layers.Concatenate()([layers.Embedding(table, 32)(i) for i in ids] + [numbers])
    for _ in range(2):
        x = layers.Dropout(0.4)(layers.Dense(64, activation="relu")(x))
    model = keras.Model([*ids, numbers], layers.Dense(classes, activation="softmax")(x))
    model.compile("adagrad", "sparse_categorical_crossentropy", jit_compile=jit)
    rows = batch * size(100, 2)
    x = [*(ints(table, rows) for _ in ids), floats(rows, 13)]
    return by_epoch(model, x, ints(classes, rows), batch)


def by_epoch(model, x, y, batch):
    """A step is one batch of Model.fit, shuffling and callbacks included."""
    sizes = itertools.chain([batch], itertools.repeat(len(y)))  # the first call is one step

    def epoch():
        rows = next(sizes)
        data = keras.tree.map_structure(lambda a: a[:rows], (x, y))
        history = model.fit(*data, batch_size=batch, verbose=0)
        return history.history["loss"][-1], rows // batch

    return epoch


def small_fit(jit, size=full):
    """20-64-64-10, Adam, batch 32 through Model.fit: per-step overhead."""
    model = mlp(20, (64, 64), 10)
    model.compile("adam", LOGITS, metrics=["accuracy"], jit_compile=jit)
    rows = size(32_000, 96)
    return by_epoch(model, floats(rows, 20), ints(10, rows), 32)


def top_k(jit, size=full):
    """4-64-10000 and the 20 best classes, batch 200, result fetched."""

    class Best(layers.Layer):
        def call(self, scores):
            return keras.ops.top_k(scores, 20)[1]

    model = keras.Sequential([mlp(4, (64,), size(10_000, 300)), Best()])
    model.compile(jit_compile=jit)
    x = floats(size(200, 20), 4)
    return lambda: (float(model.predict_on_batch(x)[0, 0]), 1)


def predict_one(jit, size=full):
    """8-64-64-4 on one row, as an agent's policy is called."""
    model = mlp(8, (64, 64), 4)
    model.compile(jit_compile=jit)
    x = floats(1, 8)
    return lambda: (float(model.predict_on_batch(x)[0, 0]), 1)


def convnet(jit, size=full):
    """Two 3x3 convolutions with pooling on 28x28 images, batch 128, Adam."""
    side, rows = size((28, 512), (12, 32))
    stack = [keras.Input((side, side, 1))]
    for filters in size((32, 64), (8, 16)):
        stack += [layers.Conv2D(filters, 3, activation="relu"), layers.MaxPooling2D()]
    model = keras.Sequential([*stack, layers.Flatten(), layers.Dropout(0.5), layers.Dense(10)])
    model.compile("adam", LOGITS, jit_compile=jit)
    return on_batches(model, floats(rows, side, side, 1), ints(10, rows))


def lstm(jit, size=full):
    """Embedding 10,000 x 64 into LSTM 128, 80 tokens, batch 64, Adam."""
    words, width, length, rows = size((10_000, 128, 80, 256), (100, 16, 6, 32))
    tokens = keras.Input((length,), dtype="int32")
    x = layers.LSTM(width)(layers.Embedding(words, width // 2)(tokens))
    model = keras.Model(tokens, layers.Dense(2)(x))
    model.compile("adam", LOGITS, jit_compile=jit)
    return on_batches(model, ints(words, rows, length), ints(2, rows))


def transformer(jit, size=full):
    """Two encoder blocks of width 128, 4 heads, 128 tokens, batch 32, Adam."""
    words, width, length, rows = size((10_000, 128, 128, 128), (100, 16, 12, 16))
    tokens = keras.Input((length,), dtype="int32")
    x = layers.Embedding(words, width)(tokens)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, width // 4)(x, x))
        wide = layers.Dense(4 * width, activation="gelu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(width)(wide))
    model = keras.Model(tokens, layers.Dense(2)(layers.GlobalAveragePooling1D()(x)))
    model.compile("adam", LOGITS, jit_compile=jit)
    return on_batches(model, ints(words, rows, length), ints(2, rows))


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    stopwatch.main(globals(), keras.backend.backend())
