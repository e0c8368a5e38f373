"""The sizes of a finished trace, with enough arithmetic to see where two of them cancel.

A `plait.Dim` would answer `==` with a guard. These are equal only if their formulas are.
"""

import collections
import dataclasses
import math
from collections.abc import Iterable
from typing import Any

# ("symbol", id, name), or an operation with two sizes: "floor_div", "mod", "min" or "max".
Factor = tuple[str, Any, Any]
Term = tuple[int, tuple[Factor, ...]]


@dataclasses.dataclass(frozen=True)
class Formula:
    """A sum of terms, each a coefficient and its factors. At least one has a factor."""

    terms: tuple[Term, ...]

    def __add__(self, other: "Size") -> "Size":
        return _summed([*self.terms, *_terms_of(other)])

    def __mul__(self, other: "Size") -> "Size":
        return _summed((a * b, x + y) for a, x in self.terms for b, y in _terms_of(other))

    def __sub__(self, other: "Size") -> "Size":
        return self + -other

    def __rsub__(self, other: "Size") -> "Size":
        return -self + other

    def __neg__(self) -> "Size":
        return self * -1

    __radd__ = __add__
    __rmul__ = __mul__


Size = int | Formula
Shape = tuple[Size, ...]


def _terms_of(size: Size) -> tuple[Term, ...]:
    return size.terms if isinstance(size, Formula) else ((size, ()),)


def _summed(terms: Iterable[Term]) -> Size:
    totals: dict[tuple[Factor, ...], int] = collections.defaultdict(int)
    for coefficient, factors in terms:
        totals[tuple(sorted(factors, key=repr))] += coefficient
    kept = sorted(((total, factors) for factors, total in totals.items() if total), key=repr)
    return Formula(tuple(kept)) if any(factors for _, factors in kept) else totals[()]


def read_size(terms: Any) -> Size:
    """From the form that the extension gives."""

    def read_factor(kind: str, a: Any, b: Any) -> Factor:
        return (kind, a, b) if kind == "symbol" else (kind, read_size(a), read_size(b))

    return _summed((count, tuple(read_factor(*x) for x in factors)) for count, factors in terms)


def of_factor(factor: Factor) -> Formula:
    return Formula(((1, (factor,)),))


def symbol_of(size: Size) -> Factor | None:
    """The symbol that `size` is, if it is nothing else."""
    match size:
        case Formula(((1, (factor,)),)) if factor[0] == "symbol":
            return factor
    return None


def at_least_zero(size: Size) -> Size:
    return max(size, 0) if isinstance(size, int) else of_factor(("max", size, 0))


def product(sizes: Iterable[Size]) -> Size:
    return math.prod(sizes)


def fixed(sizes: Iterable[Size]) -> list[int] | None:
    """The sizes, if all are numbers."""
    given = list(sizes)
    numbers = [size for size in given if isinstance(size, int)]
    return numbers if len(numbers) == len(given) else None


def broadcast_shape(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(next((size for size in column if size != 1), 1) for column in columns)
