"""The ops at the top of `tf` that pick elements, or write to them."""

import builtins
import math
from typing import Any

import plait
from plait import Tensor, _core
from plait._core import as_operand
from plait.tf._dtypes import exactly
from plait.tf._op import op


@op
def slice(input_: Any, begin: Any, size: Any) -> Tensor:
    """A size of -1 takes the rest of its axis."""
    x = as_operand(input_)
    starts, sizes = [], []
    for axis, (length, start, wanted) in enumerate(zip(x.shape, begin, size, strict=True)):
        count = length - start if wanted == -1 else wanted
        if isinstance(start, Tensor) and not start._is_concrete:
            # dynamic_slice would move a block that does not fit, where `take` raises. A negative
            # start must not count from the end.
            first = plait.where(start < 0, length, plait.astype(start, "int64"))
            x = plait.take(x, first + plait.arange(count, dtype="int64"), axis)
            start = 0
        elif start < 0 or start + count > length:
            raise IndexError(f"slice: {wanted} from {start} is outside an axis of {length}.")
        starts.append(start)
        sizes.append(count)
    return plait.dynamic_slice(x, starts, sizes)


@op
def gather(
    params: Any,
    indices: Any,
    validate_indices: None = None,
    axis: int | None = None,
    batch_dims: int = 0,
) -> Tensor:
    if batch_dims == 0:
        return plait.take(params, indices, axis or 0)
    x, ids = as_operand(params), as_operand(indices)
    lead = batch_dims + ids.ndim if batch_dims < 0 else batch_dims
    at = lead if axis is None else axis + x.ndim if axis < 0 else axis
    if not 0 <= lead <= min(at, ids.ndim) or at >= x.ndim:
        raise ValueError(f"gather: batch_dims={batch_dims} and axis={axis} do not fit {x.shape}.")
    before, picks, after = x.shape[:at], ids.shape[lead:], x.shape[at + 1 :]
    spread = (*ids.shape[:lead], *[1] * (at - lead), math.prod(picks), *[1] * len(after))
    return plait.take_along_axis(x, ids.reshape(spread), at).reshape((*before, *picks, *after))


@op
def gather_nd(params: Any, indices: Any, batch_dims: int = 0) -> Tensor:
    x, ids = as_operand(params), _core.checked_indices(indices)
    if not 0 <= batch_dims < ids.ndim or x.shape[:batch_dims] != ids.shape[:batch_dims]:
        raise ValueError(f"gather_nd: {x.shape} and {ids.shape} share no {batch_dims} batch axes.")
    batch = [
        plait.arange(size).reshape((size, *[1] * (ids.ndim - 2 - axis)))
        for axis, size in enumerate(ids.shape[:batch_dims])
    ]
    return x[(*batch, *plait.unstack(ids, -1))]


@op
def boolean_mask(tensor: Any, mask: Any, axis: int | None = None) -> Tensor:
    if as_operand(mask).ndim == 0:
        raise ValueError("boolean_mask: the mask cannot be a scalar.")
    return as_operand(tensor)[(*[builtins.slice(None)] * (axis or 0), plait.astype(mask, "bool"))]


@op
def where(condition: Any, x: Any = None, y: Any = None) -> Tensor:
    if x is None and y is None:
        return plait.stack(plait.nonzero(condition), 1)
    return plait.where(condition, x, y)


def _scattered(name: str, tensor: Any, indices: Any, updates: Any, how: str | None) -> Tensor:
    x, ids = plait.asarray(tensor), _core.checked_indices(indices)
    values = exactly(name, updates, x.dtype)
    if ids.ndim and values.shape != (wanted := (*ids.shape[:-1], *x.shape[ids.shape[-1] :])):
        raise ValueError(f"{name}: the updates must have the shape {wanted}, not {values.shape}.")
    return plait.scatter_update(x, ids, values, how)


@op
def tensor_scatter_nd_update(tensor: Any, indices: Any, updates: Any) -> Tensor:
    return _scattered("tensor_scatter_nd_update", tensor, indices, updates, None)


@op
def tensor_scatter_nd_add(tensor: Any, indices: Any, updates: Any) -> Tensor:
    return _scattered("tensor_scatter_nd_add", tensor, indices, updates, "add")


@op
def tensor_scatter_nd_sub(tensor: Any, indices: Any, updates: Any) -> Tensor:
    negated = -exactly("tensor_scatter_nd_sub", updates, plait.asarray(tensor).dtype)
    return _scattered("tensor_scatter_nd_sub", tensor, indices, negated, "add")


@op
def tensor_scatter_nd_max(tensor: Any, indices: Any, updates: Any) -> Tensor:
    return _scattered("tensor_scatter_nd_max", tensor, indices, updates, "max")


@op
def tensor_scatter_nd_min(tensor: Any, indices: Any, updates: Any) -> Tensor:
    return _scattered("tensor_scatter_nd_min", tensor, indices, updates, "min")


@op
def scatter_nd(indices: Any, updates: Any, shape: Any) -> Tensor:
    values = plait.asarray(updates)
    return _scattered("scatter_nd", plait.zeros(shape, values.dtype), indices, values, "add")


@op
def reverse_sequence(input: Any, seq_lengths: Any, seq_axis: int, batch_axis: int = 0) -> Tensor:
    x = plait.moveaxis(input, (batch_axis, seq_axis), (0, 1))
    lengths, steps = _core.checked_indices(seq_lengths)[:, None], plait.arange(x.shape[1])
    sources = plait.where(steps < lengths, lengths - 1 - steps, steps)
    return plait.moveaxis(gather(x, sources, batch_dims=1), (0, 1), (batch_axis, seq_axis))


@op
def dynamic_partition(data: Any, partitions: Any, num_partitions: int) -> list[Tensor]:
    # It raises for a partition that does not exist.
    ids = plait.take(plait.arange(num_partitions), _core.checked_indices(partitions), 0)
    return [as_operand(data)[ids == number] for number in range(num_partitions)]


__all__ = [
    "boolean_mask",
    "dynamic_partition",
    "gather",
    "gather_nd",
    "reverse_sequence",
    "scatter_nd",
    "slice",
    "tensor_scatter_nd_add",
    "tensor_scatter_nd_max",
    "tensor_scatter_nd_min",
    "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update",
    "where",
]
