"""From a prepared folder to plait's datasets."""

import errno
import functools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import optree

import plait
from plait import io
from plait.data import AUTOTUNE, Dataset, read_records
from plait.data._structure import to_numpy
from plait.tfds import _folders
from plait.tfds._info import DatasetInfo
from plait.tfds.decode import SkipDecoding
from plait.tfds.features import FeaturesDict


@dataclass
class ReadConfig:
    """The defaults give the examples in the order that tensorflow-datasets gives them."""

    shuffle_seed: int | None = None
    shuffle_reshuffle_each_iteration: bool | None = None
    interleave_cycle_length: int | None = None
    interleave_block_length: int = 16
    skip_prefetch: bool = False
    try_autocache: bool = True


def _check_decoders(decoders: Any) -> None:
    if isinstance(decoders, Mapping):
        for decoder in decoders.values():
            _check_decoders(decoder)
    elif decoders is not None and not isinstance(decoders, SkipDecoding):
        raise NotImplementedError(f"decoders: plait has only SkipDecoding, not {decoders!r}.")


class DatasetBuilder:
    """A dataset that is prepared, or that tensorflow-datasets can prepare."""

    def __init__(self, name: str, root: Path, folder: Path | None) -> None:
        self.name, self._root, self._folder = name, root, folder

    def is_prepared(self) -> bool:
        return self._folder is not None

    def download_and_prepare(self) -> None:
        self._folder = self._folder or _folders.prepare(self.name, self._root)

    @functools.cached_property
    def info(self) -> DatasetInfo:
        if self._folder is None:
            raise _folders.not_prepared(self.name, self._root, "no download was asked for")
        return DatasetInfo(self._folder)

    def as_dataset(
        self,
        split: Any = None,
        *,
        batch_size: int | None = None,
        shuffle_files: bool = False,
        decoders: Any = None,
        read_config: ReadConfig | None = None,
        as_supervised: bool = False,
        in_memory: bool | None = None,
    ) -> Any:
        """A dataset for each split in a nest of them, or a dict of all. With a `batch_size` of -1,
        the tensors of the whole split."""
        config, decode = read_config or ReadConfig(), self._decoder(as_supervised, decoders)

        def read(one: Any) -> Any:
            records = self._records(one, shuffle_files, config)
            # A cache would keep the first order of the files.
            records = records.cache() if in_memory and not shuffle_files else records
            dataset = records.map(decode, AUTOTUNE, seed=0)
            if batch_size == -1:
                return dataset.padded_batch(len(dataset)).get_single_element()
            dataset = dataset.padded_batch(batch_size) if batch_size else dataset
            return dataset if config.skip_prefetch else dataset.prefetch(AUTOTUNE)

        wanted: Any = {name: name for name in self.info.splits} if split is None else split
        return optree.tree_map(read, wanted, namespace="plait")

    def _decoder(self, as_supervised: bool, decoders: Any) -> Any:
        _check_decoders(decoders)
        features = self.info.features
        keys: Any = self.info.supervised_keys
        if as_supervised:
            if keys is None:
                raise ValueError(f"as_supervised: {self.name} has no (input, label) structure.")
            features = FeaturesDict({key: features[key] for key in optree.tree_leaves(keys)})
        stored = features._stored("", (), decoders)

        def decode(record: plait.Tensor) -> Any:
            example = features._decoded("", io.parse_example(record, stored), (), decoders)
            return optree.tree_map(example.__getitem__, keys) if as_supervised else example

        return decode

    def _records(self, split: Any, shuffles: bool, config: ReadConfig) -> Dataset:
        if self.info.file_format != "tfrecord":
            raise NotImplementedError(
                f"{self._folder} is in the format {self.info.file_format}. Prepare it with "
                "file_format='tfrecord'."
            )
        chosen = self.info.splits[split]
        if not chosen.pieces:
            raise ValueError(f"the split {chosen.name!r} has no examples.")
        for piece in chosen.pieces:
            if not piece.path.is_file():
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(piece.path))
        paths, skips, takes = zip(*chosen.pieces, strict=True)
        files = Dataset.from_tensor_slices((list(map(str, paths)), list(skips), list(takes)))
        if shuffles and len(paths) > 1:
            again = config.shuffle_reshuffle_each_iteration
            files = files.shuffle(len(paths), config.shuffle_seed, again)
        records = files.interleave(
            lambda path, skip, take: read_records(path, "none").skip(skip).take(take),
            config.interleave_cycle_length or (1 if self.info.disable_shuffling else 16),
            config.interleave_block_length,
        )
        return records.assert_cardinality(chosen.num_examples)


def builder(
    name: str,
    *,
    data_dir: Any = None,
    config: str | None = None,
    version: str | None = None,
    try_gcs: bool = False,
) -> DatasetBuilder:
    """`data_dir` defaults to $TFDS_DATA_DIR, and then to ~/tensorflow_datasets. Only it is looked
    in, whatever `try_gcs` says."""
    plain, _, own_version = name.partition(":")
    version = version or own_version
    full = plain + (f"/{config}" if config else "") + (f":{version}" if version else "")
    root = _folders.root_of(data_dir)
    return DatasetBuilder(full, root, _folders.find(full, root))


def builder_from_directory(builder_dir: Any) -> DatasetBuilder:
    """The dataset whose dataset_info.json is in this folder."""
    folder = _folders.root_of(builder_dir)
    return DatasetBuilder(DatasetInfo(folder).name, folder, folder)


def load(
    name: str,
    *,
    split: Any = None,
    data_dir: Any = None,
    batch_size: int | None = None,
    in_memory: bool | None = None,
    shuffle_files: bool = False,
    download: bool = True,
    as_supervised: bool = False,
    decoders: Any = None,
    read_config: ReadConfig | None = None,
    with_info: bool = False,
    builder_kwargs: dict[str, Any] | None = None,
    try_gcs: bool = False,
) -> Any:
    """`builder`, `download_and_prepare` and `as_dataset` in one."""
    source = builder(name, data_dir=data_dir, **(builder_kwargs or {}))
    if download:
        source.download_and_prepare()
    datasets = source.as_dataset(
        split,
        batch_size=batch_size,
        shuffle_files=shuffle_files,
        decoders=decoders,
        read_config=read_config,
        as_supervised=as_supervised,
        in_memory=in_memory,
    )
    return (datasets, source.info) if with_info else datasets


class _AsNumPy:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def __iter__(self) -> Iterator[Any]:
        return self._dataset.as_numpy_iterator()

    def __len__(self) -> int:
        return len(self._dataset)


def as_numpy(dataset: Any) -> Any:
    """In a nest, each tensor as an array, and each dataset as an iterable of nests of arrays."""

    def convert(x: Any) -> Any:
        return _AsNumPy(x) if isinstance(x, Dataset) else to_numpy(x)

    return optree.tree_map(convert, dataset, namespace="plait")


def as_dataframe(ds: Dataset, ds_info: DatasetInfo | None = None) -> Any:
    """A pandas DataFrame with a row for each element, and columns named as in `meta/size`."""
    import pandas as pd  # type: ignore[import-untyped]

    paths = optree.tree_paths(ds.element_spec, namespace="plait")
    if ds_info is not None and type(ds.element_spec) is tuple and ds_info.supervised_keys:
        names = optree.tree_leaves(ds_info.supervised_keys)
    else:
        names = ["/".join(map(str, path)) for path in paths]
    rows = [optree.tree_leaves(x, namespace="plait") for x in ds.as_numpy_iterator()]
    return pd.DataFrame(rows, columns=names)


def disable_progress_bar() -> None:
    """plait shows none."""
