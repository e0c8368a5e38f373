"""Reads a CSV file: once to find its columns' types and its faults, then on each pass."""

import contextlib
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from plait import _core
from plait._trace.signature import TensorSpec
from plait.data._csv.columns import Cell, CellError, Column, ColumnStats
from plait.data._csv.layout import Hints, Layout, find_layout, normalized_name
from plait.data._csv.records import Piece
from plait.data._csv.source import Source
from plait.data._table import TEXT, Selection, Table
from plait.data._warnings import warn

_TOTAL = re.compile(r"\s*((grand )?totals?|sum)\s*:?\s*", re.IGNORECASE)
# Each column of a block costs the same few calls however short it is, so a wide file needs longer
# blocks for its time to grow only with its size.
_BLOCK_LENGTH_PER_COLUMN = 4096
_MOST_BLOCK_LENGTH = 1 << 26


class _Rows:
    """The text of the rows of data. Those with nothing in them are left out, unless `keeps_empty`:
    in a file of one column, an empty line is how a missing value is written."""

    def __init__(self, source: Source, layout: Layout, keeps_empty: bool) -> None:
        self._source, self._layout, self._keeps_empty = source, layout, keeps_empty
        self._keys = list(map(str, range(len(layout.names))))

    def blocks(self) -> Iterator[tuple[list[Any], int]]:
        """An array of strings for each column, and the number of their first row."""
        row = 0
        for piece in self._pieces():
            if len((columns := self._parse(piece))[0]):
                yield columns, row
                row += len(columns[0])

    @contextlib.contextmanager
    def locating(self, column: int) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            name = self._layout.names[column]
            where = f"{column + 1} ({name!r})" if name else str(column + 1)
            raise self._source.error(self.line_of(error.row), str(error), where) from None

    def _pieces(self) -> Iterator[Piece]:
        least = min(len(self._keys) * _BLOCK_LENGTH_PER_COLUMN, _MOST_BLOCK_LENGTH)
        pieces = self._short_pieces()
        for first in pieces:
            texts, length = [first.text], len(first.text)
            while length < least and (piece := next(pieces, None)):
                texts.append(piece.text)
                length += len(piece.text)
            yield Piece("".join(texts), first.line)

    def _short_pieces(self) -> Iterator[Piece]:
        held = ""
        for text, line in self._layout.grammar.pieces(self._source, self._layout.first_data_line):
            if self._keeps_empty:
                # Those at the end of the file are not values, so they wait for one that is.
                text, line = held + text, line - held.count("\n")
                end = text.index("\n", len(text.rstrip())) + 1 if text.strip() else 0
                text, held = text[:end], text[end:]
            if text:
                # macOS stores an accent apart from its letter, which would make two words of one.
                yield Piece(unicodedata.normalize("NFC", text), line)

    def _parse(self, piece: Piece) -> list[Any]:
        grammar = self._layout.grammar
        width = len(self._keys)
        try:
            table = self._read(grammar.for_arrow(piece.text))
        except pa.ArrowInvalid:
            # Empty fields beyond the header's lose nothing, and nor do empty rows of any width.
            rows = [self._fields(record) for record in self._records(piece)]
            return [pa.array([row[i] for row in rows], pa.string()) for i in range(width)]
        columns = [column.combine_chunks() for column in table.columns]
        filled = pa.scalar(self._keeps_empty)
        for column in columns:
            filled = pc.or_(filled, pc.not_equal(pc.utf8_trim_whitespace(column), ""))
            if filled.true_count == len(filled):
                return columns
        return [column.filter(filled) for column in columns]

    def _read(self, text: str) -> Any:
        # Arrow's threads let go of their input late, and must not need the GIL to do so.
        stream = pa.BufferOutputStream()
        stream.write(text.encode())
        data = stream.getvalue()
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=data.size + 1, column_names=self._keys),
            csv.ParseOptions(
                delimiter=self._layout.grammar.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=not self._keeps_empty,
            ),
            csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(self._keys, pa.string())
            ),
        )

    def _records(self, piece: Piece) -> Iterator[Piece]:
        grammar = self._layout.grammar
        return (
            r for r in grammar.records(piece) if self._keeps_empty or any(grammar.fields(r.text))
        )

    def _fields(self, record: Piece) -> list[str]:
        fields, width = self._layout.grammar.fields(record.text), len(self._keys)
        if len(fields) >= width and not any(fields[width:]):
            return fields
        mark = self._layout.grammar.delimiter
        advice = (
            f"Put quotes around a field that holds {mark!r}."
            if len(fields) > width
            else "Complete the row, or remove it."
        )
        raise self._source.error(
            record.line,
            f"the row has {len(fields)} field{'s' * (len(fields) != 1)}, but the header has "
            f"{width}. {advice}",
            str(min(len(fields), width) + 1),
        )

    def line_of(self, row: int) -> int:
        for piece in self._pieces():
            count = len(self._parse(piece)[0])
            if row < count:
                return next(itertools.islice(self._records(piece), row, None)).line
            row -= count
        raise ValueError(f"{self._source.path} changed while it was being read.")


