"""Turns class weights into sample weights inside a step, so that no array of them is made."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.backend.config import floatx

import plait
from keras_plait.src.conversion import convert_to_tensor


def by_class(class_weight: Mapping[Any, float]) -> dict[int, float]:
    try:
        return {int(label): float(weight) for label, weight in class_weight.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"class_weight must map class indices to weights, not be {class_weight!r}."
        ) from error


def span_of(weights: dict[int, float]) -> range:
    """The classes that have weights, and one more at each end, which stands for all beyond it."""
    return range(min(weights, default=0) - 1, max(weights, default=0) + 2)


class ClassWeights:
    """The weights are a variable, so new values for the same classes need no new trace."""

    def __init__(self, span: range) -> None:
        self._span = span
        self._table = plait.Variable(np.ones(len(span), floatx()), trainable=False)

    def set(self, weights: dict[int, float]) -> None:
        self._table.assign(np.array([weights.get(label, 1) for label in self._span], floatx()))

    def of(self, y: Any) -> plait.Tensor:
        if tree.is_nested(y):
            raise ValueError("class_weight needs a model with one output.")
        labels = convert_to_tensor(y)
        if labels.ndim > 1:
            one_hot = labels.shape[-1] != 1
            labels = plait.argmax(labels, axis=-1) if one_hot else plait.squeeze(labels, -1)
        index = plait.astype(plait.rint(labels), "int64") - self._span.start
        return plait.take(self._table, plait.clip(index, 0, len(self._span) - 1), axis=0)
