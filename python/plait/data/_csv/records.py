"""Cuts a file's text into pieces that hold whole records.

Arrow parses the pieces. They are cut here because its own streaming reader knows no line numbers,
sets no limit on a line, and lets an unclosed quote swallow the rest of the file.
"""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from plait.data._csv.source import Source

if TYPE_CHECKING or sys.version_info >= (3, 11, 5):
    import re
else:
    # The standard module has no possessive quantifiers in 3.10, and faulty ones in early 3.11,
    # which Debian 12 has.
    import regex as re

MOST_LINE_LENGTH = 16 << 20
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'


class Piece(NamedTuple):
    """Whole records, and the number of their first line."""

    text: str
    line: int


class Grammar:
    """Fields as RFC 4180 has them, but with spaces allowed around the quotes."""

    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter
        mark = re.escape(delimiter)
        spaces = "" if delimiter == " " else " *+"
        field = rf'{spaces}(?:{_QUOTED}{spaces}|(?!")[^{mark}\n]*+)'
        record = rf"{field}(?:{mark}{field})*+\n"
        self._field = re.compile(rf"({field})[{mark}\n]")
        self._record = re.compile(record)
        self._records = re.compile(rf"(?:{record})*+")
        self._spaced_quote = re.compile(rf"(?<![^{mark}\n]){spaces}({_QUOTED})")

    def fields(self, record: str) -> list[str]:
        if '"' not in record:
            return [field.strip() for field in record.split(self.delimiter)]
        fields = [field.strip() for field in self._field.findall(record)]
        return [f[1:-1].replace('""', '"').strip() if f.startswith('"') else f for f in fields]

    def records(self, piece: Piece) -> Iterator[Piece]:
        """Up to the first that is broken or cut off."""
        at, line = 0, piece.line
        while match := self._record.match(piece.text, at):
            yield Piece(match[0], line)
            at, line = match.end(), line + match[0].count("\n")

    def for_arrow(self, text: str) -> str:
        """Arrow sees a quote only at the very start of a field."""
        return self._spaced_quote.sub(r"\1", text) if '"' in text and ' "' in text else text

    def pieces(self, source: Source, first_line: int = 1) -> Iterator[Piece]:
        rest, line = "", 1
        for text in source.texts():
            rest += text
            while line < first_line and "\n" in rest:
                rest, line = rest.partition("\n")[2], line + 1
            if line >= first_line and (end := self._end_of_records(rest)):
                if rest.find("\n") > MOST_LINE_LENGTH:
                    raise self._broken(source, rest, line)
                yield Piece(rest[:end], line)
                rest, line = rest[end:], line + rest.count("\n", 0, end)
            if len(rest) > MOST_LINE_LENGTH:
                raise self._broken(source, rest, line)
        # DOS ends a file with this character.
        if line >= first_line and (rest := rest.rstrip("\x1a")):
            if self._end_of_records(rest + "\n") <= len(rest):
                raise self._broken(source, rest, line)
            yield Piece(rest + "\n", line)

    def _end_of_records(self, text: str) -> int:
        if '"' not in text:
            return text.rfind("\n") + 1
        match = self._records.match(text)
        return match.end() if match else 0

    def _broken(self, source: Source, rest: str, line: int) -> ValueError:
        """`rest` starts with the record at fault."""
        if len(rest.partition("\n")[0]) > MOST_LINE_LENGTH:
            return source.error(
                line, f"it is longer than the limit of {MOST_LINE_LENGTH:,} characters."
            )
        at, column = 0, 1
        while match := self._field.match(rest, at):
            at, column = match.end(), column + 1
        return source.error(
            line + rest.count("\n", 0, at),
            "a quote opens this field, but none closes it at its end. Write a quote inside a "
            'quoted field as "".',
            str(column),
        )
