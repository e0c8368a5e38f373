"""The ops at the top of `tf` that make, rearrange and index tensors."""

import builtins
import itertools
import math
import operator
from typing import Any, NamedTuple

import keras
import numpy as np

import plait
from plait import Tensor, _core
from plait._core import as_operand
from plait._dtypes import is_float
from plait._trace.convert import rows
from plait.tf._dtypes import as_dtype, exactly
from plait.tf._op import op
from plait.tf._shapes import TensorShape
from plait.tf._sizes import SizeOf, Sizes
from plait.tf.linalg import global_norm
from plait.tf.math import _root, maximum, minimum, reduce_max


def is_tensor(x: Any) -> bool:
    return isinstance(x, _core.Operand) or hasattr(type(x), "__plait_variable__")


@op
def constant(value: Any, dtype: Any = None, shape: Any = None) -> Tensor:
    x = _converted("constant", value, dtype)
    if shape is None:
        return x
    return plait.broadcast_to(x.reshape(()), shape) if x.size == 1 else x.reshape(shape)


@op
def convert_to_tensor(value: Any, dtype: Any = None, dtype_hint: Any = None) -> Tensor:
    if dtype is None and dtype_hint is not None and not hasattr(value, "dtype"):
        loses_fraction = (
            as_operand(value).dtype.kind == "f" and not as_dtype(dtype_hint).is_floating
        )
        dtype = None if loses_fraction else dtype_hint
    return _converted("convert_to_tensor", value, dtype)


def _converted(name: str, value: Any, dtype: Any) -> Tensor:
    """As in TensorFlow, NumPy's arrays are cast."""
    is_array = isinstance(value, np.ndarray | np.generic)
    return plait.asarray(value, dtype) if is_array else exactly(name, value, dtype)


@op
def cast(x: Any, dtype: Any) -> Tensor:
    return plait.asarray(x, dtype)


@op
def identity(input: Any) -> Tensor:
    return plait.asarray(input)


@op
def stop_gradient(input: Any) -> Tensor:
    return plait.stop_gradient(input)


@op
def zeros(shape: Any, dtype: Any = "float32") -> Tensor:
    return plait.zeros(shape, dtype)


@op
def ones(shape: Any, dtype: Any = "float32") -> Tensor:
    return plait.ones(shape, dtype)


@op
def fill(dims: Any, value: Any) -> Tensor:
    if (x := plait.asarray(value)).size != 1:
        raise ValueError(f"fill: the value must be a scalar, not of the shape {x.shape}.")
    return plait.broadcast_to(x.reshape(()), dims)


@op
def zeros_like(input: Any, dtype: Any = None) -> Tensor:
    x = as_operand(input)
    return (
        plait.zeros(x.shape, dtype or x.dtype) if x.dtype.hasobject else plait.zeros_like(x, dtype)
    )


@op
def ones_like(input: Any, dtype: Any = None) -> Tensor:
    return plait.ones_like(input, dtype)


def _range_through(
    arange: Any, start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: Any = None
) -> Any:
    bounds = (0, start, delta) if limit is None else (start, limit, delta)
    if dtype is None:
        # Sizes and Python's numbers count as 32 bits.
        dtype = plait.result_type(*(plait.asarray(bound) for bound in bounds))
    return arange(*bounds, dtype=dtype)


@op
def range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None) -> Any:
    is_plain = all(type(bound) in (int, float) for bound in (start, limit, delta))
    if is_plain and (limit - start) * delta < 0:
        raise ValueError(f"range: steps of {delta} lead away from {limit}, starting at {start}.")
    return _range_through(plait.arange, start, limit, delta, dtype)


rows.add_maker(range, lambda *args, **kwargs: _range_through(rows.arange, *args, **kwargs))


@op
def linspace(start: Any, stop: Any, num: Any, axis: int = 0) -> Tensor:
    dtype = plait.result_type(as_operand(start), as_operand(stop))
    return plait.linspace(
        start, stop, num, dtype=dtype if is_float(dtype) else "float64", axis=axis
    )


@op
def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
) -> Tensor:
    if is_float(as_operand(indices).dtype):
        raise TypeError("one_hot: the indices must be integers. Use tf.cast first.")
    given = [plait.asarray(value, dtype) for value in (on_value, off_value) if value is not None]
    dtype = given[0].dtype if given else dtype or "float32"
    place = -1 if axis is None else axis
    if not given:
        return plait.nn.one_hot(indices, depth, place, dtype)
    on = plait.asarray(1 if on_value is None else on_value, dtype)
    off = plait.asarray(0 if off_value is None else off_value, dtype)
    return plait.where(plait.nn.one_hot(indices, depth, place, "bool"), on, off)


