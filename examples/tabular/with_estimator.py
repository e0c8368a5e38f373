"""Learns the task of orders.py with an estimator."""

import tempfile

import plait.keras  # noqa: F401  # isort: skip

import keras
import orders

from plait.data import Dataset
from plait.estimator import DNNClassifier


class Learner:
    def __init__(self) -> None:
        self.directory = tempfile.TemporaryDirectory()
        self.estimator = DNNClassifier(
            orders.HIDDEN_UNITS,
            orders.columns(),
            self.directory.name,
            optimizer=keras.optimizers.Adagrad(orders.LEARNING_RATE),
            dropout=orders.DROPOUT,
        )

    def train(self, data: Dataset, steps: int) -> None:
        self.estimator.train(lambda: data, steps=steps)

    def accuracy(self, data: Dataset) -> float:
        return float(self.estimator.evaluate(lambda: data)["accuracy"])


if __name__ == "__main__":
    orders.main(Learner())
