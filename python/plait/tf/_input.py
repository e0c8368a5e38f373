"""The namespaces that input pipelines use."""

import enum
import types
from collections.abc import Callable, Sequence
from typing import Any

import plait.data
from plait.data import Dataset
from plait.data._windows import DatasetSpec
from plait.tf import image, io, signal, strings
from plait.tf._csv import make_csv_dataset
from plait.tf._names import module
from plait.tf.io import _compression, _csv_format, _to_dense
from plait.tf.strings import as_string

__all__ = ["as_string", "data", "image", "io", "signal", "sparse", "strings"]

sparse = module("sparse", to_dense=_to_dense)


class _FromFiles(Dataset):
    _read: Callable[..., Dataset]

    def __init__(
        self,
        filenames: Any,
        compression_type: str | None = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        name: str | None = None,
    ) -> None:
        made = type(self)._read(filenames, _compression(compression_type), num_parallel_reads)
        super().__init__(made._core, made._structure, made)


class TFRecordDataset(_FromFiles):
    _read = plait.data.read_records


class TextLineDataset(_FromFiles):
    _read = plait.data.read_lines


class CsvDataset(Dataset):
    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: str | None = None,
        buffer_size: int | None = None,
        header: bool = False,
        field_delim: str = ",",
        use_quote_delim: bool = True,
        na_value: str = "",
        select_cols: Sequence[int] | None = None,
        exclude_cols: Sequence[int] | None = None,
    ) -> None:
        if exclude_cols is not None:
            if select_cols is not None:
                raise ValueError("CsvDataset: give select_cols or exclude_cols, not both.")
            every = range(len(record_defaults) + len(exclude_cols))
            select_cols = [i for i in every if i not in exclude_cols]
        format = _csv_format(record_defaults, field_delim, use_quote_delim, na_value, select_cols)
        made = plait.data.read_delimited(filenames, format, header, _compression(compression_type))
        super().__init__(made._core, made._structure, made)


class AutoShardPolicy(enum.IntEnum):
    OFF = -1
    AUTO = 0
    FILE = 1
    DATA = 2
    HINT = 3


class Options(types.SimpleNamespace):
    """They tune tf.data's speed. plait takes any, and keeps its elements in order."""

    def __init__(self) -> None:
        groups = ("autotune", "experimental_distribute", "experimental_optimization", "threading")
        super().__init__(deterministic=None, **{name: types.SimpleNamespace() for name in groups})


def _transformation(method: Callable[..., Dataset]) -> Callable[..., Any]:
    """The older spelling of a step, for `apply`."""
    return lambda *args, **kwargs: lambda dataset: method(dataset, *args, **kwargs)


_STEPS = (
    *("assert_cardinality", "bucket_by_sequence_length", "ignore_errors", "rejection_resample"),
    *("scan", "take_while", "unbatch"),
)
_experimental = module(
    "data.experimental",
    **{name: _transformation(getattr(Dataset, name)) for name in _STEPS},
    AUTOTUNE=plait.data.AUTOTUNE,
    INFINITE_CARDINALITY=plait.data.INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY=plait.data.UNKNOWN_CARDINALITY,
    AutoShardPolicy=AutoShardPolicy,
    Counter=Dataset.counter,
    CsvDataset=CsvDataset,
    RandomDataset=Dataset.random,
    cardinality=Dataset.cardinality,
    choose_from_datasets=Dataset.choose_from_datasets,
    get_single_element=Dataset.get_single_element,
    make_csv_dataset=make_csv_dataset,
    sample_from_datasets=Dataset.sample_from_datasets,
)
data = module(
    "data",
    plait.data,
    DatasetSpec=DatasetSpec,
    Options=Options,
    TFRecordDataset=TFRecordDataset,
    TextLineDataset=TextLineDataset,
    experimental=_experimental,
)
