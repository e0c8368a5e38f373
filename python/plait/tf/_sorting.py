"""The ops at the top of `tf` that sort and search."""

from typing import Any, NamedTuple

import plait
from plait import Tensor, _core
from plait._core import as_operand
from plait.tf._op import op


def _is_descending(direction: str) -> bool:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction is 'ASCENDING' or 'DESCENDING', not {direction!r}.")
    return direction == "DESCENDING"


@op
def sort(values: Any, axis: int = -1, direction: str = "ASCENDING") -> Tensor:
    if _is_descending(direction) and _core.must_inline():
        # Ties keep their order, which shows only in the gradient.
        return plait.take_along_axis(values, argsort(values, axis, direction), axis)
    rising = plait.sort(values, axis)
    return plait.flip(rising, axis) if _is_descending(direction) else rising


@op
def argsort(
    values: Any, axis: int = -1, direction: str = "ASCENDING", stable: bool = False
) -> Tensor:
    """It is always stable."""
    x = as_operand(values)
    if _is_descending(direction):
        x = ~x if x.dtype.kind in "biu" else -x
    return plait.argsort(x, axis).astype("int32")


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


@op
def unique_with_counts(x: Any, out_idx: Any = "int32") -> UniqueWithCounts:
    """In the order in which they first occur."""
    vector = plait.asarray(x)
    if vector.ndim != 1:
        raise ValueError(f"unique: expected a vector, not the shape {vector.shape}.")
    found: Any = plait.unique(vector, True, True, True)
    _, firsts, places, counts = found
    order = plait.argsort(firsts)
    ids = plait.argsort(order)[places]
    return UniqueWithCounts(
        vector[firsts[order]], ids.astype(out_idx), counts[order].astype(out_idx)
    )


@op
def unique(x: Any, out_idx: Any = "int32") -> Unique:
    return Unique(*unique_with_counts(x, out_idx)[:2])


@op
def searchsorted(
    sorted_sequence: Any, values: Any, side: str = "left", out_type: Any = "int32"
) -> Tensor:
    edges, x = plait.asarray(sorted_sequence), plait.asarray(values)
    if side not in ("left", "right") or not x.ndim or edges.shape[:-1] != x.shape[:-1]:
        raise ValueError(f"searchsorted: cannot look for {x.shape} on the {side} in {edges.shape}.")
    if edges.ndim == 1:
        return plait.searchsorted(edges, x, side).astype(out_type)
    is_before = plait.less if side == "left" else plait.less_equal
    return is_before(edges[..., None, :], x[..., None]).sum(-1).astype(out_type)


__all__ = ["argsort", "searchsorted", "sort", "unique", "unique_with_counts"]
