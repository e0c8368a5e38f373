"""`Hashing` and `HashedCrossing`, and the steps that the lookup layers share with them."""

import functools
from collections.abc import Sequence
from typing import Any

from keras.src.layers.preprocessing import hashed_crossing, hashing
from keras.src.utils.numerical_utils import encode_categorical_inputs

import plait
from keras_plait.preprocessing import tf_data
from keras_plait.preprocessing.stand_in import as_tensor, replace_methods, tf
from keras_plait.src.unsupported import refuse
from plait import Tensor, _core


def hashed(name: str, values: Tensor, buckets: int, salt: Sequence[int] | None) -> Tensor:
    if salt is None:
        return _core.hash_ids(name, values, buckets, False)
    return _core.salted_hash_ids(name, values, buckets, *salt)


def encoded(ids: Tensor, mode: str, depth: int, dtype: str) -> Tensor:
    """A negative id counts for nothing."""
    if mode in ("multi_hot", "count") and ids.ndim <= 2:
        counts = _core.count_ids(ids if ids.ndim == 2 else ids.reshape(1, -1), depth, "int64")
        counts = counts if ids.ndim == 2 else counts[0]
        return (counts > 0 if mode == "multi_hot" else counts).astype(dtype)
    result: Tensor = encode_categorical_inputs(ids, mode, depth, dtype)
    return result


def _hashed_as_text(layer: Any, values: Tensor, buckets: int) -> Tensor:
    """TensorFlow hashes the text that a value prints as. The kernel prints only int64."""
    if values.dtype == "bool":
        ids = hashed(layer.name, plait.asarray(["false", "true"]), buckets, layer.salt)
        return plait.where(values, ids[1], ids[0])
    if values.dtype == "uint64":
        values = plait.asarray(values.numpy().astype(str))
    elif values.dtype.kind not in "iuO":
        values = values.astype("int64")
    return hashed(layer.name, values, buckets, layer.salt)


def _hash(layer: Any, inputs: Any) -> Tensor:
    values = as_tensor(inputs)
    if layer.mask_value is None or layer.num_bins == 1:
        ids = _hashed_as_text(layer, values, layer.num_bins)
    else:
        ids = _hashed_as_text(layer, values, layer.num_bins - 1) + 1
        ids = plait.where(plait.equal(values, layer.mask_value), 0, ids)
    return encoded(ids, layer.output_mode, layer.num_bins, layer.dtype)


def _cross(layer: Any, inputs: Any) -> Tensor:
    parts = list(map(as_tensor, inputs))
    layer._check_input_shape_and_type(parts)
    ids = _core.crossed_ids(layer.name, [], [x.reshape(-1, 1) for x in parts], layer.num_bins)
    return encoded(ids.reshape(parts[0].shape), layer.output_mode, layer.num_bins, layer.dtype)


class _Hashing:
    def call(self: Any, inputs: Any) -> Any:
        if self.sparse:
            refuse("sparse tensors")
        return tf_data.run(functools.partial(_hash, self), inputs)


class _HashedCrossing:
    def call(self: Any, inputs: Any) -> Any:
        self._check_at_least_two_inputs(inputs)
        return tf_data.run(functools.partial(_cross, self), inputs)


def install() -> None:
    hashing.tf = hashed_crossing.tf = tf
    replace_methods(hashing.Hashing, _Hashing)
    replace_methods(hashed_crossing.HashedCrossing, _HashedCrossing)
