"""Feature columns without Keras. `plait.feature_column` and the backend's layer both build on it.

Pickled columns may name their class by this module.
"""

from plait._columns.kinds import (
    BucketizedColumn,
    CategoricalColumn,
    Column,
    CrossedColumn,
    DenseColumn,
    EmbeddingColumn,
    HashedColumn,
    IdentityColumn,
    IndicatorColumn,
    NumericColumn,
    VocabularyColumn,
)

__all__ = [
    "BucketizedColumn",
    "CategoricalColumn",
    "Column",
    "CrossedColumn",
    "DenseColumn",
    "EmbeddingColumn",
    "HashedColumn",
    "IdentityColumn",
    "IndicatorColumn",
    "NumericColumn",
    "VocabularyColumn",
]
