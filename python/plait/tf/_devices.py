"""What scripts ask about devices and execution modes. There is one CPU, and one mode."""

import contextlib
import re
import warnings
from typing import Any, NamedTuple

from typing_extensions import Self

import plait
from plait import _core

_CPU = re.compile(r"(.*[/:])?cpu(:0)?", re.IGNORECASE)
_warned: set[str] = set()


def _warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        warnings.warn(message, stacklevel=3)


class Device(NamedTuple):
    name: str
    device_type: str


_PHYSICAL = Device("/physical_device:CPU:0", "CPU")
_memory_growth: dict[Device, bool] = {}


def list_physical_devices(device_type: str | None = None) -> list[Device]:
    return [_PHYSICAL] if device_type in (None, "CPU") else []


def list_logical_devices(device_type: str | None = None) -> list[Device]:
    return [Device("/device:CPU:0", "CPU") for _ in list_physical_devices(device_type)]


def _check_listed(op: str, device: Any) -> None:
    if device != _PHYSICAL:
        raise ValueError(f"{op}: {device!r} is not one of list_physical_devices().")


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """The CPU always stays visible."""
    for each in [devices] if isinstance(devices, Device) else devices:
        _check_listed("set_visible_devices", each)


def set_memory_growth(device: Device, enable: bool) -> None:
    """Only `get_memory_growth` reads it: plait always takes memory as it is needed."""
    _check_listed("set_memory_growth", device)
    _memory_growth[device] = bool(enable)


def get_memory_growth(device: Device) -> bool:
    _check_listed("get_memory_growth", device)
    return _memory_growth.get(device, True)


def _check_cpu(op: str, device: Any) -> None:
    if not _CPU.fullmatch(getattr(device, "name", device)):
        raise ValueError(f"{op}: there is no device {device!r}. plait runs on 'CPU:0'.")


def get_memory_info(device: str) -> dict[str, int]:
    """The bytes that plait holds now, and the most since `reset_memory_stats`."""
    _check_cpu("get_memory_info", device)
    stats = plait.stats()
    return {"current": stats.live_bytes, "peak": stats.peak_bytes}


def get_memory_usage(device: str) -> int:
    return get_memory_info(device)["current"]


def reset_memory_stats(device: str) -> None:
    _check_cpu("reset_memory_stats", device)
    plait.reset_peak()


def device(device_name: str | None) -> contextlib.AbstractContextManager[None]:
    """As under TensorFlow's soft placement, the block runs on the CPU whatever it names."""
    if device_name and not _CPU.fullmatch(device_name):
        _warn_once(f"There is no device {device_name!r}, so this runs on the CPU.")
    return contextlib.nullcontext()


def executing_eagerly() -> bool:
    return not _core.is_tracing()


def disable_eager_execution() -> None:
    _warn_once(
        "disable_eager_execution() does nothing on plait, which compiles Keras's steps and each "
        "tf.function without it. Remove the call."
    )


def enable_eager_execution() -> None:
    """It is always enabled."""


class Graph:
    """Holds nothing. It lets `with tf.Graph().as_default():` run its block."""

    def as_default(self) -> contextlib.AbstractContextManager[Self]:
        _warn_once(
            "tf.Graph().as_default() does nothing on plait, which compiles Keras's steps and each "
            "tf.function without it. Remove the `with`."
        )
        return contextlib.nullcontext(self)
