"""The readers of tables. Arrow is imported on first use, since that takes time and memory."""

import os
from collections.abc import Sequence
from typing import Any

from plait._typing import PathLike
from plait.data._dataset import Dataset

_OLDEST_ARROW = 18


def _require_arrow() -> None:
    """pip only warns when something else installs an old one, which can crash the process."""
    from pyarrow import __version__ as version

    if int(version.partition(".")[0]) < _OLDEST_ARROW:
        raise ImportError(
            f"plait reads tables with pyarrow {_OLDEST_ARROW} or later, and this is {version}. "
            "Run: pip install --upgrade pyarrow"
        )


def read_csv(
    path: PathLike,
    label: str | None = None,
    batch_size: int | None = None,
    defaults: Any = None,
    *,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    column_names: Sequence[str] | None = None,
) -> Dataset:
    """A file's rows as dicts of columns, or as (features, label) pairs if `label` names a column.

    The whole file is checked now, and read again on each pass. Names become lower case, with `_`
    for spaces. `defaults` maps a name to the value for its missing entries, or to a dtype. The
    options after `columns` are needed only where an error says that the file is ambiguous.
    """
    _require_arrow()
    from plait.data._csv import Hints, open_csv

    hints = Hints(delimiter, decimal, encoding, header_line, column_names)
    return open_csv(os.fsdecode(path), hints, columns, label, defaults).dataset(batch_size)


def read_parquet(
    path: PathLike | Sequence[PathLike],
    label: str | None = None,
    batch_size: int | None = None,
    defaults: Any = None,
    *,
    columns: Sequence[str] | None = None,
) -> Dataset:
    """As `read_csv`, with the file's own names and dtypes. `path` may also be a folder, a pattern,
    or a list. A folder in it with a name such as `year=2024` adds that column to its files."""
    _require_arrow()
    from plait.data._arrow import open_parquet

    return open_parquet(path, columns, label, defaults).dataset(batch_size)


def from_table(
    table: Any,
    label: str | None = None,
    batch_size: int | None = None,
    defaults: Any = None,
    *,
    columns: Sequence[str] | None = None,
) -> Dataset:
    """As `read_parquet`, for a pandas or Polars DataFrame or an Arrow table, which is copied."""
    _require_arrow()
    from plait.data._arrow import open_table

    return open_table(table, columns, label, defaults).dataset(batch_size)
