"""Times `train(n)` for each n, tracing included, and prints the seconds of each on a line.

    train_loops.py plait|tensorflow LIMIT_SECONDS N ...

SIGALRM ends the process once the calls have taken the limit, even inside native code.
"""

import contextlib
import io
import runpy
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

EXAMPLE = Path(__file__).parents[1] / "examples" / "train_loop.py"


def with_plait() -> tuple[Any, Any]:
    import plait

    return runpy.run_path(str(EXAMPLE))["Trainer"](), plait.summary


def with_tensorflow() -> tuple[Any, Any]:
    """The example, with only the changes that TensorFlow needs."""
    import keras
    import tensorflow as tf

    class Classifier(keras.Model):
        def __init__(self) -> None:
            super().__init__()
            self.hidden = keras.layers.Dense(64, activation="relu")
            self.dropout = keras.layers.Dropout(0.1)
            self.scores = keras.layers.Dense(10)

        @tf.function
        def call(self, x: Any, training: bool = False) -> Any:
            return self.scores(self.dropout(self.hidden(x), training=training))

    class Trainer:
        def __init__(self) -> None:
            x = np.random.default_rng(0).standard_normal((16, 32, 20), dtype=np.float32)
            self.x = tf.constant(x)
            self.y = tf.constant(x[..., :10].argmax(-1))
            self.model = Classifier()
            self.model(self.x[0])
            self.optimizer = keras.optimizers.Adam(0.01)
            self.loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
            self.step = tf.Variable(0, trainable=False, dtype=tf.int64)

        def train_step(self, x: Any, y: Any) -> Any:
            with tf.GradientTape() as tape:
                # By itself the tape misses the weights that a decorated `call` uses.
                tape.watch([weight.value for weight in self.model.trainable_weights])
                loss = self.loss(y, self.model(x, training=True))
            weights = self.model.trainable_weights
            self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
            return loss

        # `tf.summary.scalar` and `histogram` need TensorBoard, and add ops around these writes.
        @tf.function
        def train(self, n: int) -> Any:
            for i in range(n):
                loss = self.train_step(self.x[self.step % 16], self.y[self.step % 16])
                self.step.assign_add(1)
                with tf.name_scope("train"):
                    tf.summary.write("loss", loss, step=self.step)
                if self.step % 10 == 0:
                    tf.print("step", self.step, f"({i + 1} of {n}): loss", loss)
                    counts = tf.histogram_fixed_width(self.model.hidden.kernel, [-1.0, 1.0], 30)
                    tf.summary.write("kernel", counts, step=self.step)
            return loss

    return Trainer(), tf.summary


def main(framework: str, limit: str, *counts: str) -> None:
    trainer, summary = {"plait": with_plait, "tensorflow": with_tensorflow}[framework]()
    with tempfile.TemporaryDirectory() as logdir, summary.create_file_writer(logdir).as_default():
        signal.setitimer(signal.ITIMER_REAL, float(limit))
        for n in counts:
            start = time.perf_counter()
            with contextlib.redirect_stdout(io.StringIO()):
                float(trainer.train(int(n)))
            print(time.perf_counter() - start, flush=True)
        signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
