"""The annotations that the package and the extension's stubs share."""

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
DTypeLike: TypeAlias = str | type | np.dtype[Any]
