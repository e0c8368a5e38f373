"""The Keras layer that applies feature columns, and the form in which it saves them."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import keras
from keras.src.backend.common.symbolic_scope import in_symbolic_scope

import plait
from plait._internal import column_factories as factories
from plait._internal import columns

_Dense = columns.DenseColumn | columns.EmbeddingColumn
# A loaded column passes the same checks as a new one.
_FACTORIES: dict[str, Callable[..., columns.Column]] = {
    columns.NumericColumn.__name__: factories.numeric_column,
    columns.BucketizedColumn.__name__: factories.bucketized_column,
    columns.IdentityColumn.__name__: factories.categorical_column_with_identity,
    columns.VocabularyColumn.__name__: factories.categorical_column_with_vocabulary_list,
    columns.HashedColumn.__name__: factories.categorical_column_with_hash_bucket,
    columns.CrossedColumn.__name__: factories.crossed_column,
    columns.IndicatorColumn.__name__: factories.indicator_column,
    columns.EmbeddingColumn.__name__: factories.embedding_column,
}


def _to_config(value: Any) -> Any:
    if isinstance(value, columns.Column):
        settings = {name: _to_config(setting) for name, setting in value._settings().items()}
        return {"column": type(value).__name__, "settings": settings}
    if isinstance(value, tuple):
        return list(map(_to_config, value))
    return keras.saving.serialize_keras_object(value) if callable(value) else value


def _from_config(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_from_config, value))
    if not isinstance(value, dict):
        return value
    if "column" not in value:
        return keras.saving.deserialize_keras_object(value)
    if value["column"] not in _FACTORIES:
        raise ValueError(f"DenseFeatures: there is no kind of column called {value['column']!r}.")
    if not isinstance(value.get("settings"), dict):
        raise ValueError(f"DenseFeatures: the saved {value['column']} has no settings.")
    settings = {name: _from_config(setting) for name, setting in value["settings"].items()}
    return _FACTORIES[value["column"]](**settings)


def _checked(given: Any) -> tuple[_Dense, ...]:
    """In the order of their names, which is TensorFlow's."""
    if isinstance(given, Mapping):
        raise TypeError("DenseFeatures: feature_columns must be a list, not a dict.")
    by_name: dict[str, _Dense] = {}
    for column in given if isinstance(given, Iterable) else [given]:
        if not isinstance(column, _Dense):
            cure = "Wrap it in embedding_column or indicator_column."
            raise TypeError(
                f"DenseFeatures: {column!r} is not a dense column. "
                + (
                    cure
                    if isinstance(column, columns.CategoricalColumn)
                    else "See plait.feature_column."
                )
            )
        if column.name in by_name:
            raise ValueError(f"DenseFeatures: two columns are called {column.name!r}.")
        by_name[column.name] = column
    if not by_name:
        raise ValueError("DenseFeatures: needs at least one column.")
    return tuple(by_name[name] for name in sorted(by_name))


@keras.saving.register_keras_serializable("plait")
class DenseFeatures(keras.layers.Layer):  # type: ignore[misc]
    """From a dict of features, the outputs of `feature_columns` side by side: (batch, width).

    The columns, and the embedding tables among the weights, are in the order of their names.
    """

    def __init__(
        self, feature_columns: Any, trainable: bool = True, name: str | None = None, **kwargs: Any
    ) -> None:
        # A number rounded to 16 bits on its way in could land in another bucket.
        super().__init__(trainable=trainable, name=name, **{**kwargs, "autocast": False})
        self._convert_input_args = False
        self._allow_non_tensor_positional_args = True
        self._columns = _checked(feature_columns)
        self._width = sum(column._width for column in self._columns)
        self._tables: dict[str, Any] = {}

    def __call__(self, features: Any, *args: Any, **kwargs: Any) -> Any:
        """Keras sees only the features that are used, as tensors of their own dtypes."""
        return super().__call__(self._used(features), *args, **kwargs)

    def _used(self, features: Any) -> dict[str, Any]:
        if not hasattr(features, "keys"):
            raise TypeError(
                f"DenseFeatures: needs a dict of features, not {type(features).__name__}."
            )
        used = {}
        for column in self._columns:
            for key in column._keys():
                if key not in features:
                    raise ValueError(
                        f"DenseFeatures: {column._label} needs the feature {key!r}, "
                        f"but there are only {list(features)}."
                    )
                value = features[key]
                is_ready = isinstance(value, keras.KerasTensor | plait.Tensor)
                used[key] = value if is_ready else plait.asarray(value)
        return used

    def build(self, input_shape: Any = None) -> None:
        for column in self._columns:
            if isinstance(column, columns.EmbeddingColumn):
                default = keras.initializers.TruncatedNormal(0, 1 / math.sqrt(column.dimension))
                self._tables[column.name] = self.add_weight(
                    (column.categorical_column.num_buckets, column.dimension),
                    default if column.initializer is None else column.initializer,
                    # Keras allows no slash in a name.
                    name=column.name.replace("/", "_"),
                    trainable=column.trainable,
                    # Only the rows that are used are cast.
                    autocast=False,
                )

    def call(self, features: Mapping[str, Any]) -> plait.Tensor:
        dtype = self.compute_dtype
        if in_symbolic_scope():
            # To rebuild a saved model Keras passes floats for every feature.
            return plait.zeros((next(iter(features.values())).shape[0], self._width), dtype)
        parts = [
            column._embedded(features, self._tables[column.name]).astype(dtype)
            if isinstance(column, columns.EmbeddingColumn)
            else column._dense(features, dtype)
            for column in self._columns
        ]
        for column, part in zip(self._columns, parts, strict=True):
            if part.shape[0] != parts[0].shape[0]:
                raise ValueError(
                    f"DenseFeatures: {self._columns[0]._label} has {parts[0].shape[0]} rows, "
                    f"but {column._label} has {part.shape[0]}."
                )
        return plait.concatenate(parts, 1)

    def compute_output_shape(self, input_shape: Mapping[str, Any]) -> tuple[int | None, int]:
        return input_shape[self._columns[0]._keys()[0]][0], self._width

    def compute_output_spec(self, features: Mapping[str, Any]) -> Any:
        shapes = {key: value.shape for key, value in self._used(features).items()}
        return keras.KerasTensor(self.compute_output_shape(shapes), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "feature_columns": _to_config(tuple(self._columns))}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "DenseFeatures":
        return cls(**{**config, "feature_columns": _from_config(config["feature_columns"])})
