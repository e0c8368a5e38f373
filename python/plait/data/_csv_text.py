"""From a file's bytes to pieces of text that hold whole records.

Arrow parses the pieces. They are cut here because its own streaming reader knows no line numbers,
sets no limit on a line, and lets an unclosed quote swallow the rest of the file.
"""

import codecs
import contextlib
import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING or sys.version_info >= (3, 11, 5):
    import re
else:
    # The standard module has no possessive quantifiers in 3.10, and faulty ones in early 3.11,
    # which Debian 12 has.
    import regex as re

MOST_LINE_LENGTH = 16 << 20
_PIECE_LENGTH = 1 << 20
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a ZIP archive or an Excel workbook. Unpack it, or save it as CSV",
    b"PAR1": "a Parquet file. Use read_parquet",
}


class _OwnPosition(io.RawIOBase):
    """Forked processes share a descriptor's position, and would take each other's bytes."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._position = descriptor, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer], self._position)
        self._position += count
        return count


class Source:
    """A text file, perhaps compressed, that can be read many times."""

    def __init__(self, path: str, encoding: str | None) -> None:
        self.path, self._location = path, os.path.abspath(path)
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise ValueError(f"{path} is not a regular file, which read_csv needs to read twice.")
        self._version = self._current_version()
        with self._bytes() as stream:
            start = stream.read(4096)
        for mark, what in _OTHER_FORMATS.items():
            if start.startswith(mark) and b"\0" in start:
                raise ValueError(f"{path} is not text, but {what}.")
        self.encoding = codecs.lookup(encoding).name if encoding else self._detect(start)

    def error(self, line: int, cause: str, column: str | None = None) -> ValueError:
        place = "" if column is None else f", column {column}"
        return ValueError(f"{self.path}, line {line}{place}: {cause}")

    def check_unchanged(self) -> None:
        if self._current_version() != self._version:
            raise ValueError(f"{self.path} has changed since read_csv checked it. Read it again.")

    def texts(self) -> Iterator[str]:
        """The text in parts, with `\\n` for every kind of line end."""
        decoder = codecs.getincrementaldecoder(self.encoding)()
        lines = io.IncrementalNewlineDecoder(decoder, translate=True)
        line = 1
        with self._bytes() as stream:
            while True:
                data = stream.read(_PIECE_LENGTH)
                try:
                    text = lines.decode(data, final=not data)
                except UnicodeError as error:
                    bad = getattr(error, "object", b"")[: getattr(error, "start", 0)]
                    raise self.error(
                        line + bad.count(b"\n"),
                        f"it is not {self.encoding} text. Name its encoding with encoding=.",
                    ) from None
                if (at := text.find("\0")) >= 0:
                    cause = "it holds a zero byte, so this is not a text file, or a damaged one."
                    raise self.error(line + text.count("\n", 0, at), cause)
                yield text.removeprefix("\ufeff") if line == 1 else text
                line += text.count("\n")
                if not data:
                    return

    def _current_version(self) -> tuple[int, int]:
        status = os.stat(self._location)
        return status.st_size, status.st_mtime_ns

    @contextlib.contextmanager
    def _bytes(self) -> Iterator[io.BufferedIOBase]:
        with open(self._location, "rb", buffering=0) as file:
            stream = io.BufferedReader(_OwnPosition(file.fileno()))
            try:
                is_gzip = stream.peek(2).startswith(b"\x1f\x8b")
                yield gzip.GzipFile(fileobj=stream) if is_gzip else stream
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise ValueError(f"{self.path} is not a whole gzip file: {error}.") from None

    def _detect(self, start: bytes) -> str:
        """The first byte beyond ASCII decides between UTF-8 and Windows-1252."""
        if marked := [name for mark, name in _MARKS.items() if start.startswith(mark)]:
            return marked[0]
        if start.count(0) > len(start) // 4:
            return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
        with self._bytes() as stream:
            length = 0
            while (data := stream.read(_PIECE_LENGTH)) and data.isascii():
                length = 0 if b"\n" in data or b"\r" in data else length + len(data)
                if length > MOST_LINE_LENGTH:
                    return "utf-8"
            data += stream.read(3)
        try:
            if first := re.search(rb"[\x80-\xff].{0,3}", data, re.DOTALL):
                codecs.utf_8_decode(first[0], "strict", len(first[0]) < 4)
        except UnicodeDecodeError:
            return "cp1252"
        return "utf-8"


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