@op
def sequence_mask(lengths: Any, maxlen: Any = None, dtype: Any = "bool") -> Tensor:
    positions = plait.arange(maximum(reduce_max(lengths), 0) if maxlen is None else maxlen)
    return (positions < plait.expand_dims(lengths, -1)).astype(dtype)


@op
def shape(input: Any, out_type: Any = "int32") -> Any:
    if keras.backend.is_keras_tensor(input):
        return Sizes(SizeOf(input, i) if n is None else n for i, n in enumerate(input.shape))
    sizes = as_operand(input).shape
    is_known = all(type(size) is int for size in sizes)
    return plait.asarray(sizes, out_type) if is_known else Sizes(sizes)


@op
def size(input: Any, out_type: Any = "int32") -> Any:
    count = as_operand(input).size
    return plait.asarray(count, out_type) if type(count) is int else count


@op
def rank(input: Any) -> Tensor:
    return plait.asarray(as_operand(input).ndim)


@op
def reshape(tensor: Any, shape: Any) -> Tensor:
    return plait.reshape(tensor, shape)


@op
def transpose(a: Any, perm: Any = None) -> Tensor:
    return plait.transpose(a, perm)


@op
def expand_dims(input: Any, axis: int) -> Tensor:
    return plait.expand_dims(input, axis)


@op
def squeeze(input: Any, axis: Any = None) -> Tensor:
    return plait.squeeze(input, None if isinstance(axis, list | tuple) and not axis else axis)


@op
def broadcast_to(input: Any, shape: Any) -> Tensor:
    return plait.broadcast_to(input, shape)


@op
def concat(values: Any, axis: int) -> Any:
    if is_tensor(values):
        return plait.asarray(values)
    if any(isinstance(part, Sizes) for part in values):
        return Sizes(itertools.chain(*values))
    return plait.concatenate(values, axis)


@op
def stack(values: Any, axis: int = 0) -> Any:
    if any(isinstance(part, plait.Dim | SizeOf) for part in values):
        return Sizes(values)
    return plait.stack(values, axis) if len(values) else plait.zeros([0])


@op
def unstack(value: Any, num: int | None = None, axis: int = 0) -> list[Any]:
    parts = list(value) if isinstance(value, Sizes) else plait.unstack(plait.asarray(value), axis)
    if num not in (None, len(parts)):
        raise ValueError(f"unstack: axis {axis} has {len(parts)} slices, not {num}.")
    return parts


@op
def split(value: Any, num_or_size_splits: Any, axis: int = 0) -> list[Tensor]:
    """A list gives the parts' sizes, one of which may be -1."""
    x = plait.asarray(value)
    if as_operand(num_or_size_splits).ndim == 0:
        return plait.split(x, operator.index(num_or_size_splits), axis)
    sizes = list(map(operator.index, num_or_size_splits))
    rest = x.shape[axis] - sum(size for size in sizes if size != -1)
    if sizes.count(-1) > 1 or (rest < 0 if -1 in sizes else rest != 0):
        raise ValueError(f"split: the sizes {sizes} do not add up to {x.shape[axis]}.")
    ends = itertools.accumulate(rest if size == -1 else size for size in sizes[:-1])
    return plait.split(x, list(ends), axis)


@op
def tile(input: Any, multiples: Any) -> Tensor:
    if len(multiples) != len(shape := as_operand(input).shape):
        raise ValueError(f"tile: {shape} needs a multiple for each axis, not {len(multiples)}.")
    return plait.tile(input, multiples)


@op
def repeat(input: Any, repeats: Any, axis: int | None = None) -> Tensor:
    return plait.repeat(input, repeats, axis)


@op
def pad(tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0) -> Tensor:
    widths = paddings.tolist() if hasattr(paddings, "tolist") else paddings
    x, how = as_operand(tensor), mode.lower()
    if how not in ("constant", "reflect", "symmetric"):
        raise ValueError(f"pad: mode is 'CONSTANT', 'REFLECT' or 'SYMMETRIC', not {mode!r}.")
    if len(widths) != x.ndim:
        raise ValueError(f"pad: {x.shape} needs a pair of widths for each axis, not {widths}.")
    for length, pair in zip(x.shape, widths, strict=True) if how != "constant" else ():
        if any(width and width > length - (how == "reflect") for width in pair):
            raise ValueError(f"pad: {mode} cannot add {list(pair)} to an axis of {length}.")
    is_blank = x.dtype.hasobject and type(constant_values) is int
    return plait.pad(x, widths, how, "" if is_blank else constant_values)


@op
def reverse(tensor: Any, axis: Any) -> Tensor:
    return plait.flip(tensor, axis)


@op
def roll(input: Any, shift: Any, axis: Any) -> Tensor:
    return plait.roll(input, shift, axis)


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


