"""Reads the datasets that tensorflow-datasets has prepared: `import plait.tfds as tfds`."""

from plait import __version__ as __version__
from plait.tfds import decode, features
from plait.tfds._builder import (
    DatasetBuilder,
    ReadConfig,
    as_dataframe,
    as_numpy,
    builder,
    builder_from_directory,
    disable_progress_bar,
    load,
)
from plait.tfds._info import DatasetInfo
from plait.tfds._splits import Split, even_splits

__all__ = [
    "DatasetBuilder",
    "DatasetInfo",
    "ReadConfig",
    "Split",
    "as_dataframe",
    "as_numpy",
    "builder",
    "builder_from_directory",
    "decode",
    "disable_progress_bar",
    "even_splits",
    "features",
    "load",
]
