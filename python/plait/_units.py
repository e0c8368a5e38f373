"""Figures as people read them."""

from collections.abc import Sequence


def _scaled(value: float, step: int, units: Sequence[str]) -> str:
    unit = 0
    while abs(value) >= 999.5 and unit + 1 < len(units):
        value, unit = value / step, unit + 1
    digits = 0 if abs(value) >= 99.95 or unit == 0 else 1 if abs(value) >= 9.995 else 2
    return f"{value:,.{digits}f} {units[unit]}"


def seconds(value: float) -> str:
    return _scaled(value * 1e9, 1000, ("ns", "µs", "ms", "s")) if value else "0 s"


def size(value: float) -> str:
    return _scaled(value, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def flops(value: float) -> str:
    return _scaled(value, 1000, ("FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
