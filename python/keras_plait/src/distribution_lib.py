"""The devices that `keras.distribution` lists. Several GPUs train as one through MPI's ranks."""

import plait
from keras_plait.src.unsupported import missing_from

__getattr__ = missing_from("keras.distribution")


def list_devices(device_type: str | None = None) -> list[str]:
    """With no type, the GPUs if there are any, and otherwise the CPU."""
    kind = device_type and device_type.lower()
    if kind not in (None, "cpu", "gpu", "cuda", "tpu"):
        raise ValueError(
            f"list_devices: the types are 'cpu', 'gpu' and 'tpu', not {device_type!r}."
        )
    if kind in ("cpu", "tpu"):
        return ["cpu:0"] if kind == "cpu" else []
    # This raises if PLAIT_DEVICE asks for a GPU that is not there, which an empty list would hide.
    plait.default_device()
    gpus = [name.replace("cuda", "gpu") for name in plait.devices() if name != "cpu"]
    return gpus if gpus or kind else ["cpu:0"]


def get_device_count(device_type: str | None = None) -> int:
    return len(list_devices(device_type))
