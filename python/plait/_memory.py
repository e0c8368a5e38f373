"""The memory that a call needs, and stand-ins for arguments that are only described."""

import dataclasses
import math
import mmap
import operator
from typing import Any

import numpy as np

from plait import _core, _units
from plait._nest import flatten_around
from plait._signature import TensorSpec


@dataclasses.dataclass(frozen=True)
class Memory:
    """Bytes at a call's peak, by what they are for. `int()` of it is their sum."""

    weights: int
    optimizer_state: int
    inputs: int
    outputs: int
    temporaries: int

    @classmethod
    def from_core(cls, memory: _core.Memory) -> "Memory":
        return cls(*(getattr(memory, field.name) for field in dataclasses.fields(cls)))

    @property
    def peak_bytes(self) -> int:
        return sum(dataclasses.astuple(self))

    def __int__(self) -> int:
        return self.peak_bytes

    def __str__(self) -> str:
        parts = dataclasses.asdict(self).items()
        each = ", ".join(f"{name.replace('_', ' ')} {_units.size(value)}" for name, value in parts)
        return f"{_units.size(self.peak_bytes)}: {each}"


def _stand_in(spec: TensorSpec) -> np.ndarray:
    """An array that takes addresses but no memory, since nothing reads it."""
    if None in spec.shape:
        raise ValueError(f"memory: {spec.shape} has a free size. Give the size to ask about.")
    shape = tuple(map(operator.index, spec.shape))  # type: ignore[arg-type]
    if spec.dtype.hasobject:
        return np.full(shape, "", spec.dtype)
    length = max(math.prod(shape) * spec.dtype.itemsize, 1)
    try:
        pages = mmap.mmap(-1, length, mmap.MAP_PRIVATE, mmap.PROT_READ)
    except (OSError, OverflowError):
        raise MemoryError(f"memory: {shape} is more than this machine can address.") from None
    return np.ndarray(shape, spec.dtype, pages)


def with_stand_ins(nest: Any) -> Any:
    leaves, structure = flatten_around(TensorSpec, nest)
    return structure.unflatten(_stand_in(x) if isinstance(x, TensorSpec) else x for x in leaves)
