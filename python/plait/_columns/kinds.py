"""The kinds of feature column. Each holds checked settings, and calls C++ to apply them."""

import math
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from plait import _core
from plait._core import Tensor
from plait._trace.convert import convert_if_tracing

Features = Mapping[str, Any]


class Column:
    """Immutable. Columns of one kind with the same settings are equal."""

    name: str
    # The arguments of `__init__`, each kept as an attribute.
    _fields: ClassVar[tuple[str, ...]]

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            raise AttributeError(f"A feature column cannot be changed. Make one with a new {name}.")
        super().__setattr__(name, value)

    def _settings(self) -> dict[str, Any]:
        return {field: getattr(self, field) for field in self._fields}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._settings() == other._settings()

    def __hash__(self) -> int:
        return hash((type(self), self.name))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), tuple(self._settings().values())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    @property
    def _label(self) -> str:
        return f"column {self.name!r}"

    def _keys(self) -> list[str]:
        """The features that it reads."""
        return [self.name]


class DenseColumn(Column):
    """Gives each row `_width` numbers."""

    _width: int

    def _dense(self, features: Features, dtype: str) -> Tensor:
        raise NotImplementedError


class CategoricalColumn(Column):
    """Gives each row some ids below `num_buckets`."""

    num_buckets: int

    def _ids(self, features: Features) -> Tensor:
        raise NotImplementedError


def _batch(features: Features, key: str) -> Tensor:
    with_rows = _core.as_data(features[key])
    if with_rows.ndim == 0:
        raise ValueError(f"The feature {key!r} is a scalar. Features come in batches of rows.")
    return with_rows


def _categories(features: Features, key: str) -> Tensor:
    values = _batch(features, key)
    if values.ndim > 2:
        raise ValueError(
            f"The feature {key!r} has the shape {values.shape}. "
            "Categories must have the shape (batch,) or (batch, values)."
        )
    return values if values.ndim == 2 else _core.expand_dims(values, 1)


class NumericColumn(DenseColumn):
    _fields = ("key", "shape", "default_value", "dtype", "normalizer_fn")

    def __init__(
        self,
        key: str,
        shape: tuple[int, ...],
        default_value: Any,
        dtype: str,
        normalizer_fn: Callable[[Tensor], Any] | None,
    ) -> None:
        self.key = self.name = key
        self.shape, self.default_value, self.dtype = shape, default_value, dtype
        self.normalizer_fn = normalizer_fn
        self._width = math.prod(shape)

    def _dense(self, features: Features, dtype: str) -> Tensor:
        values = _batch(features, self.key)
        if values.dtype == object and self.normalizer_fn is None:
            raise TypeError(f"{self._label}: is numeric, but the feature holds strings.")
        if values.ndim == 1:
            values = _core.expand_dims(values, 1)
        if self.normalizer_fn is not None:
            values = _core.as_data(convert_if_tracing(self.normalizer_fn)(values))
        if math.prod(values.shape[1:]) != self._width:
            raise ValueError(
                f"{self._label}: each row should have the shape {self.shape}, "
                f"not {values.shape[1:]}."
            )
        return _core.astype(_core.reshape(values, (values.shape[0], self._width)), dtype)


class BucketizedColumn(DenseColumn, CategoricalColumn):
    _fields = ("source_column", "boundaries")

    def __init__(self, source_column: NumericColumn, boundaries: tuple[float, ...]) -> None:
        self.source_column, self.boundaries = source_column, boundaries
        self.name = f"{source_column.name}_bucketized"
        self.num_buckets = self._width = (len(boundaries) + 1) * source_column._width

    def _keys(self) -> list[str]:
        return self.source_column._keys()

    def _ids(self, features: Features) -> Tensor:
        values = self.source_column._dense(features, "float32")
        return _core.bucket_ids(self._label, values, np.array(self.boundaries, "float32"))

    def _dense(self, features: Features, dtype: str) -> Tensor:
        return _core.count_ids(self._ids(features), self.num_buckets, dtype)


class IdentityColumn(CategoricalColumn):
    _fields = ("key", "num_buckets", "default_value")

    def __init__(self, key: str, num_buckets: int, default_value: int | None) -> None:
        self.key = self.name = key
        self.num_buckets, self.default_value = num_buckets, default_value

    def _ids(self, features: Features) -> Tensor:
        values = _categories(features, self.key)
        return _core.identity_ids(self._label, values, self.num_buckets, self.default_value)


