"""Reads a file with a word on each line."""

import warnings
from typing import Any


def read_words(key: str, path: str, count: int | None, as_text: bool) -> list[Any]:
    with open(path, "rb") as file:
        data = file.read()
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    try:
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        number = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"column {key!r}: {path}, line {number} is not UTF-8. Save the file as UTF-8."
        ) from None
    lines = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n").split("\n")[:count]
    if count is not None and len(lines) < count:
        raise ValueError(f"column {key!r}: {path} has {len(lines)} words, not {count}.")
    first_seen: dict[Any, int] = {}
    for number, line in enumerate(lines, 1):
        where = f"column {key!r}: {path}, line {number}"
        if not line:
            raise ValueError(f"{where} is empty. Each line must hold a word.")
        try:
            word = line if as_text else int(line)
        except ValueError:
            raise ValueError(f"{where}: {line[:40]!r} is not an integer.") from None
        if isinstance(word, int) and not -(2**63) <= word < 2**63:
            raise ValueError(f"{where}: {line[:40]!r} does not fit in int64.")
        if first_seen.setdefault(word, number) != number:
            raise ValueError(f"{where}: {line[:40]!r} is also on line {first_seen[word]}.")
    spaced = (word for word in first_seen if as_text and word != word.strip())
    if (odd := next(spaced, None)) is not None:
        warnings.warn(
            f"column {key!r}: {path}, line {first_seen[odd]}: {odd[:40]!r} starts or ends with "
            "a space, and matches only values that do too.",
            stacklevel=3,
        )
    return list(first_seen)
