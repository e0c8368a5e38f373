"""The functions that make feature columns. They have TensorFlow's arguments, and check them."""

import itertools
import math
import numbers
import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from plait import _core
from plait._checks import checked_integer
from plait._columns.kinds import (
    BucketizedColumn,
    CategoricalColumn,
    CrossedColumn,
    EmbeddingColumn,
    HashedColumn,
    IdentityColumn,
    IndicatorColumn,
    NumericColumn,
    VocabularyColumn,
)
from plait._columns.vocabulary_file import read_words
from plait._dtypes import name_of
from plait._typing import DTypeLike


def _key(key: object) -> str:
    if not isinstance(key, str):
        raise TypeError(f"A feature column's key must be a string, not {key!r}.")
    return str(key)


def _integer(column: str, name: str, value: Any, least: int, most: int = 2**63 - 1) -> int:
    return checked_integer(f"column {column!r}: {name}", value, least, most)


def _category_dtype(column: str, dtype: DTypeLike) -> str:
    name = name_of(_core.as_dtype(dtype))
    if name != "string" and "int" not in name:
        raise ValueError(f"column {column!r}: dtype must be string or an integer, not {name}.")
    return name


def _categorical(function: str, column: object) -> CategoricalColumn:
    if not isinstance(column, CategoricalColumn):
        raise TypeError(f"{function}: needs a categorical or bucketized column, not {column!r}.")
    return column


def _listed(what: str, values: Any) -> list[Any]:
    """A set is refused because its order, and so the ids, would change from run to run."""
    if isinstance(values, str | bytes | set | frozenset) or not isinstance(values, Iterable):
        raise TypeError(f"{what} must be a list, not {type(values).__name__}.")
    return list(values.tolist() if hasattr(values, "tolist") else values)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def numeric_column(
    key: str,
    shape: int | Iterable[int] = (1,),
    default_value: Any = None,
    dtype: DTypeLike = "float32",
    normalizer_fn: Callable[[_core.Tensor], Any] | None = None,
) -> NumericColumn:
    """Numbers, with `shape` in each row, after `normalizer_fn` if there is one.

    `default_value` and `dtype` only describe the data, as they do in TensorFlow outside parsing.
    """
    key = _key(key)
    sizes = shape if isinstance(shape, Iterable) else [shape]
    name = name_of(_core.as_dtype(dtype))
    if name == "string":
        raise ValueError(f"column {key!r}: a numeric column cannot have the dtype string.")
    if normalizer_fn is not None and not callable(normalizer_fn):
        raise TypeError(f"column {key!r}: normalizer_fn must be callable, not {normalizer_fn!r}.")
    return NumericColumn(
        key,
        tuple(_integer(key, "each size of shape", size, 1) for size in sizes),
        _frozen(np.asarray(default_value).tolist()),
        name,
        normalizer_fn,
    )


def bucketized_column(
    source_column: NumericColumn, boundaries: Iterable[float]
) -> BucketizedColumn:
    """The range that each number lies in. A range includes its lower boundary."""
    if not isinstance(source_column, NumericColumn):
        raise TypeError(f"bucketized_column: needs a numeric column, not {source_column!r}.")
    label = source_column._label
    if len(source_column.shape) > 1:
        raise ValueError(f"{label}: cannot bucketize rows of the shape {source_column.shape}.")
    limits = tuple(map(float, _listed(f"{label}: boundaries", boundaries)))
    rising = all(a < b for a, b in itertools.pairwise(limits))
    if not limits or not rising or math.isnan(limits[0]):
        raise ValueError(f"{label}: boundaries must be rising numbers, not {list(limits)}.")
    return BucketizedColumn(source_column, limits)


def categorical_column_with_identity(
    key: str, num_buckets: int, default_value: int | None = None
) -> IdentityColumn:
    """Integers that are ids already. One out of range gets `default_value`, or is an error."""
    key = _key(key)
    count = _integer(key, "num_buckets", num_buckets, 1)
    if default_value is not None:
        default_value = _integer(key, "default_value", default_value, 0, count - 1)
    return IdentityColumn(key, count, default_value)


def _word(key: str, word: object) -> str | int:
    if isinstance(word, bytes):
        return word.decode("utf-8", "surrogateescape")
    if isinstance(word, str):
        return str.__str__(word)
    if isinstance(word, numbers.Integral) and not isinstance(word, bool):
        return int(word)
    raise TypeError(f"column {key!r}: a vocabulary holds strings or integers, not {word!r}.")


