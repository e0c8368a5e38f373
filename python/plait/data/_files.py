"""The datasets that C++ reads from files. `paths` is one path or several, or a dataset of them."""

from collections.abc import Callable
from typing import Any

from plait import _core, io
from plait.data._dataset import AUTOTUNE, Dataset
from plait.data._structure import LEAF, Structure, split


def _over(
    paths: Any, calls: int | None, read: Callable[[Any], _core.data.Dataset], structure: Structure
) -> Dataset:
    def opened(path: Any) -> Dataset:
        return Dataset(read(path), structure)

    if not isinstance(paths, Dataset):
        paths = _core.as_data(io._as_paths(paths))
        if calls in (None, 1) or paths.dtype.kind != "O":
            return opened(paths)
        paths = Dataset.from_tensor_slices(_core.ravel(paths))
    if calls is None:
        return paths.flat_map(opened)
    return paths.interleave(opened, None if calls == AUTOTUNE else calls, num_parallel_calls=calls)


def read_records(
    paths: Any, compression: str | None = None, num_parallel_reads: int | None = None
) -> Dataset:
    """The records of TFRecord files, as strings. `compression` is "gzip", "zlib" or "none", and by
    default what each file's first bytes show. With `num_parallel_reads`, so many files take turns."""
    return _over(paths, num_parallel_reads, lambda x: _core.data.read_records(x, compression), LEAF)


def read_lines(
    paths: Any, compression: str | None = None, num_parallel_reads: int | None = None
) -> Dataset:
    """The lines of text files, without their endings. The options are those of `read_records`."""
    return _over(paths, num_parallel_reads, lambda x: _core.data.read_lines(x, compression), LEAF)


def read_delimited(
    paths: Any,
    format: io.CsvFormat,
    header: bool = False,
    compression: str | None = None,
    num_parallel_reads: int | None = None,
) -> Dataset:
    """The rows of delimited text whose format is known, as tuples of scalars."""

    def read(path: Any) -> _core.data.Dataset:
        return _core.data.read_delimited(path, format, header, compression)

    return _over(paths, num_parallel_reads, read, split((0,) * len(format.fields))[1])
