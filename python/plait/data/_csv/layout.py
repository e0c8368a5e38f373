"""Finds a file's delimiter and its header, from its first records."""

import collections
import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from plait.data._csv.records import MOST_LINE_LENGTH, Grammar, Piece
from plait.data._csv.source import Source

MOST_COLUMNS = 100_000
_DELIMITERS = ",;\t|"
_SAMPLED_RECORDS = 200
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")


class Hints(NamedTuple):
    """The options of `read_csv` that say how the file is written."""

    delimiter: str | None
    decimal: str | None
    encoding: str | None
    header_line: int | None
    column_names: Sequence[str] | None

    def check(self) -> None:
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise ValueError(f"read_csv: delimiter must be one ASCII character, not {mark!r}.")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"read_csv: decimal must be '.' or ',', not {self.decimal!r}.")
        if self.header_line is not None and self.header_line < 1:
            raise ValueError(
                f"read_csv: lines count from 1, so header_line cannot be {self.header_line}."
            )


class Layout(NamedTuple):
    grammar: Grammar
    # An entry for each field, which is "" if the header leaves it out.
    names: list[str]
    first_data_line: int


class _Row(NamedTuple):
    fields: list[str]
    record: Piece

    @property
    def reach(self) -> int:
        """How many fields there are up to the last that is not empty."""
        return max(i for i, field in enumerate(self.fields, 1) if field)

    @property
    def has_number(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.fields))


class _Reading(NamedTuple):
    """The sample as one delimiter splits it."""

    grammar: Grammar
    rows: list[_Row]
    header: int
    agreeing: int


def normalized_name(name: str) -> str:
    """A column's name, whatever its letter case and spaces."""
    return "_".join(unicodedata.normalize("NFC", name).lower().split())


def _sample(source: Source, first_line: int) -> Piece:
    text, line = "", 1
    for part in source.texts():
        text += part
        while line < first_line and "\n" in text:
            text, line = text.partition("\n")[2], line + 1
        if text.count("\n") > _SAMPLED_RECORDS or len(text) > 2 * MOST_LINE_LENGTH:
            return Piece(text, line)
        if len(text) - text.rfind("\n") > MOST_LINE_LENGTH + 1:
            return Piece(text, line)
    return Piece(text + "\n", line)


def _read_with(delimiter: str, sample: Piece, may_have_title: bool) -> _Reading:
    grammar = Grammar(delimiter)
    rows: list[_Row] = []
    records = (r for r in grammar.records(sample) if r.text.strip(f' \t\n"{delimiter}'))
    for record in itertools.islice(records, _SAMPLED_RECORDS):
        if any(fields := grammar.fields(record.text)):
            rows.append(_Row(fields, record))
        if len(fields) > MOST_COLUMNS:
            break
    widths = collections.Counter(len(row.fields) for row in rows if len(row.fields) > 1)
    if not widths:
        return _Reading(grammar, rows, 0, 0)
    width = widths.most_common(1)[0][0] if may_have_title else len(rows[0].fields)
    # A spreadsheet pads a title with delimiters, but it still reaches less far than a header.
    reach = max(row.reach for row in rows if len(row.fields) == width)
    fits = [i for i, row in enumerate(rows) if len(row.fields) == width]
    header = next(i for i in fits if 2 * rows[i].reach > reach) if may_have_title else 0
    if rows[header].has_number:
        # Then the real header may be one whose width is wrong.
        wordy = [i for i in range(header) if rows[i].reach > 1 and not rows[i].has_number]
        header = wordy[-1] if wordy else header
    agreeing = sum(i >= header for i in fits)
    is_table = width > 1 and (header == 0 or 2 * agreeing > len(rows) - header > 1)
    return _Reading(grammar, rows, header, agreeing) if is_table else _Reading(grammar, rows, 0, 0)


def _check_header(source: Source, reading: _Reading) -> None:
    """No row of data may be lost by being taken for a header or a title."""
    above, (header, *below) = reading.rows[: reading.header], reading.rows[reading.header :]
    body = [row.fields for row in below if len(row.fields) == len(header.fields)]
    over_numbers = [
        name
        for name, values in zip(header.fields, zip(*body, strict=True), strict=False)
        if name and 2 * sum(bool(_NUMBER.fullmatch(value)) for value in values) > len(values)
    ]
    line = header.record.line
    if over_numbers and all(map(_NUMBER.fullmatch, over_numbers)):
        raise source.error(
            line,
            "it looks like a row of data, not a header. If the file has no header, pass "
            f"column_names=[...]. If this is the header, pass header_line={line}.",
        )
    if not over_numbers and above and 2 * above[-1].reach > header.reach > 1:
        other = above[-1].record.line
        raise source.error(
            other,
            f"it has {len(above[-1].fields)} fields and line {line} has {len(header.fields)}, so "
            "it is unclear which is the header. Pass its number as header_line.",
        )


def find_layout(source: Source, hints: Hints) -> Layout:
    is_told = hints.header_line is not None or hints.column_names is not None
    sample = _sample(source, hints.header_line or 1)
    readings = [_read_with(mark, sample, not is_told) for mark in hints.delimiter or _DELIMITERS]
    best, *others = sorted(readings, key=lambda r: (-r.agreeing, r.header))
    if not best.rows:
        # This raises if the first record is broken.
        collections.deque(best.grammar.pieces(source, sample.line), maxlen=0)
        raise ValueError(f"{source.path} has no rows.")
    header = best.rows[best.header]
    line = header.record.line
    if len(header.fields) > MOST_COLUMNS:
        raise source.error(line, f"it has more than the limit of {MOST_COLUMNS:,} columns.")
    if (
        others
        and best.agreeing
        and (others[0].agreeing, others[0].header) == (best.agreeing, best.header)
    ):
        marks = f"{best.grammar.delimiter!r} and {others[0].grammar.delimiter!r}"
        raise source.error(line, f"both {marks} could be the delimiter. Pass one as delimiter.")
    if not is_told:
        _check_header(source, best)
    given = header.fields if hints.column_names is None else hints.column_names
    if len(given) != len(header.fields):
        raise source.error(
            line, f"it has {len(header.fields)} fields, but column_names has {len(given)}."
        )
    names = list(map(normalized_name, given))
    first: dict[str, int] = {}
    for column, name in enumerate(names, 1):
        if name and first.setdefault(name, column) != column:
            cause = f"column {first[name]} is named {name!r} too, letter case and spaces aside."
            raise source.error(line, f"{cause} Rename one.", str(column))
    has_header = hints.column_names is None or hints.header_line is not None
    return Layout(best.grammar, names, line + header.record.text.count("\n") * has_header)
