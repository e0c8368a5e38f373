"""Tables whose columns have types of their own: Parquet files, data frames and Arrow tables."""

import collections
import contextlib
import errno
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plait import _core
from plait._trace.signature import TensorSpec
from plait.data._arrow_values import as_text, decoded, is_any, is_bytes
from plait.data._table import TEXT, Selection, Table, to_tensor

Batches = Callable[[list[str]], Iterable[Any]]
_BLOCK_ROWS = 8192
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


def open_parquet(
    path: str, columns: Sequence[str] | None, label: str | None, defaults: Any
) -> Table:
    # An absolute path is never taken for a URL, and outlasts a change of directory.
    location = os.path.abspath(path)
    if not os.path.isfile(location):
        code = errno.EISDIR if os.path.isdir(location) else errno.ENOENT
        raise OSError(code, os.strerror(code), path)

    @contextlib.contextmanager
    def opened() -> Iterator[Any]:
        try:
            with pa.OSFile(location) as stream:
                yield pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        except (pa.ArrowInvalid, OSError) as error:
            raise ValueError(f"{path} is not a whole Parquet file: {error}") from None

    def batches(names: list[str]) -> Iterator[Any]:
        with opened() as file:
            # Arrow keeps what it has read until it is asked for another row group.
            for group in range(file.num_row_groups):
                yield from file.iter_batches(_BLOCK_ROWS, [group], names, use_threads=False)

    with opened() as file:
        schema, length = file.schema_arrow, file.metadata.num_rows
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    return _open(path, schema, batches, length, Selection(path, names, columns, label, defaults))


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
