"""What scripts ask about devices and execution modes. There is one mode."""

import contextlib
import re
import warnings
from typing import Any, NamedTuple

import plait
from plait import _core

_CPU = re.compile(r"(.*[/:])?cpu(:\d+)?", re.IGNORECASE)
_GPU = re.compile(r"(.*[/:])?gpu(:(?P<index>\d+))?", re.IGNORECASE)
_warned: set[str] = set()


def _warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        warnings.warn(message, stacklevel=3)


class Device(NamedTuple):
    name: str
    device_type: str


_PHYSICAL_CPU = Device("/physical_device:CPU:0", "CPU")
_memory_growth: dict[Device, bool] = {}
_hidden: set[Device] = set()


def _gpus() -> dict[Device, str]:
    """Each with plait's name for it. There are none until PLAIT_DEVICE or a scope chooses one."""
    if plait.default_device() == "cpu" == _core.unscoped_device():
        return {}
    names = [name for name in plait.devices() if name != "cpu"]
    return {Device(f"/physical_device:GPU:{i}", "GPU"): name for i, name in enumerate(names)}


def _visible_gpus() -> list[str]:
    """As in TensorFlow, "GPU:0" is the first of these."""
    return [name for each, name in _gpus().items() if each not in _hidden]


def list_physical_devices(device_type: str | None = None) -> list[Device]:
    return [each for each in (_PHYSICAL_CPU, *_gpus()) if device_type in (None, each.device_type)]


def get_visible_devices(device_type: str | None = None) -> list[Device]:
    return [each for each in list_physical_devices(device_type) if each not in _hidden]


def list_logical_devices(device_type: str | None = None) -> list[Device]:
    gpus = [Device(f"/device:GPU:{i}", "GPU") for i in range(len(_visible_gpus()))]
    listed = (Device("/device:CPU:0", "CPU"), *gpus)
    return [each for each in listed if device_type in (None, each.device_type)]


def _check_listed(op: str, device: Any) -> None:
    if device not in list_physical_devices():
        raise ValueError(f"{op}: {device!r} is not one of list_physical_devices().")


def set_visible_devices(devices: Any, device_type: str | None = None) -> None:
    """The CPU always stays visible, and so must the default device."""
    kept = [devices] if isinstance(devices, Device) else list(devices)
    for each in kept:
        _check_listed("set_visible_devices", each)
    if device_type == "CPU":
        return
    hidden = {each: name for each, name in _gpus().items() if each not in kept}
    if (default := _core.unscoped_device()) in hidden.values():
        raise ValueError(
            f"set_visible_devices: cannot hide {default}, which is the default device. "
            "Choose another with PLAIT_DEVICE, such as PLAIT_DEVICE=cpu."
        )
    _hidden.clear()
    _hidden.update(hidden)


class LogicalDeviceConfiguration(NamedTuple):
    memory_limit: float | None = None


def set_logical_device_configuration(device: Device, logical_devices: Any) -> None:
    """A device stays whole, and a CPU of any number is the CPU."""
    _check_listed("set_logical_device_configuration", device)
    if len(logical_devices) > 1 or any(each.memory_limit for each in logical_devices):
        _warn_once(f"plait neither splits nor limits a device, so {device.name} stays as it is.")


def set_memory_growth(device: Device, enable: bool) -> None:
    """Only `get_memory_growth` reads it: plait always takes memory as it is needed."""
    _check_listed("set_memory_growth", device)
    if not enable and device != _PHYSICAL_CPU:
        _warn_once(
            "set_memory_growth(..., False) reserves nothing: plait always takes a GPU's memory "
            "as it is needed."
        )
    _memory_growth[device] = bool(enable)


def get_memory_growth(device: Device) -> bool:
    _check_listed("get_memory_growth", device)
    return _memory_growth.get(device, True)


def _find(op: str, device: Any) -> str:
    """plait's name for one of TensorFlow's devices."""
    name = getattr(device, "name", device)
    if _CPU.fullmatch(name):
        return "cpu"
    gpus = list(_gpus().values()) if name.startswith("/physical_device") else _visible_gpus()
    if (match := _GPU.fullmatch(name)) and (index := int(match["index"] or 0)) < len(gpus):
        return gpus[index]
    names = " and ".join(["'CPU:0'", *(f"'GPU:{i}'" for i in range(len(gpus)))])
    raise ValueError(f"{op}: there is no device {device!r}. plait runs on {names}.")


def get_memory_info(device: str) -> dict[str, int]:
    """The bytes that plait holds there now, and the most since `reset_memory_stats`."""
    stats = plait.device_stats(_find("get_memory_info", device))
    return {"current": stats.live_bytes, "peak": stats.peak_bytes}


def get_memory_usage(device: str) -> int:
    return get_memory_info(device)["current"]


def reset_memory_stats(device: str) -> None:
    plait.reset_peak(_find("reset_memory_stats", device))


def device(device_name: str | None) -> contextlib.AbstractContextManager[None]:
    """While no GPU is listed the block runs on the CPU whatever it names, as under TensorFlow's
    soft placement."""
    if device_name and _gpus():
        return plait.device(_find("device", device_name))
    if device_name and not _CPU.fullmatch(device_name):
        _warn_once(f"There is no device {device_name!r}, so this runs on the CPU.")
    return contextlib.nullcontext()


def gpu_device_name() -> str:
    return next((each.name for each in list_logical_devices("GPU")), "")


def is_built_with_cuda() -> bool:
    return bool(_gpus())


def is_gpu_available(*args: Any, **kwargs: Any) -> bool:
    """TensorFlow's arguments are `cuda_only` and `min_cuda_compute_capability`."""
    given = args[1] if len(args) > 1 else kwargs.get("min_cuda_compute_capability")
    least = tuple(given or ())
    capabilities = (plait.device_info(name).compute_capability for name in _visible_gpus())
    return any(divmod(capability, 10) >= least for capability in capabilities)


def executing_eagerly() -> bool:
    return not _core.is_tracing()


def enable_eager_execution() -> None:
    """It is always enabled."""
