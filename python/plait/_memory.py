"""The memory that a call needs, and stand-ins for arguments that are only described."""

import dataclasses
import math
import mmap
import operator
from typing import Any

import numpy as np

from plait import _core, _units
from plait._nest import flatten_around
from plait._trace.signature import TensorSpec


@dataclasses.dataclass(frozen=True)
class Memory:
    """Bytes at a call's peak, by what they are for. `int()` of it is their sum."""

    weights: int
    optimizer_state: int
    inputs: int
    outputs: int
    temporaries: int

    # These are fields only of GpuMemory, so that `sum(astuple(memory))` works on the CPU.
    device = "cpu"
    host = 0

    @staticmethod
    def from_core(memory: _core.Memory) -> "Memory":
        parts = Memory(*(getattr(memory, field.name) for field in dataclasses.fields(Memory)))
        return parts if memory.device == "cpu" else parts._on_gpu(memory.device, memory.host)

    def _on_gpu(self, device: str, host: int) -> "GpuMemory":
        return GpuMemory(
            **dataclasses.asdict(self),
            device=device,
            host=host,
            driver_bytes=_core.device_stats(device).driver_bytes,
            is_simulated=_core.device_info(device).is_simulated,
        )

    def _parts(self) -> dict[str, int]:
        names = (field.name for field in dataclasses.fields(Memory))
        return {name.replace("_", " "): getattr(self, name) for name in names}

    @property
    def peak_bytes(self) -> int:
        return sum(self._parts().values())

    def __int__(self) -> int:
        return self.peak_bytes

    def __str__(self) -> str:
        each = ", ".join(f"{name} {_units.size(value)}" for name, value in self._parts().items())
        return f"{_units.size(self.peak_bytes)}: {each}"


@dataclasses.dataclass(frozen=True)
class GpuMemory(Memory):
    """The parts and their sum are bytes on `device`. `host` is what the call needs on the host
    besides, and `driver_bytes` is what all processes were using, as nvidia-smi shows it."""

    device: str = "cuda:0"
    host: int = 0
    driver_bytes: int = 0
    is_simulated: bool = False

    def __str__(self) -> str:
        driver = "The simulator of the driver" if self.is_simulated else "The driver"
        return (
            f"On {self.device}, {super().__str__()}. On the host, {_units.size(self.host)}. "
            f"{driver} reports {_units.size(self.driver_bytes)} in use by all processes."
        )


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
