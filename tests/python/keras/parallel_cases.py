"""Training that must end the same on any number of ranks. Run as a script, this is one rank, and
pickles what each case gave into the folder named."""

import os
import pickle
import sys
import warnings
from pathlib import Path

import keras
import numpy as np
from keras import layers
from keras_support import floats, fractions, labels, mlp

import plait
from plait import distributed

# Batches of 16 leave one row over, so the last has empty shards.
X, Y = floats(49, 2), floats(49, 2, seed=1)
CLASSES = labels(2, 49)


def fitted(model, *data, **options):
    history = model.fit(*data, **{"batch_size": 16, "epochs": 2, "verbose": 0} | options)
    return {"weights": model.get_weights(), "history": history.history}


def adam_with_validation():
    model = mlp()
    model.layers[0].kernel.regularizer = keras.regularizers.L2(0.1)
    optimizer = keras.optimizers.Adam(0.01, global_clipnorm=0.5)
    metrics = [
        keras.metrics.RootMeanSquaredError(),
        "r2_score",
        keras.losses.Huber(reduction="sum"),
    ]
    model.compile(optimizer, "mse", metrics=metrics)
    result = fitted(model, X, Y, validation_data=(X[:18], Y[:18]))
    return result | {"evaluated": model.evaluate(X, Y, batch_size=47, verbose=0)}


def dataset_with_class_weights():
    model = keras.Sequential([layers.Dense(4, "tanh"), layers.Dense(1, "sigmoid")])
    optimizer = keras.optimizers.SGD(0.1, momentum=0.9, gradient_accumulation_steps=2)
    model.compile(optimizer, "binary_crossentropy", metrics=["auc"], steps_per_execution=3)
    data = plait.data.Dataset.from_tensor_slices((X, CLASSES)).shuffle(49, seed=1).batch(12)
    return fitted(model, data, batch_size=None, shuffle=False, class_weight={0: 1, 1: 3})


def masked_sequences():
    ids = labels(9, 49, 5) * (np.arange(5) < labels(6, 49, 1, seed=2))
    stack = [keras.Input((5,), dtype="int32"), layers.Embedding(9, 3, mask_zero=True)]
    model = keras.Sequential([*stack, layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.1), "mse", jit_compile=False)
    return fitted(model, ids, floats(49, 5, 1))


def losses_that_are_no_mean_of_rows():
    x = keras.Input((2,))
    hidden = layers.Dense(4, "tanh")(x)
    model = keras.Model(x, [layers.Dense(2, name=name)(hidden) for name in "ab"])
    reductions = ("sum", "mean_with_sample_weight")
    model.compile(
        keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.01)),
        [keras.losses.MeanSquaredError(reduction=reduction) for reduction in reductions],
    )
    return fitted(model, X, [Y, -Y], sample_weight=fractions(49))


class Custom(keras.Sequential):
    def train_step(self, data):
        x, y = data
        with plait.GradientTape() as tape:
            loss = keras.ops.mean(keras.ops.square(self(x, training=True) - y))
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return {"own": loss}


def custom_step_run_eagerly():
    model = Custom([keras.Input((2,)), layers.Dense(2)])
    model.compile("rmsprop", run_eagerly=True)
    return fitted(model, X, Y)


class Tracked(keras.Sequential):
    """It reports a scalar through a Mean, and keeps its optimizer in a list."""

    def __init__(self):
        super().__init__([keras.Input((2,)), layers.Dense(2)])
        self.optimizers = [keras.optimizers.SGD(0.1, momentum=0.9)]
        self.tracker = keras.metrics.Mean(name="tracked")

    def train_step(self, data):
        with plait.GradientTape() as tape:
            loss = keras.ops.mean(keras.ops.square(self(data[0]) - data[1]))
        self.optimizers[0].apply(tape.gradient(loss, self.weights[:2]), self.weights[:2])
        self.tracker.update_state(loss)
        return {"tracked": self.tracker.result()}


def custom_step_with_state_on_the_first_rank():
    model = Tracked()
    model.compile()
    model.optimizers[0].build(model.weights[:2])
    if distributed.rank() == 0:
        model.optimizers[0].momentums[0].assign(np.ones((2, 2)))
    return fitted(model, X, Y)


