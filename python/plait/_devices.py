"""What reports say about a GPU."""

from plait import _core, _units

SIMULATED = (
    "The CUDA driver is plait's simulator, and no GPU ran this. Its times, and the memory that "
    "the driver reports, say nothing about a GPU."
)


def name_of(device: str) -> str:
    info = _core.device_info(device)
    return f"{device}, {info.name}{', simulated' if info.is_simulated else ''}"


def _version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def describe(device: str) -> str:
    info, memory = _core.device_info(device), _units.size(_core.device_stats(device).total_bytes)
    major, minor = divmod(info.compute_capability, 10)
    return (
        f"{name_of(device)}, compute capability {major}.{minor}, {memory}, "
        f"driver for CUDA {_version(info.driver_version)}, NVRTC {_version(info.nvrtc_version)}"
    )