def _likely_mark(all_stats: list[ColumnStats], delimiter: str) -> dict[str, str]:
    """By the mark in a number such as 1.234, the decimal mark that the rest of the file shows."""
    marks = set().union(*(stats.marks for stats in all_stats if stats.has_numbers))
    if len(marks) == 1:
        return dict.fromkeys(".,", marks.pop())
    # Semicolons are what programs write where a comma is the decimal mark.
    return {} if marks or delimiter == ";" else {".": "."}


def _warn_of_lost_zeros(path: str, rows: _Rows, padded: dict[str, Cell]) -> None:
    """`padded` has the first number that starts with a zero, in each column that has one."""
    (name, cell), *others = padded.items()
    likewise = f" The same goes for {', '.join(repr(n) for n, _ in others[:20])}." if others else ""
    warn(
        f"{path}, line {rows.line_of(cell.row)}, column {name!r}: {cell.text!r} is read as a "
        f"number, and loses its leading zeros. Pass defaults={{{name!r}: str}} to keep them, or a "
        f"dtype such as np.int64 if it is a number.{likewise}"
    )


def open_csv(
    path: str, hints: Hints, wanted: Sequence[str] | None, label: str | None, defaults: Any
) -> Table:
    hints.check()
    source = Source(path, hints.encoding)
    layout = find_layout(source, hints)
    names = [name or f"column_{i}" for i, name in enumerate(layout.names, 1)]
    places = {name: i for i, name in enumerate(names)}
    selection = Selection(path, names, wanted, label, defaults, normalized_name)
    is_single = len(names) == 1 and selection.default(names[0], True).value is not None
    rows = _Rows(source, layout, keeps_empty=is_single)

    all_stats = {name: ColumnStats() for name in selection.names}
    length = 0
    for block, first_row in rows.blocks():
        for name, stats in all_stats.items():
            stats.add(block[places[name]], first_row)
        length = first_row + len(block[0])
    if length == 0:
        raise ValueError(f"{path} has a header, but no rows below it.")
    last = block[0][-1]
    if _TOTAL.fullmatch(last.as_py()) and pc.index(block[0], last).as_py() == len(block[0]) - 1:
        warn(
            f"{path}, line {rows.line_of(length - 1)}: it looks like a row of totals, but is read "
            "as data. Remove it, or leave it out with take."
        )
    for name, stats in list(all_stats.items()):
        # A delimiter at the start or the end of each line makes no column.
        if not layout.names[places[name]] and stats.first.keys() == {"missing", "empty"}:
            selection.names.remove(name)
            del all_stats[name]

    likely = _likely_mark(list(all_stats.values()), layout.grammar.delimiter)
    columns: dict[int, Column] = {}
    padded: dict[str, Cell] = {}
    for name, stats in all_stats.items():
        doubtful = stats.first.get("either")
        mark = doubtful and likely.get("," if "," in doubtful.text else ".")
        with rows.locating(places[name]):
            default = selection.default(name, stats.has_numbers)
            columns[places[name]] = stats.decide(name, default, hints.decimal, mark)
        is_guessed = default.dtype is None and columns[places[name]].dtype != TEXT
        if is_guessed and "padded" in stats.first:
            padded[name] = stats.first["padded"]
    if padded:
        _warn_of_lost_zeros(path, rows, padded)

    def converted(chosen: dict[int, Column]) -> Iterator[list[_core.Tensor]]:
        source.check_unchanged()
        for block, first_row in rows.blocks():
            tensors = []
            for place, column in chosen.items():
                with rows.locating(place):
                    tensors.append(column(block[place], first_row))
            yield tensors

    if unsure := {i: c for i, c in columns.items() if all_stats[names[i]].may_not_fit(c)}:
        for _ in converted(unsure):
            pass
    specs = [TensorSpec((), column.dtype) for column in columns.values()]
    return Table(selection, specs, lambda: converted(columns), length)
