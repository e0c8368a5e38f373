"""Learns the task of orders.py with a subclassed model and a training loop of its own."""

import plait.keras  # isort: skip

import keras
import numpy as np
import orders

import plait
from plait.data import Dataset
from plait.feature_column import DenseFeatures


class Classifier(keras.Model):
    def __init__(self) -> None:
        super().__init__()
        self.features = DenseFeatures(orders.columns())
        self.hidden = [keras.layers.Dense(units, "relu") for units in orders.HIDDEN_UNITS]
        self.dropout = keras.layers.Dropout(orders.DROPOUT)
        self.logit = keras.layers.Dense(1)

    def call(self, features: dict[str, plait.Tensor], training: bool = False) -> plait.Tensor:
        x = self.features(features)
        for layer in self.hidden:
            x = self.dropout(layer(x), training=training)
        return self.logit(x)[:, 0]


class Learner:
    def __init__(self) -> None:
        self.model = Classifier()
        self.optimizer = keras.optimizers.Adagrad(orders.LEARNING_RATE)
        self.loss = keras.losses.BinaryCrossentropy(from_logits=True)
        self.mean_loss = keras.metrics.Mean()

    @plait.function
    def step(self, features: dict[str, plait.Tensor], labels: plait.Tensor) -> None:
        with plait.GradientTape() as tape:
            loss = self.loss(labels, self.model(features, training=True))
        weights = self.model.trainable_weights
        self.optimizer.apply(tape.gradient(loss, weights), weights)
        self.mean_loss.update_state(loss)

    def train(self, data: Dataset, steps: int) -> None:
        for features, labels in data.take(steps):
            self.step(features, labels)

    def accuracy(self, data: Dataset) -> float:
        return float(np.concatenate([(self.model(x) > 0) == y for x, y in data]).mean())


if __name__ == "__main__":
    orders.main(Learner())
