"""`tf.strings`."""

from typing import Any

import plait
from plait import Tensor, _core, strings
from plait.tf import _names
from plait.tf._arrays import to_hash_bucket_fast
from plait.tf._op import op
from plait.tf._ragged import RaggedRows, from_rows, on_each, to_rows


def _unit(unit: str) -> str:
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise ValueError(f"the unit must be 'BYTE' or 'UTF8_CHAR', not {unit!r}.")
    return "byte" if unit == "BYTE" else "character"


def _check_utf8(encoding: str, errors: str = "replace") -> None:
    if encoding.upper().replace("-", "") != "UTF8" or errors != "replace":
        raise NotImplementedError(f"plait has only UTF-8 with errors='replace', not {encoding!r}.")


def _is_unicode(encoding: str) -> bool:
    _check_utf8(encoding or "UTF-8")
    return bool(encoding)


@op
@on_each
def lower(input: Any, encoding: str = "") -> Tensor:
    return strings.lower(input, _is_unicode(encoding))


@op
@on_each
def upper(input: Any, encoding: str = "") -> Tensor:
    return strings.upper(input, _is_unicode(encoding))


@op
@on_each
def strip(input: Any) -> Tensor:
    return strings.strip(input)


@op
@on_each
def length(input: Any, unit: str = "BYTE") -> Tensor:
    return strings.length(input, _unit(unit))


@op
def substr(input: Any, pos: Any, len: Any, unit: str = "BYTE") -> Tensor:
    return strings.substr(input, pos, len, _unit(unit))


@op
def join(inputs: Any, separator: Any = "") -> Tensor:
    return strings.join(inputs, separator)


@op
def reduce_join(
    inputs: Any, axis: Any = None, keepdims: bool = False, separator: Any = ""
) -> Tensor:
    if isinstance(inputs, RaggedRows):
        values, lengths = to_rows(inputs)
        if axis not in (-1, lengths.ndim):
            raise NotImplementedError("reduce_join: rows of different lengths join along axis=-1.")
        # Each word of padding leaves one separator at the end.
        whole = strings.reduce_join(values, -1, separator)
        spare = (values.shape[-1] - plait.maximum(lengths, 1)) * strings.length(separator)
        joined = strings.substr(whole, 0, strings.length(whole) - plait.maximum(spare, 0))
        return joined[..., None] if keepdims else joined
    x = plait.asarray(inputs)
    axes = range(x.ndim)[::-1] if axis is None else plait.ravel(axis).tolist()
    for each in axes:
        x = plait.expand_dims(strings.reduce_join(x, each, separator), each)
    return x if keepdims else plait.squeeze(x, list(axes))


@op
@on_each
def regex_replace(input: Any, pattern: Any, rewrite: Any, replace_global: bool = True) -> Tensor:
    return strings.regex_replace(input, pattern, rewrite, replace_global)


@op
@on_each
def regex_full_match(input: Any, pattern: Any) -> Tensor:
    return strings.regex_full_match(input, pattern)


@op
@on_each
def to_number(input: Any, out_type: Any = "float32") -> Tensor:
    return strings.to_number(input, out_type)


@op
def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
) -> Tensor:
    x = plait.asarray(input)
    if x.dtype.kind == "O":
        return x
    if fill not in ("", " ", "0", "+", "-"):
        raise ValueError(f"as_string: cannot fill with {fill!r}.")
    format = ("<" if fill == "-" else fill) + (str(width) if width > 0 else "")
    if x.dtype.kind not in "biu":
        format += f".{precision if precision >= 0 else 6}{'g' if shortest else 'fe'[scientific]}"
    elif precision >= 0 or scientific or shortest:
        raise ValueError(f"as_string: precision, scientific and shortest are not for {x.dtype}.")
    return strings.from_number(x, format)


def split(input: Any, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Any:
    return from_rows(strings.split(input, "" if sep is None else sep, maxsplit))


def bytes_split(input: Any, name: str | None = None) -> Any:
    return from_rows(strings.characters(input, "byte"))


def unicode_split(
    input: Any, input_encoding: str, errors: str = "replace", name: str | None = None
) -> Any:
    _check_utf8(input_encoding, errors)
    return from_rows(strings.characters(input))


def unicode_decode(
    input: Any, input_encoding: str, errors: str = "replace", name: str | None = None
) -> Any:
    _check_utf8(input_encoding, errors)
    return from_rows(strings.code_points(input))


def unicode_encode(
    input: Any, output_encoding: str, errors: str = "replace", name: str | None = None
) -> Tensor:
    _check_utf8(output_encoding, errors)
    points, lengths = to_rows(input)
    return strings.substr(strings.from_code_points(points), 0, lengths, "character")


def ngrams(data: Any, ngram_width: Any, separator: Any = " ", name: str | None = None) -> Any:
    rows = strings.ngrams(to_rows(data), ngram_width, separator)
    return RaggedRows(rows) if isinstance(data, RaggedRows) else rows.values


@op
def to_hash_bucket_strong(input: Any, num_buckets: int, key: Any) -> Tensor:
    return _core.salted_hash_ids("to_hash_bucket_strong", input, num_buckets, *key)


__all__ = [
    "as_string",
    "bytes_split",
    "join",
    "length",
    "lower",
    "ngrams",
    "reduce_join",
    "regex_full_match",
    "regex_replace",
    "split",
    "strip",
    "substr",
    "to_hash_bucket_fast",
    "to_hash_bucket_strong",
    "to_number",
    "unicode_decode",
    "unicode_encode",
    "unicode_split",
    "upper",
]
__getattr__ = _names.fallback(globals())