def single_batches():
    model = mlp()
    model.compile("sgd", "mse", metrics=["mae"])
    logs = [model.train_on_batch(X[:rows], Y[:rows]) for rows in (1, 20, 2, 49)]
    return {"weights": model.get_weights(), "logs": logs, "test": model.test_on_batch(X, Y)}


class StopOnLastRank(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        self.model.stop_training = batch == 1 and distributed.rank() == distributed.size() - 1


def stopping():
    model = mlp()
    model.compile("sgd", "mse")
    return fitted(model, X, Y, callbacks=[StopOnLastRank()])


class Interrupt(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if epoch == 1:
            raise InterruptedError


def resuming():
    """Each rank has a folder of its own, so only rank 0 can find the backup."""
    for extra in ([Interrupt()], []):
        model = mlp()
        model.compile("adam", "mse")
        try:
            return fitted(model, X, Y, callbacks=[keras.callbacks.BackupAndRestore("b"), *extra])
        except InterruptedError:
            pass


CASES = [
    adam_with_validation,
    dataset_with_class_weights,
    masked_sequences,
    losses_that_are_no_mean_of_rows,
    custom_step_run_eagerly,
    custom_step_with_state_on_the_first_rank,
    single_batches,
    stopping,
    resuming,
]


class Noise(layers.Layer):
    def __init__(self):
        super().__init__()
        self.seed = keras.random.SeedGenerator(1)
        self.rows = self.add_weight((), "zeros", trainable=False, aggregation="sum")
        self.drawn = []

    def call(self, x):
        self.rows.assign_add(x.shape[0])
        plait._trace.effects.on_every_call(
            self.drawn.append, keras.random.normal((), seed=self.seed)
        )
        return x


def noisy_and_talkative(model):
    """It has batch statistics and random numbers, and prints and saves."""
    callbacks = [
        keras.callbacks.ModelCheckpoint("best.weights.h5", save_weights_only=True),
        keras.callbacks.CSVLogger("log.csv"),
        keras.callbacks.LearningRateScheduler(lambda epoch: 0.1, verbose=1),
    ]
    result = fitted(model, X, Y, verbose=2, callbacks=callbacks)
    model.save_weights("last.weights.h5")
    noise = model.layers[-2]
    result |= {"rows": float(noise.rows), "drawn": [float(x) for x in noise.drawn]}
    with warnings.catch_warnings(record=True) as caught:
        model.evaluate(X + distributed.rank(), Y, verbose=0)
    return result | {"warnings": [str(warning.message) for warning in caught]}


def refusal_of_losses_left_per_row(outputs):
    x = keras.Input((2,))
    model = keras.Model(x, [layers.Dense(2)(x) for _ in range(outputs)])
    model.compile("sgd", [keras.losses.MeanSquaredError(reduction=None)] * outputs)
    try:
        model.train_on_batch(X, [Y] * outputs)
    except ValueError as error:
        return str(error)


def refusal_of_synchronized_moments():
    try:
        keras.ops.moments(X, axes=[0], synchronized=True)
    except NotImplementedError as error:
        return str(error)


def seeded(case):
    # Only rank 0 starts from the weights that one process has.
    keras.utils.set_random_seed(distributed.rank())
    return case()


if __name__ == "__main__":
    early = mlp(after_each=lambda: [layers.BatchNormalization(), Noise()])
    early.compile("sgd", "mse")
    early.make_train_function()
    distributed.init()
    folder = Path(sys.argv[1]) / str(distributed.rank())
    folder.mkdir()
    os.chdir(folder)
    warnings.filterwarnings("error", "The ranks were given")
    warnings.filterwarnings("error", category=plait.SideEffectWarning)
    results = {case.__name__: seeded(case) for case in CASES}
    warnings.filterwarnings("always", "The ranks were given")
    results["noisy"] = noisy_and_talkative(early)
    results["refusals"] = [refusal_of_losses_left_per_row(outputs) for outputs in (1, 2)]
    results["moments"] = refusal_of_synchronized_moments()
    folder.with_suffix(".pickle").write_bytes(pickle.dumps(results))