def categorical_column_with_vocabulary_list(
    key: str,
    vocabulary_list: Iterable[str | bytes | int],
    dtype: DTypeLike | None = None,
    default_value: int = -1,
    num_oov_buckets: int = 0,
) -> VocabularyColumn:
    """Each word's position in the list.

    An unknown word is hashed into one of `num_oov_buckets` further ids, or if there are none gets
    `default_value`. The id -1 adds nothing to a row.
    """
    key = _key(key)
    listed = _listed(f"column {key!r}: vocabulary_list", vocabulary_list)
    words = tuple(_word(key, word) for word in listed)
    kinds = set(map(type, words))
    if not words:
        raise ValueError(f"column {key!r}: the vocabulary is empty.")
    if len(kinds) > 1:
        raise TypeError(f"column {key!r}: the vocabulary mixes strings and integers.")
    if dtype is not None and (_category_dtype(key, dtype) == "string") != (str in kinds):
        raise TypeError(
            f"column {key!r}: the vocabulary does not hold {name_of(_core.as_dtype(dtype))} values."
        )
    oov_buckets = _integer(key, "num_oov_buckets", num_oov_buckets, 0)
    default = _integer(key, "default_value", default_value, -1, len(words) - 1)
    if oov_buckets and default != -1:
        raise ValueError(f"column {key!r}: give num_oov_buckets or default_value, not both.")
    return VocabularyColumn(key, words, default, oov_buckets)


def categorical_column_with_vocabulary_file(
    key: str,
    vocabulary_file: str | os.PathLike[str],
    vocabulary_size: int | None = None,
    dtype: DTypeLike = "string",
    default_value: int | None = None,
    num_oov_buckets: int = 0,
) -> VocabularyColumn:
    """As `categorical_column_with_vocabulary_list`, with the first `vocabulary_size` lines.

    The file is read now, and a saved model holds its words.
    """
    key = _key(key)
    if vocabulary_size is not None:
        vocabulary_size = _integer(key, "vocabulary_size", vocabulary_size, 1)
    as_text = _category_dtype(key, dtype) == "string"
    words = read_words(key, os.fspath(vocabulary_file), vocabulary_size, as_text)
    default = -1 if default_value is None else default_value
    return categorical_column_with_vocabulary_list(key, words, dtype, default, num_oov_buckets)


def categorical_column_with_hash_bucket(
    key: str, hash_bucket_size: int, dtype: DTypeLike = "string"
) -> HashedColumn:
    """Each value's FarmHash fingerprint, modulo `hash_bucket_size`."""
    key = _key(key)
    count = _integer(key, "hash_bucket_size", hash_bucket_size, 1)
    return HashedColumn(key, count, _category_dtype(key, dtype))


def crossed_column(
    keys: Iterable[str | CategoricalColumn], hash_bucket_size: int, hash_key: int | None = None
) -> CrossedColumn:
    """A hash of each combination of a row's values. A key is a feature's name or a column."""
    parts = _listed("crossed_column: keys", keys)
    if len(parts) < 2:
        raise ValueError(f"crossed_column: needs at least two keys, not {parts}.")
    for part in parts:
        if isinstance(part, HashedColumn):
            raise ValueError(
                f"crossed_column: hashing {part.key!r} twice would only add collisions. "
                "Cross the feature by its name."
            )
        if not isinstance(part, str):
            _categorical("crossed_column", part)
    name = CrossedColumn(tuple(parts), 1, None).name
    if hash_key is not None:
        hash_key = _integer(name, "hash_key", hash_key, -(2**63))
    count = _integer(name, "hash_bucket_size", hash_bucket_size, 1)
    return CrossedColumn(tuple(parts), count, hash_key)


def indicator_column(categorical_column: CategoricalColumn) -> IndicatorColumn:
    """How often each row has each id."""
    return IndicatorColumn(_categorical("indicator_column", categorical_column))


def embedding_column(
    categorical_column: CategoricalColumn,
    dimension: int,
    combiner: str = "mean",
    initializer: Any = None,
    ckpt_to_load_from: None = None,
    tensor_name_in_ckpt: None = None,
    max_norm: float | None = None,
    trainable: bool = True,
    use_safe_embedding_lookup: bool = True,
) -> EmbeddingColumn:
    """A learnt vector for each id. Those of a row are combined by "mean", "sum" or "sqrtn".

    `initializer` is anything that Keras takes as one. Lookups are always safe: a row with no id
    gives zeros.
    """
    name = _categorical("embedding_column", categorical_column).name
    if ckpt_to_load_from is not None or tensor_name_in_ckpt is not None:
        raise NotImplementedError(
            f"column {name!r}: plait cannot read TensorFlow's checkpoints. "
            "Pass the table to the layer's set_weights."
        )
    if combiner not in ("mean", "sum", "sqrtn"):
        raise ValueError(
            f"column {name!r}: combiner is 'mean', 'sum' or 'sqrtn', not {combiner!r}."
        )
    if max_norm is not None and not max_norm > 0:
        raise ValueError(f"column {name!r}: max_norm must be positive, not {max_norm}.")
    return EmbeddingColumn(
        categorical_column,
        _integer(name, "dimension", dimension, 1),
        combiner,
        initializer,
        None if max_norm is None else float(max_norm),
        bool(trainable),
    )
