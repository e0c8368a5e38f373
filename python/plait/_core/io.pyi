# Written by python/bindings/write_stubs.py.
"""Files, and the decoding of what they hold."""

from typing import Any, SupportsIndex

import plait._core
import plait._typing


def read_file(path: plait._typing.TensorLike) -> plait._core.Tensor: ...

def write_file(path: plait._typing.TensorLike, contents: plait._typing.TensorLike) -> None: ...

def parse_example(serialized: plait._typing.TensorLike, names: Any, features: Any) -> list[plait._core.Tensor]: ...

def steps_of_sequence(serialized: plait._typing.TensorLike, name: Any, may_be_missing: bool) -> plait._core.Tensor: ...

def decode_csv(lines: plait._typing.TensorLike, format: Any) -> list[plait._core.Tensor]: ...

def decode_raw(contents: plait._typing.TensorLike, dtype: plait._typing.DTypeLike, little_endian: bool = True, length: SupportsIndex | None = None) -> plait._core.Tensor:
    """The bytes of each string as numbers, along a new last axis."""

def serialize_tensor(x: plait._typing.TensorLike) -> plait._core.Tensor:
    """As a `TensorProto`, in a string."""

def parse_tensor(serialized: plait._typing.TensorLike, dtype: plait._typing.DTypeLike, rank: SupportsIndex | None = None) -> plait._core.Tensor:
    """The reverse of `serialize_tensor`. A traced function needs the `rank`."""

def decode_image(contents: plait._typing.TensorLike, channels: SupportsIndex = 0, dtype: plait._typing.DTypeLike = 'uint8', shrink: SupportsIndex = 1, fast_dct: bool = False, smooth_chroma: bool = True) -> plait._core.Tensor:
    """The bytes of a JPEG or PNG file as (height, width, channels)."""

def encode_jpeg(image: plait._typing.TensorLike, quality: SupportsIndex = 95, progressive: bool = False, subsample_chroma: bool = True) -> plait._core.Tensor: ...

def encode_png(image: plait._typing.TensorLike, compression: SupportsIndex = -1) -> plait._core.Tensor: ...

class RecordWriter:
    def __init__(self, arg0: bytes, arg1: str, /) -> None: ...

    def write(self, arg: bytes, /) -> None: ...

    def flush(self) -> None: ...

    def close(self) -> None: ...
