"""Splits, and slices of them such as `train[:80%]+test[10:]`."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

_PART = re.compile(r"([\w-]+)(?:\[([^]]+)\])?")
_BOUND = re.compile(r"(-?\d[\d_]*(?:\.\d+(?=%))?)(%|shard)?")


class Split:
    TRAIN = "train"
    TEST = "test"
    VALIDATION = "validation"
    ALL = "all"


class Piece(NamedTuple):
    """Consecutive records of one file."""

    path: Path
    skip: int
    take: int


@dataclass(frozen=True)
class SplitInfo:
    name: str
    pieces: tuple[Piece, ...]
    num_bytes: int = 0

    @property
    def shard_lengths(self) -> list[int]:
        return [piece.take for piece in self.pieces]

    @property
    def num_examples(self) -> int:
        return sum(self.shard_lengths)

    @property
    def num_shards(self) -> int:
        return len(self.pieces)

    @property
    def filenames(self) -> list[str]:
        return [piece.path.name for piece in self.pieces]

    def __repr__(self) -> str:
        return f"<SplitInfo num_examples={self.num_examples}, num_shards={self.num_shards}>"

    def between(self, start: int, end: int) -> list[Piece]:
        pieces = []
        for path, skip, take in self.pieces:
            if (count := min(end, take) - max(start, 0)) > 0:
                pieces.append(Piece(path, skip + max(start, 0), count))
            start, end = start - take, end - take
        return pieces


@dataclass(frozen=True)
class EvenSplit:
    split: str
    count: int
    index: int
    drop_remainder: bool

    def of(self, start: int, end: int) -> tuple[int, int]:
        each, left = divmod(end - start, self.count)
        left = 0 if self.drop_remainder else left
        first, last = (start + each * i + min(i, left) for i in (self.index, self.index + 1))
        return first, last


def even_splits(split: str, n: int, *, drop_remainder: bool = False) -> list[EvenSplit]:
    """`n` parts of `split` that do not overlap, and whose sizes differ by one at most."""
    if n < 1:
        raise ValueError(f"even_splits: n must be 1 or more, not {n}.")
    return [EvenSplit(split, n, index, drop_remainder) for index in range(n)]


def _bounds(split: SplitInfo, part: str, selector: str | None) -> tuple[int, int]:
    total, texts = split.num_examples, (selector or ":").split(":")
    given = [_BOUND.fullmatch(text) for text in texts if text]
    units = {bound[2] for bound in given if bound}
    if (
        not all(given)
        or len(units) > 1
        or (len(texts) != 2 and (len(texts), units) != (1, {"shard"}))
    ):
        raise ValueError(
            f"cannot read the split {part!r}. Write it as train[:80%], train[10:20] or train[1shard]."
        )
    numbers: list[Any] = [float(text.rstrip("%shard")) if text else None for text in texts]
    if units == {"shard"}:
        shards = range(split.num_shards)
        bounds = [None if number is None else int(number) for number in numbers]
        if len(bounds) == 1 and not -len(shards) <= numbers[0] < len(shards):
            raise ValueError(f"{part!r} is not among the split's {len(shards)} shards.")
        picked = shards[slice(*bounds)] if len(bounds) == 2 else shards[bounds[0] :][:1]
        edges = [0, *itertools.accumulate(split.shard_lengths)]
        return edges[picked.start], edges[picked.stop]
    start, end = (
        default if x is None else round(x * total / 100) if units == {"%"} else int(x)
        for x, default in zip(numbers, (0, total), strict=True)
    )
    if max(abs(start), abs(end)) > total:
        raise ValueError(f"{part!r} reaches beyond the split's {total} examples.")
    return start + total * (start < 0), end + total * (end < 0)


class Splits(dict[str, SplitInfo]):
    """By name. Any slice can be looked up too."""

    @property
    def total_num_examples(self) -> int:
        return sum(split.num_examples for split in self.values())

    def __missing__(self, key: Any) -> SplitInfo:
        text = key.split if isinstance(key, EvenSplit) else key
        if not isinstance(text, str):
            raise TypeError(f"a split must be a string such as 'train[:80%]', not {key!r}.")
        pieces = []
        for part in self if text == Split.ALL else text.replace(" ", "").split("+"):
            if not (match := _PART.fullmatch(part)) or match[1] not in self:
                raise ValueError(f"there is no split {part!r}. The dataset has {list(self)}.")
            bounds = _bounds(self[match[1]], part, match[2])
            pieces += self[match[1]].between(*(key.of(*bounds) if text is not key else bounds))
        return SplitInfo(text, tuple(pieces))
