"""Tables whose columns have types of their own: Parquet files, data frames and Arrow tables."""

import collections
import contextlib
import errno
import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plait import _core
from plait._trace.signature import TensorSpec
from plait.data import _paths
from plait.data._arrow_values import as_text, decoded, is_any, is_bytes
from plait.data._table import TEXT, Selection, Table, to_tensor

Batches = Callable[[list[str]], Iterable[Any]]
_BLOCK_ROWS = 8192
# How the name of a folder spells a missing value.
_NULL = "__HIVE_DEFAULT_PARTITION__"
_TEXTS = ("string", "large_string", "string_view", "temporal", "null")


def _is_list(kind: Any) -> bool:
    return is_any(kind, "list", "large_list", "fixed_size_list", "list_view", "large_list_view")


def _dtype_of(kind: Any) -> np.dtype[Any] | None:
    if pa.types.is_dictionary(kind):
        return _dtype_of(kind.value_type)
    if pa.types.is_decimal(kind):
        return np.dtype("float64")
    if pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return _core.as_dtype(
            {"halffloat": "float16", "float": "float32"}.get(str(kind), str(kind))
        )
    return TEXT if is_any(kind, *_TEXTS) or is_bytes(kind) else None


class _Column:
    def __init__(
        self, source: str, field: Any, selection: Selection, shape: tuple[int, ...]
    ) -> None:
        self._where, self._name = f"{source}, column {field.name!r}", field.name
        found = _dtype_of(field.type.value_type if shape else field.type)
        if found is None:
            raise TypeError(
                f"{self._where}: no tensor can hold {field.type}. Leave it out with columns=[...]."
            )
        default = selection.default(field.name, found != TEXT)
        self.dtype = default.dtype_for(found)
        self._fill = "" if default.value is None and self.dtype == TEXT else default.value
        self.shape = shape

    def __call__(self, values: Any, first_row: int) -> _core.Tensor:
        rows = len(values)
        try:
            values = self._converted(self._padded(values) if self.shape else decoded(values))
            if values.null_count and self._fill is not None:
                values = values.fill_null(pa.scalar(self._fill).cast(values.type))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            wanted = "text" if self.dtype == TEXT else self.dtype
            raise ValueError(f"{self._where}: cannot read it as {wanted}: {error}.") from None
        if values.null_count:
            row = first_row + pc.index(values.is_null(), True).as_py() // (len(values) // rows)
            lack = (
                "the list is shorter than others, or has a gap" if self.shape else "it is missing"
            )
            raise ValueError(
                f"{self._where}, row {row}: {lack}. Say what to put there, as in "
                f"defaults={{{self._name!r}: 0}}."
            )
        return to_tensor(values, self.dtype).reshape((rows, *self.shape))

    def _converted(self, values: Any) -> Any:
        if self.dtype == TEXT:
            text = as_text(values)
            # Empty text is missing, as it must be in a CSV file.
            is_empty = pc.equal(pc.binary_length(text), 0)
            return pc.if_else(is_empty, None, text) if self._fill else text
        # Floats round on their way into the tensor. Integers must keep their values.
        is_real = self.dtype.kind not in "biu"
        return values.cast(pa.from_numpy_dtype(float if is_real else self.dtype), safe=not is_real)

    def _padded(self, lists: Any) -> Any:
        """The entries in a row, with nulls to make all lists equally long."""
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()[:, None]
        places = np.arange(self.shape[0])
        indices = np.cumsum(lengths)[:, None] - lengths + places
        picks = pa.array(indices.ravel(), mask=(places >= lengths).ravel())
        return decoded(lists.flatten()).take(picks)


def _list_shapes(fields: list[Any], batches: Batches) -> dict[str, tuple[int]]:
    """The longest list of each column that has lists. One pass serves them all."""
    longest = {field.name: 0 for field in fields if _is_list(field.type)}
    for batch in batches(list(longest)) if longest else ():
        for name, length in longest.items():
            longest[name] = max(length, pc.max(pc.list_value_length(batch[name])).as_py() or 0)
    return {name: (length,) for name, length in longest.items()}


def _open(source: str, schema: Any, batches: Batches, length: int, selection: Selection) -> Table:
    counts = collections.Counter(schema.names)
    if twice := [name for name in selection.names if counts[name] > 1]:
        raise ValueError(f"{source}: two columns are named {twice[0]!r}. Rename one.")
    fields = [schema.field(name) for name in selection.names]
    shapes = _list_shapes(fields, batches)
    columns = [_Column(source, field, selection, shapes.get(field.name, ())) for field in fields]

    def blocks() -> Iterator[list[_core.Tensor]]:
        row = 0
        for batch in batches(selection.names):
            if batch.num_rows:
                yield [
                    read(batch[n], row) for n, read in zip(selection.names, columns, strict=True)
                ]
            row += batch.num_rows

    return Table(selection, [TensorSpec(c.shape, c.dtype) for c in columns], blocks, length)