class VocabularyColumn(CategoricalColumn):
    _fields = ("key", "vocabulary_list", "default_value", "num_oov_buckets")

    def __init__(
        self, key: str, vocabulary_list: tuple[Any, ...], default_value: int, num_oov_buckets: int
    ) -> None:
        self.key = self.name = key
        self.vocabulary_list = vocabulary_list
        self.default_value, self.num_oov_buckets = default_value, num_oov_buckets
        self.num_buckets = len(vocabulary_list) + num_oov_buckets
        self._vocabulary = _core.Vocabulary(self._label, vocabulary_list)

    def _ids(self, features: Features) -> Tensor:
        values = _categories(features, self.key)
        return self._vocabulary.ids(values, self.num_oov_buckets, self.default_value)


class HashedColumn(CategoricalColumn):
    _fields = ("key", "hash_bucket_size", "dtype")

    def __init__(self, key: str, hash_bucket_size: int, dtype: str) -> None:
        self.key = self.name = key
        self.hash_bucket_size = self.num_buckets = hash_bucket_size
        self.dtype = dtype

    def _ids(self, features: Features) -> Tensor:
        values = _categories(features, self.key)
        if (values.dtype == object) != (self.dtype == "string"):
            held = "string" if values.dtype == object else values.dtype
            raise TypeError(
                f"{self._label}: its dtype is {self.dtype}, but the feature's is {held}."
            )
        return _core.hash_ids(self._label, values, self.num_buckets)


class CrossedColumn(CategoricalColumn):
    _fields = ("keys", "hash_bucket_size", "hash_key")

    def __init__(
        self, keys: tuple[str | CategoricalColumn, ...], hash_bucket_size: int, hash_key: int | None
    ) -> None:
        self.keys, self.hash_key = keys, hash_key
        self.hash_bucket_size = self.num_buckets = hash_bucket_size
        self.name = "_X_".join(sorted(k if isinstance(k, str) else k.name for k in self._leaves()))

    def _leaves(self) -> list[str | CategoricalColumn]:
        groups = (key._leaves() if isinstance(key, CrossedColumn) else [key] for key in self.keys)
        return [leaf for group in groups for leaf in group]

    def _keys(self) -> list[str]:
        groups = ([leaf] if isinstance(leaf, str) else leaf._keys() for leaf in self._leaves())
        return [key for group in groups for key in group]

    def _ids(self, features: Features) -> Tensor:
        leaves = self._leaves()
        ids = [leaf._ids(features) for leaf in leaves if not isinstance(leaf, str)]
        values = [_categories(features, leaf) for leaf in leaves if isinstance(leaf, str)]
        # TensorFlow takes a key of 0 to mean its default.
        return _core.crossed_ids(self._label, ids, values, self.num_buckets, self.hash_key or None)


class IndicatorColumn(DenseColumn):
    _fields = ("categorical_column",)

    def __init__(self, categorical_column: CategoricalColumn) -> None:
        self.categorical_column = categorical_column
        self.name = f"{categorical_column.name}_indicator"
        self._width = categorical_column.num_buckets

    def _keys(self) -> list[str]:
        return self.categorical_column._keys()

    def _dense(self, features: Features, dtype: str) -> Tensor:
        return _core.count_ids(self.categorical_column._ids(features), self._width, dtype)


class EmbeddingColumn(Column):
    """Its table belongs to the layer that uses it."""

    _fields = (
        *("categorical_column", "dimension", "combiner", "initializer", "max_norm", "trainable"),
    )

    def __init__(
        self,
        categorical_column: CategoricalColumn,
        dimension: int,
        combiner: str,
        initializer: Any,
        max_norm: float | None,
        trainable: bool,
    ) -> None:
        self.categorical_column = categorical_column
        self.name = f"{categorical_column.name}_embedding"
        self.dimension = self._width = dimension
        self.combiner, self.initializer = combiner, initializer
        self.max_norm, self.trainable = max_norm, trainable

    def _keys(self) -> list[str]:
        return self.categorical_column._keys()

    def _embedded(self, features: Features, table: Any) -> Tensor:
        ids = self.categorical_column._ids(features)
        return _core.embed_ids(table, ids, self.combiner, self.max_norm)
