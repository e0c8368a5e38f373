"""Times the gradient of each example in a batch, for Keras models on this process's backend.

python per_example.py plait|jax SECONDS
It prints the microseconds of each model as one JSON line, and a value to compare the backends by.
"""

import json
import statistics
import sys
import time

import keras
import numpy as np
from keras import layers

MODELS = {
    "MLP 32-64-64-10 x64": (64, (32,), lambda: [layers.Dense(64, "tanh") for _ in range(2)]),
    "MLP 784-128-10 x128": (128, (784,), lambda: [layers.Dense(128, "relu")]),
    "convnet 28x28 x32": (
        32,
        (28, 28, 1),
        lambda: [
            *(layers.Conv2D(16, 3, activation="relu"), layers.MaxPool2D()),
            *(layers.Conv2D(32, 3, activation="relu"), layers.MaxPool2D(), layers.Flatten()),
        ],
    ),
}


def loss_of(label, logits):
    return keras.losses.sparse_categorical_crossentropy(label[None], logits, from_logits=True)[0]


def on_plait(model, x, y):
    import plait

    def of_one(row, label):
        with plait.GradientTape() as tape:
            loss = loss_of(label, model(row[None]))
        return tape.gradient(loss, model.trainable_variables)

    step, batch = plait.function(plait.vmap(of_one)), (plait.asarray(x), plait.asarray(y))

    def call():
        gradients = step(*batch)
        plait.synchronize()
        return gradients

    return call


def on_jax(model, x, y):
    import jax

    def loss(weights, row, label):
        return loss_of(label, model.stateless_call(weights, [], row[None])[0])

    step = jax.jit(jax.vmap(jax.grad(loss), (None, 0, 0)))
    arguments = [w.value for w in model.trainable_variables], *jax.device_put((x, y))
    return lambda: jax.block_until_ready(step(*arguments))


def measure(make, batch, shape, hidden, seconds):
    rng = np.random.default_rng(0)
    model = keras.Sequential([keras.Input(shape), *hidden(), layers.Dense(10)])
    model.set_weights([rng.normal(0, 0.1, w.shape) for w in model.get_weights()])
    x = rng.normal(size=(batch, *shape)).astype("float32")
    call = make(model, x, rng.integers(0, 10, batch, "int32"))
    value = sum(float(np.abs(np.asarray(g), dtype="float64").sum()) for g in call())
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times), value


if __name__ == "__main__":
    make, seconds = {"plait": on_plait, "jax": on_jax}[sys.argv[1]], float(sys.argv[2])
    print(json.dumps({name: measure(make, *case, seconds) for name, case in MODELS.items()}))
