"""A training loop in ordinary Python, which `plait.function` compiles once for every length.

python examples/train_loop.py [LOGDIR]
tensorboard --logdir LOGDIR
"""

import sys
import tempfile
import time

import plait.keras  # isort: skip  (Keras picks its backend when it is imported.)

import keras
import numpy as np

import plait

BATCH_SIZE = 32
BATCHES = 16


class Classifier(keras.Model):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = keras.layers.Dense(64, activation="relu")
        self.dropout = keras.layers.Dropout(0.1)
        self.scores = keras.layers.Dense(10)

    @plait.function
    def call(self, x: plait.Tensor, training: bool = False) -> plait.Tensor:
        return self.scores(self.dropout(self.hidden(x), training=training))


class Trainer:
    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        x = rng.standard_normal((BATCHES, BATCH_SIZE, 20), dtype=np.float32)
        self.x = plait.asarray(x)
        self.y = plait.asarray(x[..., :10].argmax(-1))
        self.model = Classifier()
        self.optimizer = keras.optimizers.Adam(0.01)
        self.loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        self.step = plait.Variable(0, trainable=False)

    def train_step(self, x: plait.Tensor, y: plait.Tensor) -> plait.Tensor:
        with plait.GradientTape() as tape:
            loss = self.loss(y, self.model(x, training=True))
        weights = self.model.trainable_weights
        self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    @plait.function
    def train(self, n: int) -> plait.Tensor:
        for i in range(n):
            loss = self.train_step(self.x[self.step % BATCHES], self.y[self.step % BATCHES])
            self.step.assign_add(1)
            with plait.name_scope("train"):
                plait.summary.scalar("loss", loss, step=self.step)
            if self.step % 10 == 0:
                print(f"step {self.step} ({i + 1} of {n}): loss {loss:.3f}")
                plait.summary.histogram("kernel", self.model.hidden.kernel, step=self.step)
        return loss


def main(logdir: str) -> None:
    keras.utils.set_random_seed(0)
    trainer = Trainer()
    with plait.summary.create_file_writer(logdir).as_default():
        for n in (10, 20, 1, 1000):
            start = time.perf_counter()
            trainer.train(n)
            print(f"train({n}) took {time.perf_counter() - start:.3f} s")
    print(trainer.train.explain())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if len(sys.argv) > 1 else scratch)
