"""Learns the task of orders.py with `DenseFeatures` and Keras's `fit`."""

import plait.keras  # noqa: F401  # isort: skip

import keras
import numpy as np
import orders

from plait.data import Dataset
from plait.feature_column import DenseFeatures


class Learner:
    def __init__(self) -> None:
        self.model = keras.Sequential([DenseFeatures(orders.columns())])
        for units in orders.HIDDEN_UNITS:
            self.model.add(keras.layers.Dense(units, activation="relu"))
            self.model.add(keras.layers.Dropout(orders.DROPOUT))
        self.model.add(keras.layers.Dense(1))
        self.model.compile(
            keras.optimizers.Adagrad(orders.LEARNING_RATE),
            keras.losses.BinaryCrossentropy(from_logits=True),
        )

    def train(self, data: Dataset, steps: int) -> None:
        self.model.fit(data, steps_per_epoch=steps, verbose=0)

    def accuracy(self, data: Dataset) -> float:
        labels = np.concatenate([y for _, y in data])
        return float(np.mean((self.model.predict(data, verbose=0)[:, 0] > 0) == labels))


if __name__ == "__main__":
    orders.main(Learner())
