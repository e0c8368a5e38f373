"""From a file's bytes to its text."""

import codecs
import contextlib
import gzip
import io
import os
import re
import stat
import zlib
from collections.abc import Iterator
from typing import Any

import chardet

_PIECE_LENGTH = 1 << 20
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Only the first character beyond ASCII decides. With more of it, one stray byte would turn all of
# a UTF-8 file into Windows-1252, where it must be an error that names its line.
_DECISIVE = re.compile(rb"[\0-\x7f]?[\x80-\xff].{0,3}", re.DOTALL)
_CONTROLS = re.compile(rb"[\0-\x1f]")
_OTHER_FORMATS = {
    b"PK\x03\x04": "a ZIP archive or an Excel workbook. Unpack it, or save it as CSV",
    b"PAR1": "a Parquet file. Use read_parquet",
}


def _encoding_of(sample: bytes) -> str:
    """What is no text at all counts as UTF-8, so that reading it names the line at fault."""
    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)
    return codecs.lookup(found["encoding"] or "utf-8").name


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
        self._encoding = codecs.lookup(encoding).name if encoding else None
        if not encoding and b"\0" in start:
            # Wide text has zero bytes from its start, even where all of it is ASCII. chardet
            # needs five characters, and a line end to be sure of their byte order.
            is_short = len(start) < 10 and b"\n" in start
            self._encoding = _encoding_of(start * 5 if is_short else start)

    def error(self, line: int, cause: str, column: str | None = None) -> ValueError:
        place = "" if column is None else f", column {column}"
        return ValueError(f"{self.path}, line {line}{place}: {cause}")

    def check_unchanged(self) -> None:
        if self._current_version() != self._version:
            raise ValueError(f"{self.path} has changed since read_csv checked it. Read it again.")

    def texts(self) -> Iterator[str]:
        """The text in parts, with `\\n` for every kind of line end."""
        encoding = self._encoding
        decoder = codecs.getincrementaldecoder(encoding or "ascii")()
        lines = io.IncrementalNewlineDecoder(None, translate=True)
        line = 1
        with self._bytes() as stream:
            while True:
                data = stream.read(_PIECE_LENGTH)
                if encoding is None and not data.isascii():
                    data += stream.read(3)
                    # The line end keeps a last accent from looking like cut-off UTF-8.
                    sample = next(_DECISIVE.finditer(data + b"\n"))[0]
                    # chardet takes what has a control character for binary data.
                    encoding = _encoding_of(_CONTROLS.sub(b" ", sample))
                    decoder = codecs.getincrementaldecoder(encoding)()
                try:
                    text = lines.decode(decoder.decode(data, final=not data), final=not data)
                except UnicodeError as error:
                    bad = getattr(error, "object", b"")[: getattr(error, "start", 0)]
                    raise self.error(
                        line + bad.count(b"\n"),
                        f"it is not {encoding} text. Name its encoding with encoding=.",
                    ) from None
                if (at := text.find("\0")) >= 0:
                    raise self.error(
                        line + text.count("\n", 0, at),
                        "it holds a zero byte. If the file is UTF-16, name its encoding, as in "
                        "encoding='utf-16-le'. Otherwise it is not text, or is damaged.",
                    )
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
