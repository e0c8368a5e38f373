"""`tf.data.experimental.make_csv_dataset`."""

import csv
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import plait
from plait import io
from plait.data import AUTOTUNE, Dataset, _paths, read_delimited, read_lines
from plait.data._warnings import warn
from plait.tf.io import _compression, _csv_field

_WIDENING = ("int32", "int64", "float32", "float64", "string")


def _header(path: str, compression: str | None, delimiter: str, quotes: bool) -> list[str]:
    lines = (x.item() for x in read_lines(path, compression))
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    records = enumerate(csv.reader(lines, delimiter=delimiter, quoting=quoting))
    try:
        skipped, names = next((record for record in records if record[1]), (0, []))
    except csv.Error:
        raise ValueError(
            f"{path}, line 1: the header has a lone carriage return or an overlong name. "
            "plait.data.read_csv reads such files, or says what is wrong."
        ) from None
    if not names:
        raise ValueError(f"{path} is empty, so it has no header.")
    if len(names) == 1 and (marks := set(names[0]) & set(",;\t|") - {delimiter}):
        raise ValueError(
            f"{path}, line 1: {names[0][:60]!r} is one column. Pass field_delim={min(marks)!r}."
        )
    if len(names) == 1 and skipped:
        # With one column an empty line is a row, so the header would be read as data.
        raise ValueError(f"{path}, line 1: it is empty, and not the header. Remove it.")
    return names


@functools.lru_cache(1 << 12)
def _narrowest(text: str) -> str:
    try:
        number = plait.strings.to_number(text, "float64").item()
    except ValueError:
        return "string"
    if text.strip().lstrip("+-").isdigit() and -(2**63) <= int(text) < 2**63:
        return "int32" if -(2**31) <= int(text) < 2**31 else "int64"
    return "float32" if abs(number) < 2.0**128 or not math.isfinite(number) else "float64"


def _inferred(texts: Sequence[str]) -> io.CsvField:
    dtype = max(map(_narrowest, set(texts) - {""}), key=_WIDENING.index, default="string")
    return io.CsvField(dtype, "" if dtype == "string" else 0)


def _doubts(names: list[str], columns: list[list[str]]) -> Iterator[str]:
    """What TensorFlow's rules read otherwise than the file's author meant."""
    for name, texts in zip(names, columns, strict=True):
        if name != name.strip() or not name:
            yield f"a column is named {name!r}"
        words = [text for text in texts if text and _narrowest(text) == "string"]
        if words and 2 * len(words) <= len(list(filter(None, texts))):
            yield f"the column {name!r} is read as text, because of {words[0]!r}"
    if len(names) > 1 and not all(map(any, zip(*columns, strict=True))):
        yield "a row with no values is read as zeros"


def _positions(chosen: Sequence[Any], names: list[str]) -> list[int]:
    for column in chosen:
        if column not in (names if isinstance(column, str) else range(len(names))):
            raise ValueError(f"make_csv_dataset: there is no column {column!r} among {names[:20]}.")
    return sorted({names.index(x) if isinstance(x, str) else x for x in chosen})


def make_csv_dataset(
    file_pattern: Any,
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[Any] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Dataset:
    """Batches of dicts of columns, or of pairs of those and the label."""
    paths, compression = sorted(_paths.required(file_pattern)), _compression(compression_type)
    if encoding.lower().replace("_", "-") not in ("utf-8", "utf8", "utf-8-sig", "ascii"):
        raise NotImplementedError("make_csv_dataset: reads only UTF-8. Use plait.data.read_csv.")
    if column_names is not None:
        names = list(column_names)
    elif not header:
        raise ValueError("make_csv_dataset: without a header it needs column_names.")
    else:
        names = _header(paths[0], compression, field_delim, use_quote_delim)
        for path in paths[1:]:
            if _header(path, compression, field_delim, use_quote_delim) != names:
                raise ValueError(f"make_csv_dataset: {paths[0]} and {path} have other headers.")
    if twice := [name for name, same in itertools.groupby(sorted(names)) if len(list(same)) > 1]:
        raise ValueError(f"{paths[0]}: two columns are named {twice[0]!r}. Rename one.")
    positions = [] if select_columns is None else _positions(select_columns, names)
    names = [names[i] for i in positions] or names
    if label_name is not None:
        _positions([label_name], names)

    def rows_of(files: Any, fields: list[io.CsvField], missing: str = na_value) -> Dataset:
        format = io.CsvFormat(fields, positions, field_delim, use_quote_delim, missing)
        rows = read_delimited(files, format, header, compression)
        return rows.ignore_errors() if ignore_errors else rows

    if column_defaults is not None:
        fields = list(map(_csv_field, column_defaults))
        if len(fields) != len(names):
            raise ValueError(f"make_csv_dataset: {len(names)} columns have {len(fields)} defaults.")
    else:
        texts = rows_of(paths, [io.CsvField("string", "")] * len(names))
        sample = next(iter(texts.batch(num_rows_for_inference or 2**62)), None)
        if sample is None:
            raise ValueError(f"{paths[0]} has no rows from which to tell the columns' dtypes.")
        columns = [column.tolist() for column in sample]
        fields = list(map(_inferred, columns))
        if doubt := next(_doubts(names, columns), None):
            warn(
                f"{paths[0]}: {doubt}. plait.data.read_csv reads such files, or says what is wrong."
            )

    files = Dataset.from_tensor_slices(paths)
    if shuffle and len(paths) > 1:
        files = files.shuffle(len(paths), shuffle_seed)
    cycle = num_parallel_reads or 1
    calls = 1 if cycle == 1 else AUTOTUNE
    rows = files.interleave(lambda path: rows_of(path, fields), cycle, num_parallel_calls=calls)
    rows = rows.shuffle(shuffle_buffer_size, shuffle_seed) if shuffle else rows
    batches = rows.repeat(num_epochs).batch(batch_size, drop_remainder=num_epochs is None)

    def named(*columns: Any) -> Any:
        features = dict(zip(names, columns, strict=True))
        return features if label_name is None else (features, features.pop(label_name))

    ahead = AUTOTUNE if prefetch_buffer_size is None else prefetch_buffer_size
    return batches.map(named, seed=0).prefetch(ahead)
