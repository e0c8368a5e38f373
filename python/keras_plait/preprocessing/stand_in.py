"""What Keras's preprocessing layers find under the name `tf`."""

import collections
import contextlib
import os
from types import SimpleNamespace
from typing import Any

import numpy as np
from keras.src.backend.common import standardize_dtype

import plait
from keras_plait.src.unsupported import refuse
from plait import Tensor, data
from plait._internal import is_tf_dataset


def replace_methods(owner: type, replacements: type) -> None:
    for name, method in vars(replacements).items():
        if callable(method):
            if not hasattr(owner, name):
                raise ImportError(f"plait does not know this Keras: no {owner.__name__}.{name}.")
            setattr(owner, name, method)


def _is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor) or type(x).__name__ == "EagerTensor"


def as_tensor(x: Any, dtype: Any = None) -> Tensor:
    """Unlike `keras.ops.convert_to_tensor`, leaves integers as wide as they are."""
    if type(x).__name__ in ("RaggedTensor", "SparseTensor"):
        refuse("sparse or ragged tensors")
    if type(x).__name__ == "EagerTensor":
        x = x.numpy()
    return plait.asarray(x, dtype)


class _DType:
    def __init__(self, dtype: Any) -> None:
        self.name = standardize_dtype(dtype)
        self.is_integer = "int" in self.name

    @property
    def max(self) -> int:
        return int(np.iinfo(self.name).max)

    def __eq__(self, other: object) -> bool:
        return bool(self.name == (other if isinstance(other, _DType) else _DType(other)).name)

    def __hash__(self) -> int:
        return hash(self.name)


class _OfEitherLibrary(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, data.Dataset) or is_tf_dataset(value)


class _Dataset(metaclass=_OfEitherLibrary):
    from_tensor_slices = staticmethod(data.Dataset.from_tensor_slices)


class _Absent:
    """A kind of tensor that plait does not have."""


def _counter(**_: Any) -> SimpleNamespace:
    """Keras would copy a bare Counter into a dict that it tracks."""
    return SimpleNamespace(of=collections.Counter())


tf = SimpleNamespace(
    available=True,
    Tensor=Tensor,
    RaggedTensor=_Absent,
    SparseTensor=_Absent,
    Variable=plait.Variable,
    as_dtype=_DType,
    string=_DType("string"),
    is_tensor=_is_tensor,
    convert_to_tensor=as_tensor,
    expand_dims=plait.expand_dims,
    reshape=plait.reshape,
    squeeze=plait.squeeze,
    executing_eagerly=lambda: True,
    init_scope=contextlib.nullcontext,
    data=SimpleNamespace(
        Dataset=_Dataset,
        AUTOTUNE=data.AUTOTUNE,
        INFINITE_CARDINALITY=data.INFINITE_CARDINALITY,
        UNKNOWN_CARDINALITY=data.UNKNOWN_CARDINALITY,
    ),
    io=SimpleNamespace(gfile=SimpleNamespace(exists=os.path.exists, join=os.path.join)),
    lookup=SimpleNamespace(experimental=SimpleNamespace(MutableHashTable=_counter)),
)
