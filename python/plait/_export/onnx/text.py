"""Vocabularies and tokens, as src/data/columns/ defines them."""

import string

import numpy as np

from plait._export.onnx.basics import (
    cast,
    concatenate,
    full,
    measure,
    require,
    size_of,
    take,
    where,
    zeros,
)
from plait._export.onnx.builder import INT64, STRING, Unsupported, Value
from plait._export.onnx.control_flow import repeat
from plait._export.onnx.graph import Array, Node, Type
from plait._export.onnx.indexing import scatter_elements
from plait._export.onnx.layout import reframe, strided
from plait._export.onnx.reductions import first_places, take_along_last
from plait._export.onnx.sizes import at_least_zero

# The id of a feature column's padding.
_ABSENT = np.iinfo(np.int64).min


def equal(a: Value, b: Value | str) -> Value:
    a.builder.need_opset(19, "a comparison of strings")
    return a.equals(b)


def check_text(array: Array) -> None:
    try:
        "".join(array.flat).encode()
    except UnicodeEncodeError:
        raise Unsupported("a string that is not UTF-8, as ONNX's must be.") from None


def _positions(words: Array | None, x: Value, otherwise: int) -> Value:
    """Where each element is in `words`."""
    if words is None or words.size == 0:
        return full(x.builder, x.shape, otherwise, INT64)
    if x.dtype == STRING:
        check_text(words)
    keys = {"keys_strings" if x.dtype == STRING else "keys_int64s": words.tolist()}
    values = {"values_int64s": [*range(words.size)], "default_int64": otherwise}
    return x.builder.emit("ai.onnx.ml.LabelEncoder", [x], INT64, x.shape, **keys, **values)


def look_up(node: Node, x: Value) -> Value:
    buckets, otherwise, is_padded = node.settings.split()
    if int(buckets) > 1:
        raise Unsupported("a hash for unknown words, which ONNX has no op for.")
    assert node.array is not None
    ids = _positions(node.array, x, node.array.size if int(buckets) else int(otherwise))
    if is_padded == "false":
        return ids
    return where(equal(x, "") if x.dtype == STRING else x.equals(-1), _ABSENT, ids)


def identity(node: Node, ids: Value) -> Value:
    buckets, otherwise = node.settings.split()
    is_known = (ids >= -1) & (ids < int(buckets))
    result = where(ids.equals(-1), _ABSENT, ids)
    if otherwise == "none":
        return require(result, is_known, f"an id is not below {buckets}")
    return where(is_known, result, int(otherwise))


def _split(texts: Value, delimiter: str) -> tuple[Value, Value]:
    """The pieces of each text, padded with empty strings, and how many it has."""
    (rows,) = texts.shape
    types = [Type(STRING, (rows, 0)), Type(INT64, (rows,))]
    pieces, counts = texts.builder.emit_all("StringSplit", [texts], types, delimiter=delimiter)
    pieces.shape = (rows, size_of(measure(pieces, 1)))
    return pieces, counts


def _replace(texts: Value, old: str, new: str) -> Value:
    """ONNX cannot replace, and its lower case is the locale's. But it can split and join."""
    pieces, counts = _split(texts, old)

    def join(index: Value, joined: Value) -> list[Value]:
        if new:
            is_between = (index > 0) & (index < counts)
            joined = joined.map("StringConcat", where(is_between, joined.like(new), ""))
        return [joined.map("StringConcat", take(pieces, index, 1))]

    return repeat(texts.builder, pieces.shape[1], [zeros(texts.builder, texts.type)], join)[0]


def _packed(x: Value, is_kept: Value) -> tuple[Value, Value]:
    """The kept elements of each row first, in their order, and which places those fill."""
    order = first_places(is_kept, x.shape[1], largest=True)
    return take_along_last(x, order), take_along_last(is_kept, order)


def _columns(x: Value, first: int, dropped: int) -> Value:
    return strided(x, (0, first), (1, 1), (x.shape[0], at_least_zero(x.shape[1] - dropped)))


def _tokens(node: Node, texts: Value) -> tuple[Value, Value]:
    """For each candidate for a token: 0 if it is unknown, or its word from 1; and if it is one."""
    _, lowers, strips, split, *widths = node.settings.split()
    if split != "whitespace":
        raise Unsupported(f"a tokenizer whose split is {split}; ONNX's can only be whitespace.")
    changes = dict.fromkeys("\t\n\v\f\r", " ")
    if strips == "true":
        changes |= dict.fromkeys(string.punctuation, "")
    if lowers == "true":
        changes |= {letter: letter.lower() for letter in string.ascii_uppercase}
    for old, new in changes.items():
        texts = _replace(texts, old, new)
    # With the space, there is a column even if every text is empty.
    pieces, _ = _split(texts.map("StringConcat", " "), " ")
    words, is_word = _packed(pieces, ~equal(pieces, ""))
    ids, is_token = [], []
    for width in map(int, widths):
        runs = _columns(words, 0, width - 1)
        for first in range(1, width):
            following = _columns(words, first, width - 1)
            runs = runs.map("StringConcat", " ").map("StringConcat", following)
        ids.append(_positions(node.array, runs, -1) + 1)
        is_token.append(_columns(is_word, width - 1, width - 1))
    return concatenate(ids, 1), concatenate(is_token, 1)


def token_ids(node: Node, texts: Value) -> Value:
    ids, is_token = _packed(*_tokens(node, texts))
    return reframe(where(is_token, ids + 1, 0), (0, 0), node.shape)


def token_counts(node: Node, texts: Value) -> Value:
    ids, is_token = _tokens(node, texts)
    none = full(texts.builder, node.shape, 0, INT64)
    return scatter_elements("sum", none, ids, cast(is_token, INT64), 1)
