"""Ops on tensors of strings. A string is any bytes; where characters matter, it is UTF-8."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from plait import _core
from plait._core import Tensor
from plait._core.strings import (
    from_code_points,
    from_number,
    join,
    length,
    lower,
    normalize,
    reduce_join,
    regex_full_match,
    regex_replace,
    strip,
    substr,
    to_number,
    upper,
)


class Rows(NamedTuple):
    """Rows of different lengths. The last axis of `values` is as long as the longest, and padded
    with "" or 0."""

    values: Tensor
    lengths: Tensor


def split(x: Any, separator: str | bytes = "", most: int = -1) -> Rows:
    """At each `separator`, or if that is empty at runs of white space, up to `most` times."""
    return Rows(*_core.strings.split(x, separator, most))


def characters(x: Any, unit: str = "character") -> Rows:
    """Each string's single characters, or with the unit "byte" its bytes."""
    return Rows(*_core.strings.characters(x, unit))


def code_points(x: Any) -> Rows:
    """As int32. A byte that is not UTF-8 gives U+FFFD."""
    return Rows(*_core.strings.code_points(x))


def ngrams(words: Rows, widths: int | Sequence[int], separator: str | bytes = " ") -> Rows:
    """The runs of each of `widths` neighbouring words in each row, joined with `separator`."""
    return Rows(*_core.strings.ngrams(words.values, words.lengths, widths, separator))


__all__ = [
    "Rows",
    "characters",
    "code_points",
    "from_code_points",
    "from_number",
    "join",
    "length",
    "lower",
    "ngrams",
    "normalize",
    "reduce_join",
    "regex_full_match",
    "regex_replace",
    "split",
    "strip",
    "substr",
    "to_number",
    "upper",
]
