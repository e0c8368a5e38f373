"""Puts each framework on the device of the race, and finds out whether it really ran there."""

import os
import sys
from typing import NamedTuple, TextIO

# Left alone, the peers take a GPU if they find one, and the CPU if they do not.
ENV = {
    "cpu": {
        "PLAIT_DEVICE": "cpu",
        "CUDA_VISIBLE_DEVICES": "",
        "JAX_PLATFORMS": "cpu",
        "KERAS_TORCH_DEVICE": "cpu",
    },
    "cuda": {"PLAIT_DEVICE": "cuda", "JAX_PLATFORMS": "cuda", "KERAS_TORCH_DEVICE": "cuda"},
}
SIMULATED = "The CUDA driver is plait's simulator, so plait's times say nothing about a GPU."


class Gpu(NamedTuple):
    name: str
    # The most that the framework's tensors have taken there.
    peak_bytes: int
    is_simulated: bool = False


def _of_plait() -> Gpu | None:
    import plait

    if plait.default_device() == "cpu":
        return None
    info = plait.device_info()
    return Gpu(info.name, plait.device_stats().peak_bytes, info.is_simulated)


def _of_jax() -> Gpu | None:
    import jax

    try:
        device = jax.devices()[0]
    except (AssertionError, RuntimeError):
        # JAX_PLATFORMS names a platform that it lacks.
        return None
    if device.platform != "gpu":
        return None
    return Gpu(device.device_kind, device.memory_stats()["peak_bytes_in_use"])


def _of_torch() -> Gpu | None:
    import torch

    if not torch.cuda.is_available():
        return None
    return Gpu(torch.cuda.get_device_name(), torch.cuda.max_memory_allocated())


def _of_tensorflow() -> Gpu | None:
    import tensorflow as tf

    if not (gpus := tf.config.list_physical_devices("GPU")):
        return None
    name = tf.config.experimental.get_device_details(gpus[0]).get("device_name", "a GPU")
    return Gpu(name, tf.config.experimental.get_memory_info("GPU:0")["peak"])


def gpu_of(framework: str) -> Gpu | None:
    """The GPU that the framework can work on."""
    ask = {"plait": _of_plait, "jax": _of_jax, "torch": _of_torch, "tensorflow": _of_tensorflow}
    return ask[framework]()


def require_gpu(framework: str) -> None:
    if framework == "plait" and os.environ.get("PLAIT_DEVICE", "") == "":
        os.environ["PLAIT_DEVICE"] = "cuda"
    if gpu_of(framework) is None:
        raise SystemExit(f"{framework} has no GPU here, and --device cuda does not run on the CPU.")
    if framework == "torch":
        import torch

        # The others use TF32 without being asked.
        torch.set_float32_matmul_precision("high")


def announce(file: TextIO = sys.stdout) -> None:
    """For a benchmark that PLAIT_DEVICE has put on a GPU."""
    if gpu := _of_plait():
        warning = f" {SIMULATED}" if gpu.is_simulated else ""
        print(f"plait runs on {gpu.name}.{warning}", file=file, flush=True)
