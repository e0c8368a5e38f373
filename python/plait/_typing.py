"""The annotations that the package and the extension's stubs share."""

import os
from collections.abc import Sequence
from typing import Any, Protocol, SupportsIndex, TypeAlias

import numpy as np


class SupportsArray(Protocol):
    def __array__(self) -> Any: ...


class SupportsTensor(Protocol):
    def __plait_tensor__(self) -> Any: ...


TensorLike: TypeAlias = SupportsArray | SupportsTensor | SupportsIndex | float | Sequence[Any]
TensorsLike: TypeAlias = Sequence[TensorLike] | SupportsArray
ShapeLike: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
# The stubs need a name of their own for it, because `Tensor.numpy` hides the module.
NumPyArray: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DTypeLike: TypeAlias = str | type | np.dtype[Any]
PathLike: TypeAlias = str | os.PathLike[str]