def _parquet_files(given: Any) -> dict[str, dict[str, str]]:
    """The files, each with the columns that the names of its folders give, as `year=2024` does."""
    if isinstance(given, str | os.PathLike) and not glob.has_magic(os.fspath(given)):
        os.stat(given)
    files: dict[str, dict[str, str]] = {}
    for match in _paths.required(given):
        if not os.path.isdir(match):
            files[match] = {}
            continue
        # Writers leave files such as _SUCCESS and .part-0.crc beside their parts.
        for path in sorted(Path(match).rglob("*")):
            parts = path.relative_to(match).parts
            if path.is_file() and not any(part[0] in "._" for part in parts):
                pairs = (part.split("=", 1) for part in parts[:-1] if "=" in part)
                files[str(path)] = {unquote(key): unquote(value) for key, value in pairs}
    if not files:
        raise FileNotFoundError(errno.ENOENT, "No file is in the folder", str(given))
    return files


def _partition_fields(files: dict[str, dict[str, str]], taken: list[str]) -> list[Any]:
    first, keys = next(iter(files.items()))
    for path, own in files.items():
        if own.keys() != keys.keys():
            raise ValueError(f"{first} and {path} lie in folders that name different columns.")

    def is_integer(key: str) -> bool:
        return all(re.fullmatch(r"-?\d{1,18}", x[key]) or x[key] == _NULL for x in files.values())

    return [
        pa.field(k, pa.int64() if is_integer(k) else pa.string()) for k in keys if k not in taken
    ]


def _meaning(kind: Any) -> Any:
    """Writers store the same text in several of Arrow's types."""
    if kind is not None and pa.types.is_dictionary(kind):
        return _meaning(kind.value_type)
    is_text = kind is not None and is_any(kind, "string", "large_string", "string_view")
    return "text" if is_text else kind


def open_parquet(
    given: Any, columns: Sequence[str] | None, label: str | None, defaults: Any
) -> Table:
    files = _parquet_files(given)
    first = next(iter(files))
    source = os.fspath(given) if isinstance(given, str | os.PathLike) else first
    # An absolute path is never taken for a URL, and outlasts a change of directory.
    locations = {path: os.path.abspath(path) for path in files}

    @contextlib.contextmanager
    def opened(path: str) -> Iterator[Any]:
        try:
            with pa.OSFile(locations[path]) as stream:
                yield pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowInvalid, OSError) as error:
            raise ValueError(f"{path} is not a whole Parquet file: {error}") from None

    with opened(first) as file:
        stored = file.schema_arrow
    partitions = _partition_fields(files, stored.names)
    schema = pa.schema([*stored, *partitions])
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    selection = Selection(source, names, columns, label, defaults)
    length = 0
    for path in files:
        with opened(path) as file:
            length += file.metadata.num_rows
            types = {field.name: field.type for field in file.schema_arrow}
        extra = [x for x in types if x not in schema.names and not x.startswith("__index_level_")]
        if extra and columns is None:
            raise ValueError(
                f"the column {extra[0]!r} is in {path}, but not in {first}. Name those to read "
                "with columns=[...]."
            )
        for field in stored if path != first else ():
            if field.name in selection.names and _meaning(types.get(field.name)) != _meaning(
                field.type
            ):
                raise ValueError(
                    f"the column {field.name!r} is {field.type} in {first}, but "
                    f"{types.get(field.name, 'missing')} in {path}. Leave it out with "
                    "columns=[...]."
                )

    def batches(wanted: list[str]) -> Iterator[Any]:
        own = [name for name in wanted if name in stored.names]
        for path, keys in files.items():
            with opened(path) as file:
                # Arrow keeps what it has read until it is asked for another row group.
                for group in range(file.num_row_groups):
                    for batch in file.iter_batches(_BLOCK_ROWS, [group], own, use_threads=False):
                        for field in partitions:
                            value = None if keys[field.name] == _NULL else keys[field.name]
                            column = pa.repeat(pa.scalar(value).cast(field.type), batch.num_rows)
                            batch = batch.append_column(field, column)
                        yield batch

    return _open(source, schema, batches, length, selection)


def open_table(
    given: Any, columns: Sequence[str] | None, label: str | None, defaults: Any
) -> Table:
    is_frame = type(given).__module__.startswith("pandas") and hasattr(given, "columns")
    if not is_frame and not hasattr(given, "__arrow_c_stream__"):
        raise TypeError(
            f"from_table: expected a data frame or an Arrow table, not {type(given).__name__}."
        )
    table = given.rename(columns=str) if is_frame else pa.table(given)
    names = list(table.columns) if is_frame else table.column_names
    selection = Selection("from_table", names, columns, label, defaults)
    if is_frame:
        try:
            table = pa.Table.from_pandas(table[selection.names], preserve_index=False, nthreads=1)
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise TypeError(f"from_table: {'. '.join(map(str, error.args))}.") from None

    def batches(wanted: list[str]) -> Any:
        return table.select(wanted).to_batches()

    opened = _open("from_table", table.schema, batches, table.num_rows, selection)
    blocks = list(opened.blocks())
    return opened._replace(blocks=lambda: blocks)
