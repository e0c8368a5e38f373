"""Input pipelines with the names and meanings of tf.data, and readers of files."""

from plait.data._dataset import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, Dataset
from plait.data._draws import random_key
from plait.data._files import read_delimited, read_lines, read_records
from plait.data._iterator import Iterator
from plait.data._readers import from_table, read_csv, read_parquet
from plait.data._warnings import DataWarning

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "DataWarning",
    "Dataset",
    "Iterator",
    "from_table",
    "random_key",
    "read_csv",
    "read_delimited",
    "read_lines",
    "read_parquet",
    "read_records",
]
