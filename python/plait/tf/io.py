"""`tf.io`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import plait
from plait import Tensor, _core, io
from plait._pixels import convert_dtype
from plait.data._paths import matching
from plait.tf import _names
from plait.tf._dtypes import DType, as_dtype
from plait.tf._gfile import gfile
from plait.tf._op import op


class FixedLenFeature(NamedTuple):
    shape: Any
    dtype: Any
    default_value: Any = None


class FixedLenSequenceFeature(NamedTuple):
    shape: Any
    dtype: Any
    allow_missing: bool = False
    default_value: Any = None


class VarLenFeature(NamedTuple):
    dtype: Any


class _Lists:
    """What a `VarLenFeature` gives in place of a sparse tensor."""

    def __init__(self, serialized: Any, name: str, padded: Tensor) -> None:
        self._serialized, self._name, self._padded = serialized, name, padded

    @property
    def values(self) -> Tensor:
        if self._padded.ndim != 1:
            raise NotImplementedError("of a batch, plait has only tf.sparse.to_dense.")
        return self._padded

    def __plait_tensor__(self) -> Tensor:
        raise TypeError("plait has no sparse tensors. Call tf.sparse.to_dense on this feature.")


def _to_dense(
    sp_input: Any, default_value: Any = None, validate_indices: bool = True, name: Any = None
) -> Tensor:
    if not isinstance(sp_input, _Lists):
        raise TypeError(f"sparse.to_dense: needs what a VarLenFeature gave, not {sp_input!r}.")
    if default_value is None or sp_input._padded.ndim == 1:
        return sp_input._padded
    feature = io.Feature([], sp_input._padded.dtype, default_value, sequence=True)
    return io.parse_example(sp_input._serialized, {sp_input._name: feature})[sp_input._name]


class TFRecordOptions(NamedTuple):
    """All but the first tune zlib, and plait has no use for them."""

    compression_type: str | None = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None


def _compression(kind: Any) -> str | None:
    kind = kind.compression_type if isinstance(kind, TFRecordOptions) else kind
    kind = kind.item() if isinstance(kind, Tensor) else kind
    if kind not in (None, "", "GZIP", "ZLIB"):
        raise ValueError(f"compression_type must be 'GZIP', 'ZLIB' or '', not {kind!r}.")
    return kind.lower() if kind else None


class TFRecordWriter(io.RecordWriter):
    def __init__(self, path: Any, options: Any = None) -> None:
        super().__init__(path, _compression(options))


def _feature(name: str, given: Any) -> io.Feature:
    if isinstance(given, FixedLenFeature):
        return io.Feature(given.shape, given.dtype, given.default_value)
    if isinstance(given, VarLenFeature):
        return io.Feature([], given.dtype, sequence=True)
    if not isinstance(given, FixedLenSequenceFeature):
        raise TypeError(f"parse_example: {name!r} must be a FixedLenFeature, not {given!r}.")
    if not given.allow_missing:
        raise ValueError(f"parse_example: the sequence {name!r} needs allow_missing=True.")
    return io.Feature(given.shape, given.dtype, given.default_value, sequence=True)


def parse_example(
    serialized: Any, features: Mapping[str, Any], example_names: Any = None, name: Any = None
) -> dict[str, Any]:
    parsed = io.parse_example(serialized, {k: _feature(k, features[k]) for k in sorted(features)})
    return {
        key: _Lists(serialized, key, x) if isinstance(features[key], VarLenFeature) else x
        for key, x in parsed.items()
    }


def parse_single_example(
    serialized: Any, features: Mapping[str, Any], example_names: Any = None, name: Any = None
) -> dict[str, Any]:
    if (x := plait.asarray(serialized)).ndim:
        raise ValueError(
            f"parse_single_example: needs one string, not {x.shape}. Use parse_example."
        )
    return parse_example(x, features)


def parse_single_sequence_example(
    serialized: Any,
    context_features: Mapping[str, Any] | None = None,
    sequence_features: Mapping[str, Any] | None = None,
    example_name: Any = None,
    name: Any = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    if not context_features and not sequence_features:
        raise ValueError("parse_single_sequence_example: needs at least one feature.")
    context = parse_single_example(serialized, context_features) if context_features else {}
    lists: dict[str, Any] = {}
    for key, given in sorted((sequence_features or {}).items()):
        step: VarLenFeature | FixedLenFeature
        if isinstance(given, VarLenFeature):
            may_be_missing, step = True, given
        elif isinstance(given, FixedLenSequenceFeature) and given.default_value is None:
            may_be_missing, step = given.allow_missing, FixedLenFeature(given.shape, given.dtype)
        else:
            raise ValueError(
                f"parse_single_sequence_example: {key!r} must be a VarLenFeature, or a "
                f"FixedLenSequenceFeature with no default, not {given!r}."
            )
        steps = _core.io.steps_of_sequence(serialized, key, may_be_missing)
        lists |= parse_example(steps, {key: step})
    return context, lists


def _csv_field(default: Any) -> io.CsvField:
    """A dtype or an empty tensor is a field that must be there."""
    if isinstance(default, DType):
        return io.CsvField(default.dtype)
    x = plait.asarray(default)
    return io.CsvField(x.dtype, x if x.size else None)


def _csv_format(
    defaults: Sequence[Any], delimiter: str, quotes: bool, missing: str, positions: Any
) -> io.CsvFormat:
    chosen = () if positions is None else tuple(positions)
    return io.CsvFormat(list(map(_csv_field, defaults)), chosen, delimiter, quotes, missing)


def decode_csv(
    records: Any,
    record_defaults: Sequence[Any],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Any = None,
    name: Any = None,
) -> list[Tensor]:
    format = _csv_format(record_defaults, field_delim, use_quote_delim, na_value, select_cols)
    return io.decode_csv(records, format)


@op
def read_file(filename: Any) -> Tensor:
    return io.read_file(filename)


def write_file(filename: Any, contents: Any, name: Any = None) -> None:
    io.write_file(filename, contents)


def matching_files(pattern: Any, name: Any = None) -> Tensor:
    return plait.asarray(sorted(matching(pattern)), "string")


@op
def decode_raw(
    input_bytes: Any, out_type: Any, little_endian: bool = True, fixed_length: int | None = None
) -> Tensor:
    return io.decode_raw(input_bytes, out_type, little_endian, fixed_length)


@op
def serialize_tensor(tensor: Any) -> Tensor:
    return io.serialize_tensor(plait.asarray(tensor))


@op
def parse_tensor(serialized: Any, out_type: Any, rank: int | None = None) -> Tensor:
    return io.parse_tensor(serialized, out_type, rank)


@op
def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
) -> Tensor:
    if try_recover_truncated:
        raise NotImplementedError("decode_jpeg: plait refuses a truncated file. Use ignore_errors.")
    if dct_method not in ("", "INTEGER_FAST", "INTEGER_ACCURATE"):
        raise ValueError(f"decode_jpeg: {dct_method!r} is not a dct_method.")
    is_fast = dct_method != "INTEGER_ACCURATE"
    return io.decode_image(contents, channels, "uint8", ratio, is_fast, fancy_upscaling)


@op
def decode_and_crop_jpeg(contents: Any, crop_window: Any, *args: Any, **kwargs: Any) -> Tensor:
    from plait.tf.image import crop_to_bounding_box

    window = (crop_window[i] for i in range(4))
    cropped: Tensor = crop_to_bounding_box(decode_jpeg(contents, *args, **kwargs), *window)
    return cropped


@op
def decode_png(contents: Any, channels: int = 0, dtype: Any = "uint8") -> Tensor:
    return io.decode_image(contents, channels, dtype, fast_dct=True)


@op
def decode_image(
    contents: Any, channels: int | None = None, dtype: Any = "uint8", expand_animations: bool = True
) -> Tensor:
    stored = "uint8" if as_dtype(dtype) == "uint8" else "uint16"
    return convert_dtype(io.decode_image(contents, channels or 0, stored, fast_dct=True), dtype)


@op
def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
) -> Tensor:
    if format and {"grayscale": 1, "rgb": 3}.get(format) != plait.asarray(image).shape[-1]:
        raise ValueError(f"encode_jpeg: the format {format!r} does not suit the image's channels.")
    return io.encode_jpeg(image, quality, progressive, chroma_downsampling)


@op
def encode_png(image: Any, compression: int = -1) -> Tensor:
    return io.encode_png(image, compression)


@op
def is_jpeg(contents: Any) -> Tensor:
    return plait.strings.substr(contents, 0, 3) == plait.asarray(b"\xff\xd8\xff")


__all__ = [
    "FixedLenFeature",
    "FixedLenSequenceFeature",
    "TFRecordOptions",
    "TFRecordWriter",
    "VarLenFeature",
    "decode_and_crop_jpeg",
    "decode_csv",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "decode_raw",
    "encode_jpeg",
    "encode_png",
    "gfile",
    "is_jpeg",
    "matching_files",
    "parse_example",
    "parse_single_example",
    "parse_single_sequence_example",
    "parse_tensor",
    "read_file",
    "serialize_tensor",
    "write_file",
]
__getattr__ = _names.fallback(globals())
