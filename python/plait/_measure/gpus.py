"""Finds the GPUs that some work ran on, from their counters."""

import dataclasses

from plait import _core, _units
from plait._measure.tables import Table

Counters = dict[str, _core.DeviceStats]


@dataclasses.dataclass(frozen=True)
class GpuUse:
    """The launches and the copies are the work's. The memory is the process's at its end, and
    `driver_bytes` is that of all processes."""

    device: str
    name: str
    is_simulated: bool
    launches: int
    bytes_to_device: int
    bytes_to_host: int
    live_bytes: int
    peak_bytes: int
    driver_bytes: int


def read_counters() -> Counters:
    """It waits for each GPU in use, and starts none."""
    return {device: _core.device_stats(device) for device in _core.gpus_in_use()}


def used_since(before: Counters) -> list[GpuUse]:
    """The one that launched most is first."""
    used = []
    for device, now in read_counters().items():
        added = [
            getattr(now, counter) - getattr(before.get(device), counter, 0)
            for counter in ("launches", "bytes_to_device", "bytes_to_host")
        ]
        if any(added):
            info = _core.device_info(device)
            launches, sent, fetched = added
            memory = now.live_bytes, now.peak_bytes, now.driver_bytes
            used.append(
                GpuUse(device, info.name, info.is_simulated, launches, sent, fetched, *memory)
            )
    return sorted(used, key=lambda use: -use.launches)


def gpu_table(used: list[GpuUse], host: _core.Stats) -> Table:
    header = ("device", "in use", "peak", "driver reports", "copied in", "copied out", "launches")
    rows = [
        (
            f"{use.device}, {use.name}",
            *map(_units.size, (use.live_bytes, use.peak_bytes, use.driver_bytes)),
            *map(_units.size, (use.bytes_to_device, use.bytes_to_host)),
            f"{use.launches:,}",
        )
        for use in used
    ]
    rows.append(("host", _units.size(host.live_bytes), _units.size(host.peak_bytes), *[""] * 4))
    return Table(header, rows, range(1, len(header)))
