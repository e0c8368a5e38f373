"""`plait info`."""

import argparse

from plait import _core, _devices
from plait._cli.errors import one_line, require_device


def run(_: argparse.Namespace) -> None:
    print(f"plait {_core.version()}")
    print(f"SIMD target: {_core.simd_target()}")
    print(f"threads: {_core.thread_count()}")
    # With no GPU, asking for the first gives the reason.
    for gpu in _core.devices()[1:] or ["cuda:0"]:
        try:
            print(f"GPU: {_devices.describe(gpu)}")
        except _core.DeviceError as error:
            print(f"GPU: {gpu} cannot be used: {one_line(error)}")
    if any(_core.device_info(gpu).is_simulated for gpu in _core.gpus_in_use()):
        print(_devices.SIMULATED)
    print(f"default device: {require_device()}")
