"""Files, TFRecords, and the decoding of what they hold. All but the writer can be traced."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from typing_extensions import Self

from plait import _core
from plait._core import Tensor
from plait._core.io import (
    decode_image,
    decode_raw,
    encode_jpeg,
    encode_png,
    serialize_tensor,
)
from plait._trace.callbacks import with_seen_rank
from plait._typing import DTypeLike


def _as_paths(paths: Any) -> Any:
    if isinstance(paths, list | tuple):
        return list(map(_as_paths, paths)) or _core.asarray([], "string")
    return os.fsencode(paths) if isinstance(paths, os.PathLike) else paths


def read_file(path: Any) -> Tensor:
    """A file's bytes, as a string scalar. A traced function reads it on each call."""
    return _core.io.read_file(_as_paths(path))


def write_file(path: Any, contents: Any) -> None:
    """Writes a string scalar, and makes the folders that are missing."""
    _core.io.write_file(_as_paths(path), contents)


def parse_tensor(serialized: Any, dtype: DTypeLike, rank: int | None = None) -> Tensor:
    """The reverse of `serialize_tensor`. Without a `rank`, a traced function first runs eagerly,
    and a `map` looks at its first element. All must then have that rank."""
    x = _core.as_data(serialized)
    if rank is not None or (x._is_concrete and _core.is_tracing()):
        return _core.io.parse_tensor(x, dtype, rank)
    return with_seen_rank("parse_tensor", lambda seen: _core.io.parse_tensor(x, dtype, seen))


class RecordWriter:
    """Writes a TFRecord file. `compression` is None, "gzip" or "zlib"."""

    def __init__(self, path: str | os.PathLike[str], compression: str | None = None) -> None:
        self._core = _core.io.RecordWriter(os.fsencode(path), compression or "none")

    def write(self, record: Any) -> None:
        """`record` is bytes, a str or a string scalar."""
        if not isinstance(record, bytes | bytearray | memoryview):
            text = _core.as_data(record)
            if text.dtype.kind != "O" or text.ndim:
                raise TypeError(f"write: a record must be one string, not {record!r}.")
            record = text.numpy().item().encode("utf-8", "surrogateescape")
        self._core.write(bytes(record))

    def flush(self) -> None:
        self._core.flush()

    def close(self) -> None:
        self._core.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True)
class Feature:
    """One named list of an `Example`, of float32, int64 or string. Without a `default`, an example
    that lacks it is an error. A `sequence` has any number of rows, and its default pads them."""

    shape: Sequence[int]
    dtype: DTypeLike
    default: Any = None
    sequence: bool = False


def parse_example(serialized: Any, features: Mapping[str, Feature]) -> dict[str, Tensor]:
    """A tensor for each feature, with the axes of `serialized` first."""
    for name, feature in features.items():
        if not isinstance(feature, Feature):
            raise TypeError(f"parse_example: {name!r} must be a Feature, not {feature!r}.")
    parsed = _core.io.parse_example(serialized, list(features), list(features.values()))
    return dict(zip(features, parsed, strict=True))


@dataclass(frozen=True)
class CsvField:
    """Without a `default`, an empty field is an error."""

    dtype: DTypeLike
    default: Any = None


@dataclass(frozen=True)
class CsvFormat:
    """`positions` are those of the `fields` in a line, if it has others. `missing` is text that
    counts as an empty field."""

    fields: Sequence[CsvField]
    positions: Sequence[int] = ()
    delimiter: str = ","
    quotes: bool = True
    missing: str = ""


def decode_csv(lines: Any, format: CsvFormat) -> list[Tensor]:
    """A tensor like `lines` for each field."""
    return _core.io.decode_csv(lines, format)


__all__ = [
    "CsvField",
    "CsvFormat",
    "Feature",
    "RecordWriter",
    "decode_csv",
    "decode_image",
    "decode_raw",
    "encode_jpeg",
    "encode_png",
    "parse_example",
    "parse_tensor",
    "read_file",
    "serialize_tensor",
    "write_file",
]
