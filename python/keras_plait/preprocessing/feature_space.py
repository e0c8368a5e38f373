"""`FeatureSpace`, and the `adapt` of `Discretization` and `Normalization`."""

import contextlib
import functools
from types import SimpleNamespace
from typing import Any

from keras.src.layers.preprocessing import discretization, feature_space, normalization

from keras_plait.preprocessing import tf_data
from keras_plait.preprocessing.stand_in import as_tensor, replace_methods, tf
from plait import Tensor
from plait._internal import is_tf_dataset
from plait.data import Dataset

_adapt = feature_space.FeatureSpace.adapt
_call = feature_space.FeatureSpace.__call__


class _FeatureSpace:
    def adapt(self: Any, dataset: Any, verbose: int = 1) -> None:
        _adapt(self, Dataset.from_tf(dataset) if is_tf_dataset(dataset) else dataset, verbose)

    def __call__(self: Any, data: Any) -> Any:
        self._check_if_built()
        return tf_data.run(functools.partial(_call, self), data)

    def _convert_input(self: Any, x: Any) -> Tensor:
        return as_tensor(x)


def install() -> None:
    discretization.tf = feature_space.tf = normalization.tf = tf
    # Keras would move the sublayers to TensorFlow, and their results back through NumPy.
    feature_space.backend_utils = SimpleNamespace(
        TFGraphScope=contextlib.nullcontext, in_tf_graph=lambda: True
    )
    replace_methods(feature_space.FeatureSpace, _FeatureSpace)
