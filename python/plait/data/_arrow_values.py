"""Brings Arrow's many ways to store a value to one, so that its source makes no difference."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_DIGITS_OF_UNIT = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def is_any(kind: Any, *names: str) -> bool:
    return any(getattr(pa.types, f"is_{name}")(kind) for name in names)


def is_bytes(kind: Any) -> bool:
    return is_any(kind, "binary", "large_binary", "binary_view", "fixed_size_binary")


def decoded(values: Any) -> Any:
    """`values` with no dictionary and no views, which few kernels take, and with nulls for NaN."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return decoded(values.dictionary).take(values.indices)
    if pa.types.is_string_view(kind):
        return values.cast(pa.large_string())
    if is_bytes(kind):
        return values.cast(pa.large_binary())
    if pa.types.is_floating(kind):
        wide = values.cast(pa.float32()) if pa.types.is_float16(kind) else values
        is_nan = pc.is_nan(wide)
        return pc.if_else(is_nan, None, wide) if is_nan.true_count else wide
    return values


def as_text(values: Any) -> Any:
    """Of decoded values. A time has one text, whatever its unit and its zone."""
    kind = values.type
    if is_bytes(kind):
        return values
    if pa.types.is_timestamp(kind) and kind.tz is not None:
        in_utc = as_text(values.cast(pa.timestamp(kind.unit)))
        return pc.replace_substring_regex(in_utc, "^(.+)$", r"\1Z")
    if pa.types.is_duration(kind):
        return _without_final_zeros(_seconds(values))
    text = values.cast(pa.large_string())
    return _without_final_zeros(text) if is_any(kind, "timestamp", "time") else text


def _without_final_zeros(text: Any) -> Any:
    return pc.replace_substring_regex(text, r"(\.\d*[1-9])0+$|\.0*$", r"\1")


def _seconds(durations: Any) -> Any:
    digits = _DIGITS_OF_UNIT[durations.type.unit]
    counts = durations.cast(pa.int64()).fill_null(0).to_numpy()
    whole, fraction = np.divmod(np.abs(counts).astype(np.uint64), np.uint64(10**digits))
    parts = (
        pa.array(np.where(counts < 0, "-", "")),
        pa.array(whole).cast(pa.string()),
        ".",
        pc.utf8_lpad(pa.array(fraction).cast(pa.string()), digits, "0"),
    )
    text = pc.binary_join_element_wise(*parts, "").cast(pa.large_string())
    return pc.if_else(durations.is_valid(), text, None)
