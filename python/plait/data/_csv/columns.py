"""Finds out from all of a column's text what it holds, and converts that."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plait import _core
from plait.data._table import TEXT, Default, to_tensor

_MISSING = pa.array(["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?"])
_BOOLS = pa.array(["false", "true"])
_SPACERS = " '\u00a0\u202f\u2019"
_OTHER_MARK = {".": ",", ",": "."}


def _number_with(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_SPACERS}]\d{{3}})+([{mark}]\d*)?"
    return rf"^[+\-\x{{2212}}]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[+-]?\d+)?|{grouped}|inf|infinity)$"


_NUMBERS = {mark: _number_with(mark) for mark in _OTHER_MARK}
_NUMBER_START = r"^([+\-\x{2212}.,\d]|inf)"


class Cell(NamedTuple):
    row: int
    text: str


class CellError(Exception):
    """The reader turns its row into a line."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def _lowered(values: Any) -> Any:
    return pc.ascii_lower(pc.utf8_trim_whitespace(values))


class ColumnStats:
    """The first cell of each kind in a column. It sees all rows, so none can come as a surprise."""

    def __init__(self) -> None:
        self.first: dict[str, Cell] = {}
        self._numbers = self._words = 0

    @property
    def has_numbers(self) -> bool:
        """Whether it is meant for numbers or bools, whatever has strayed into it."""
        return self._numbers > self._words or self.first.keys() - {"missing", "empty"} == {"bool"}

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some number proves to be in use."""
        return {mark for mark in _NUMBERS if f"only {mark}" in self.first}

    def add(self, values: Any, first_row: int) -> None:
        distinct, counts = pc.value_counts(values).flatten()
        text = _lowered(distinct)

        def matching(pattern: str) -> Any:
            return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)

        def among(options: Any) -> Any:
            return pc.is_in(text, options).to_numpy(zero_copy_only=False)

        # Once a column has shown its decimal point, plain decimals have nothing more to tell.
        is_settled = self.first.keys() >= {"only .", "fraction ."}
        plain = matching(r"^-?\d{1,18}(\.\d+)?$" if is_settled else r"^-?\d{1,18}$")
        missing, bools = among(_MISSING), among(_BOOLS)
        kinds = {"missing": missing, "empty": among(_MISSING[:1]), "bool": bools, "number": plain}
        others = ~(missing | bools | plain)
        if others.any() and (others & matching(_NUMBER_START)).any():
            point, comma = matching(_NUMBERS["."]), matching(_NUMBERS[","])
            kinds |= {
                "number": point | comma,
                "only .": point & ~comma,
                "only ,": comma & ~point,
                "either": point & comma & matching("[.,]"),
                "fraction .": point & matching("[.ei]"),
                "fraction ,": comma & matching("[,ei]"),
                "long": (point | comma) & matching(r"^\D?(\d[^\de]?){19,}$"),
            }
        kinds["word"] = others & ~kinds["number"]
        if "padded" not in self.first and kinds["number"].any():
            kinds["padded"] = kinds["number"] & matching(r"^[+-]?0\d")
        weights = counts.to_numpy()
        self._numbers += int(weights[kinds["number"]].sum())
        self._words += int(weights[~(kinds["number"] | missing)].sum())
        # The distinct values are in the order in which they first occur.
        for kind, found in kinds.items():
            if kind not in self.first and found.any():
                value = distinct[int(found.argmax())]
                row = first_row + pc.index(values, value).as_py()
                self.first[kind] = Cell(row, value.as_py().strip())

    def _refuse(self, kinds: list[str], cause: Callable[[str], str]) -> None:
        if cells := [self.first[kind] for kind in kinds if kind in self.first]:
            row, text = min(cells)
            raise CellError(row, cause(repr(text[:60])))

    def _decimal_mark(self, given: str | None, likely: str | None) -> str:
        if given is None and len(self.marks) == 2:
            earlier, later = sorted(self.first[f"only {mark}"] for mark in _NUMBERS)
            raise CellError(
                later.row,
                f"{later.text!r} has another decimal mark than {earlier.text!r} above it.",
            )
        mark = given or next(iter(self.marks), likely)
        if mark is None:
            self._refuse(
                ["either"],
                lambda text: (
                    f"the mark in {text} may be a decimal one or part thousands. Pass "
                    "decimal='.' or decimal=','."
                ),
            )
        mark = mark or "."
        self._refuse(
            [f"only {_OTHER_MARK[mark]}"],
            lambda text: f"{text} is no number with the decimal mark {mark!r}.",
        )
        return mark

    def decide(
        self, name: str, default: Default, decimal: str | None, likely_mark: str | None
    ) -> "Column":
        """`likely_mark` is for numbers such as 1.234, in a column that has no others."""
        as_text = f"pass defaults={{{name!r}: ''}} to read the column as text."
        is_open = default.value is None and default.dtype is None
        if default.dtype == TEXT or (is_open and not self.has_numbers):
            return Column(TEXT, default.value, ".")
        is_bool = "bool" in self.first and "number" not in self.first
        self._refuse(
            ["word"] if is_bool else ["word", "bool"],
            lambda text: f"{text} is not a number. Correct it, or {as_text}",
        )
        mark = self._decimal_mark(decimal, likely_mark)
        found = "bool" if is_bool else "float32" if f"fraction {mark}" in self.first else "int64"
        column = Column(default.dtype_for(np.dtype(found)), default.value, mark, is_bool)
        if default.value is None:
            self._refuse(
                ["missing"],
                lambda _: (
                    f"the value is missing. Say what to put there, as in defaults={{{name!r}: 0}}."
                ),
            )
        return column

    def may_not_fit(self, column: "Column") -> bool:
        """Whether only converting all of it can tell that it converts."""
        if column.dtype == "int64":
            return "long" in self.first or f"fraction {column.mark}" in self.first
        return column.dtype.kind in "biu" and not column.is_bool


class Column(NamedTuple):
    dtype: np.dtype[Any]
    fill: Any
    mark: str
    is_bool: bool = False

    def __call__(self, values: Any, first_row: int) -> _core.Tensor:
        if self.dtype == TEXT:
            text = pc.utf8_trim_whitespace(values)
            filled = pc.if_else(pc.equal(text, ""), self.fill, text) if self.fill else text
            return to_tensor(filled, TEXT)
        wide = pa.float64() if self.dtype.kind not in "biu" else pa.from_numpy_dtype(self.dtype)
        if self.mark == "." and self.fill is None:
            with contextlib.suppress(pa.ArrowInvalid):
                return to_tensor(values.cast(wide), self.dtype)
        text = _lowered(values)
        text = pc.if_else(pc.is_in(text, _MISSING), None, text)
        try:
            numbers = text.cast(pa.bool_()).cast(wide) if self.is_bool else self._parse(text, wide)
        except pa.ArrowInvalid:
            raise self._misfit(text, wide, first_row) from None
        if numbers.null_count:
            numbers = numbers.fill_null(pa.scalar(self.fill).cast(wide))
        return to_tensor(numbers, self.dtype)

    def _parse(self, text: Any, wide: Any) -> Any:
        if self.mark == ".":
            with contextlib.suppress(pa.ArrowInvalid):
                return text.cast(wide)
        text = pc.replace_substring_regex(text, rf"^\+|[{_OTHER_MARK[self.mark]}{_SPACERS}]", "")
        text = pc.replace_substring(pc.replace_substring(text, ",", "."), "\u2212", "-")
        if not pa.types.is_floating(wide):
            text = pc.replace_substring_regex(text, r"\.0*$", "")
        return text.cast(wide)

    def _misfit(self, text: Any, wide: Any, first_row: int) -> CellError:
        good, bad = 0, len(text)
        while bad - good > 1:
            middle = (good + bad) // 2
            try:
                self._parse(text[good:middle], wide)
                good = middle
            except pa.ArrowInvalid:
                bad = middle
        return CellError(
            first_row + good,
            f"{text[good].as_py()[:60]!r} does not fit in {self.dtype}. Give the column another "
            "dtype in defaults, such as str or np.float64.",
        )
