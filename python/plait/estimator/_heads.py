"""What a network's last layer means: its loss, its metrics and its predictions."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

import plait
from plait import Tensor, _core, nn
from plait._checks import checked_integer
from plait._trace.effects import on_every_call


def as_columns(what: str, values: Any, widths: Sequence[int]) -> Tensor:
    """In the shape (batch, width), so that nothing broadcasts the batch against itself."""
    x = plait.asarray(values)
    columns = plait.expand_dims(x, 1) if x.ndim == 1 else x
    if columns.ndim != 2 or columns.shape[1] not in widths:
        raise ValueError(f"{what} must have the shape (batch, {widths[0]}), not {x.shape}.")
    return columns


class Head:
    width: int
    # The Keras metric behind each of the results that `scores` updates.
    metrics: dict[str, Callable[[], Any]]

    def targets(self, labels: Any) -> Tensor:
        raise NotImplementedError

    def losses(self, targets: Tensor, logits: Tensor) -> Tensor:
        """In the shape of `targets`."""
        raise NotImplementedError

    def scores(self, targets: Tensor, logits: Tensor) -> dict[str, tuple[Tensor, ...]]:
        """What each of `metrics` is updated with."""
        raise NotImplementedError

    def predictions(self, logits: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def finish_metrics(self, results: dict[str, Any]) -> dict[str, Any]:
        return results

    def finish_predictions(self, batch: dict[str, Any]) -> dict[str, Any]:
        return batch


class Regression(Head):
    def __init__(self, label_dimension: int) -> None:
        self.width = checked_integer("DNNRegressor: label_dimension", label_dimension)
        self.metrics = dict.fromkeys(("label/mean", "prediction/mean"), keras.metrics.Mean)

    def targets(self, labels: Any) -> Tensor:
        return as_columns("DNNRegressor: the labels", labels, [self.width]).astype("float32")

    def losses(self, targets: Tensor, logits: Tensor) -> Tensor:
        return plait.square(logits - targets)

    def scores(self, targets: Tensor, logits: Tensor) -> dict[str, tuple[Tensor, ...]]:
        return {"label/mean": (targets,), "prediction/mean": (logits,)}

    def predictions(self, logits: Tensor) -> dict[str, Tensor]:
        return {"predictions": logits}


class Classes(Head):
    """Three or more, under a softmax."""

    def __init__(self, classes: int, vocabulary: Sequence[str] | None) -> None:
        self.width = self._classes = classes
        self.metrics = {"accuracy": keras.metrics.Mean}
        self._vocabulary = None
        if vocabulary is not None:
            if not isinstance(vocabulary, list | tuple) or len(vocabulary) != classes:
                raise ValueError(
                    f"DNNClassifier: label_vocabulary must be a list of {classes} labels, "
                    f"as n_classes says, not {vocabulary!r}."
                )
            self._vocabulary = _core.Vocabulary("DNNClassifier: label_vocabulary", vocabulary)
        names = range(classes) if vocabulary is None else vocabulary
        encoded = [name if isinstance(name, bytes) else str(name).encode() for name in names]
        self._names = np.array(encoded, object)

    def targets(self, labels: Any) -> Tensor:
        given = as_columns("DNNClassifier: the labels", labels, [1])
        if self._vocabulary is None and given.dtype == object:
            raise TypeError("DNNClassifier: labels that are strings need a label_vocabulary.")
        ids = given if self._vocabulary is None else self._vocabulary.ids(given, 0, -1, False)
        is_valid = (ids >= 0) & (ids <= self._classes - 1)
        # Between two classes a label may be a probability.
        if self.width > 1 and ids.dtype.kind == "f":
            is_valid &= ids == plait.floor(ids)
        plait.cond(
            is_valid.all(), lambda: None, lambda: on_every_call(self._refuse, given, is_valid)
        )
        return ids.astype("float32" if self.width == 1 else "int32")

    def _refuse(self, labels: Tensor, is_valid: Tensor) -> None:
        label = labels[~is_valid][0].item()
        allowed = "in label_vocabulary" if self._vocabulary else f"from 0 to {self._classes - 1}"
        raise ValueError(f"DNNClassifier: the label {label!r} is not a class {allowed}.")

    def losses(self, targets: Tensor, logits: Tensor) -> Tensor:
        # Unlike an index, this cannot fail before the check of the labels has named the bad one.
        chosen = nn.one_hot(targets[:, 0], self.width)
        return nn.categorical_crossentropy(chosen, logits, from_logits=True)[:, None]

    def scores(self, targets: Tensor, logits: Tensor) -> dict[str, tuple[Tensor, ...]]:
        return {"accuracy": (self.predictions(logits)["class_ids"] == targets,)}

    def predictions(self, logits: Tensor) -> dict[str, Tensor]:
        ids = plait.argmax(logits, 1, keepdims=True)
        return {"logits": logits, "probabilities": nn.softmax(logits), "class_ids": ids}

    def finish_predictions(self, batch: dict[str, Any]) -> dict[str, Any]:
        ids = batch["class_ids"]
        every = np.tile(np.arange(self._classes, dtype="int32"), (len(ids), 1))
        names = {"classes": self._names[ids], "all_classes": self._names[every]}
        return {**batch, **names, "all_class_ids": every}


class TwoClasses(Classes):
    """One logit, under a sigmoid."""

    def __init__(self, vocabulary: Sequence[str] | None) -> None:
        super().__init__(2, vocabulary)
        self.width = 1
        self.metrics |= {
            "auc": keras.metrics.AUC,
            "auc_precision_recall": lambda: keras.metrics.AUC(curve="PR"),
            "label/mean": keras.metrics.Mean,
            "precision": keras.metrics.Precision,
            "prediction/mean": keras.metrics.Mean,
            "recall": keras.metrics.Recall,
        }

    def losses(self, targets: Tensor, logits: Tensor) -> Tensor:
        return nn.binary_crossentropy(targets, logits, from_logits=True)

    def scores(self, targets: Tensor, logits: Tensor) -> dict[str, tuple[Tensor, ...]]:
        chance = nn.sigmoid(logits)
        return {
            **super().scores(targets, logits),
            **dict.fromkeys(("auc", "auc_precision_recall"), (targets, chance)),
            **dict.fromkeys(("precision", "recall"), (targets, (logits > 0).astype("float32"))),
            "label/mean": (targets,),
            "prediction/mean": (chance,),
        }

    def predictions(self, logits: Tensor) -> dict[str, Tensor]:
        of_both = super().predictions(plait.concatenate([plait.zeros_like(logits), logits], 1))
        return {**of_both, "logits": logits, "logistic": nn.sigmoid(logits)}

    def finish_metrics(self, results: dict[str, Any]) -> dict[str, Any]:
        share = results["label/mean"]
        return {**results, "accuracy_baseline": max(share, 1 - share)}
