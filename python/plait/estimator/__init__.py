"""TensorFlow's ready-made estimators, as Keras models that keep their state in a directory.

Importing this makes plait the backend of Keras.
"""

import plait.keras  # noqa: F401

# isort: split
from plait.estimator._config import EvalSpec, RunConfig, TrainSpec
from plait.estimator._estimator import DNNClassifier, DNNRegressor, train_and_evaluate
from plait.estimator._monitor import NanLossDuringTrainingError

__all__ = [
    "DNNClassifier",
    "DNNRegressor",
    "EvalSpec",
    "NanLossDuringTrainingError",
    "RunConfig",
    "TrainSpec",
    "train_and_evaluate",
]