@op
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any) -> Any:
    """At a bound the slope is 1."""
    x = as_operand(t)
    capped = x if clip_value_max is None else minimum(x, clip_value_max)
    clipped = capped if clip_value_min is None else maximum(capped, clip_value_min)
    if clipped.shape != x.shape:
        raise ValueError(f"clip_by_value: the bounds would broadcast {x.shape} to {clipped.shape}.")
    return clipped


@op
def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None) -> Tensor:
    squares = plait.sum(plait.square(t), axes, keepdims=True)
    return plait.divide(plait.multiply(t, clip_norm), maximum(_root(squares), clip_norm))


@op
def clip_by_global_norm(t_list: Any, clip_norm: Any, use_norm: Any = None) -> tuple[list[Any], Any]:
    norm = global_norm(t_list) if use_norm is None else use_norm
    # As in TensorFlow, an infinite norm gives NaN, which shows that something went wrong.
    scale = plait.divide(clip_norm, plait.maximum(norm, clip_norm)) + (norm - norm)
    return [None if t is None else plait.multiply(t, scale) for t in t_list], norm


@op
def to_hash_bucket_fast(input: Any, num_buckets: int) -> Tensor:
    return _core.hash_ids("to_hash_bucket_fast", input, num_buckets, False)


@op
def meshgrid(*args: Any, indexing: str = "xy") -> list[Tensor]:
    return plait.meshgrid(*map(plait.asarray, args), indexing=indexing)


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


@op
def ensure_shape(x: Any, shape: Any) -> Tensor:
    tensor = plait.asarray(x)
    TensorShape(tensor.shape).assert_is_compatible_with(shape)
    return tensor


@op
def bitcast(input: Any, type: Any) -> Tensor:
    """A narrower dtype adds a last axis, and a wider one takes it away."""
    x, size = plait.asarray(input), as_dtype(type).size
    if x.dtype.itemsize > size:
        return plait.view(x[..., None], type)
    if x.dtype.itemsize < size and x.shape[-1:] != (size // x.dtype.itemsize,):
        raise ValueError(f"bitcast: the last axis of {x.shape} does not hold one {as_dtype(type)}.")
    return plait.view(x, type)[..., 0] if x.dtype.itemsize < size else plait.view(x, type)


@op
def saturate_cast(value: Any, dtype: Any) -> Tensor:
    x, target = plait.asarray(value), as_dtype(dtype)
    source = as_dtype(x.dtype)
    result = x.astype(dtype)
    if float(source.min) < float(target.min):
        result = plait.where(x <= target.min, plait.asarray(target.min, dtype), result)
    if float(source.max) > float(target.max):
        result = plait.where(x >= target.max, plait.asarray(target.max, dtype), result)
    return result


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    a, b = TensorShape(shape_x), TensorShape(shape_y)
    if a.rank is None or b.rank is None:
        return TensorShape(None)
    sizes = []
    for pair in itertools.zip_longest(a[::-1], b[::-1], fillvalue=1):
        if len(known := set(pair) - {None, 1}) > 1:
            raise ValueError(f"broadcast_static_shape: {a} and {b} do not broadcast.")
        sizes.append(known.pop() if known else None if None in pair else 1)
    return TensorShape(sizes[::-1])


@op
def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Any:
    x, y = (plait.broadcast_to(False, sizes) for sizes in (shape_x, shape_y))
    return shape(x & y)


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
    return [as_operand(data)[ids == number] for number in builtins.range(num_partitions)]


__all__ = [
    "argsort",
    "bitcast",
    "boolean_mask",
    "broadcast_dynamic_shape",
    "broadcast_static_shape",
    "broadcast_to",
    "cast",
    "clip_by_global_norm",
    "clip_by_norm",
    "clip_by_value",
    "concat",
    "constant",
    "convert_to_tensor",
    "dynamic_partition",
    "ensure_shape",
    "expand_dims",
    "fill",
    "gather",
    "gather_nd",
    "identity",
    "is_tensor",
    "linspace",
    "meshgrid",
    "one_hot",
    "ones",
    "ones_like",
    "pad",
    "range",
    "rank",
    "repeat",
    "reshape",
    "reverse",
    "reverse_sequence",
    "roll",
    "saturate_cast",
    "scatter_nd",
    "searchsorted",
    "sequence_mask",
    "shape",
    "size",
    "slice",
    "sort",
    "split",
    "squeeze",
    "stack",
    "stop_gradient",
    "tensor_scatter_nd_add",
    "tensor_scatter_nd_max",
    "tensor_scatter_nd_min",
    "tensor_scatter_nd_sub",
    "tensor_scatter_nd_update",
    "tile",
    "transpose",
    "unique",
    "unique_with_counts",
    "unstack",
    "where",
    "zeros",
    "zeros_like",
]
