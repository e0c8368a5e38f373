"""The ops at the top of `tf` that make, rearrange and index tensors."""

import builtins
import itertools
import math
import operator
from typing import Any

import keras

import plait
from plait import Tensor, _core
from plait._core import as_operand
from plait._trace.convert import rows
from plait.tf._op import op
from plait.tf._sizes import SizeOf, Sizes
from plait.tf.linalg import global_norm


def is_tensor(x: Any) -> bool:
    return isinstance(x, _core.Operand) or hasattr(type(x), "__plait_variable__")


@op
def constant(value: Any, dtype: Any = None, shape: Any = None) -> Tensor:
    x = plait.asarray(value, dtype)
    if shape is None:
        return x
    return plait.broadcast_to(x.reshape(()), shape) if x.size == 1 else x.reshape(shape)


@op
def convert_to_tensor(value: Any, dtype: Any = None, dtype_hint: Any = None) -> Tensor:
    if dtype is None and dtype_hint is not None and not hasattr(value, "dtype"):
        loses_fraction = as_operand(value).dtype.kind == "f" and not _is_float(dtype_hint)
        dtype = None if loses_fraction else dtype_hint
    return plait.asarray(value, dtype)


def _is_float(dtype: Any) -> bool:
    return "float" in _core.as_dtype(dtype).name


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
    return plait.broadcast_to(plait.asarray(value), dims)


@op
def zeros_like(input: Any, dtype: Any = None) -> Tensor:
    return plait.zeros_like(input, dtype)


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
    return _range_through(plait.arange, start, limit, delta, dtype)


rows.add_maker(range, lambda *args, **kwargs: _range_through(rows.arange, *args, **kwargs))


@op
def linspace(start: Any, stop: Any, num: Any, axis: int = 0) -> Tensor:
    dtype = plait.result_type(as_operand(start), as_operand(stop))
    return plait.linspace(
        start, stop, num, dtype=dtype if _is_float(dtype) else "float64", axis=axis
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
    positions = plait.arange(plait.max(lengths) if maxlen is None else maxlen)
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
    return plait.squeeze(input, axis)


@op
def broadcast_to(input: Any, shape: Any) -> Tensor:
    return plait.broadcast_to(input, shape)


@op
def concat(values: Any, axis: int) -> Any:
    if any(isinstance(part, Sizes) for part in values):
        return Sizes(itertools.chain(*values))
    return plait.concatenate(values, axis)


@op
def stack(values: Any, axis: int = 0) -> Any:
    if any(isinstance(part, plait.Dim | SizeOf) for part in values):
        return Sizes(values)
    return plait.stack(values, axis)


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
    return plait.tile(input, multiples)


@op
def repeat(input: Any, repeats: Any, axis: int | None = None) -> Tensor:
    return plait.repeat(input, repeats, axis)


@op
def pad(tensor: Any, paddings: Any, mode: str = "CONSTANT", constant_values: Any = 0) -> Tensor:
    widths = paddings.tolist() if hasattr(paddings, "tolist") else paddings
    return plait.pad(tensor, widths, mode.lower(), constant_values)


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
def gather_nd(params: Any, indices: Any) -> Tensor:
    return as_operand(params)[tuple(plait.unstack(indices, -1))]


@op
def boolean_mask(tensor: Any, mask: Any, axis: int | None = None) -> Tensor:
    return as_operand(tensor)[(*[builtins.slice(None)] * (axis or 0), plait.astype(mask, "bool"))]


@op
def where(condition: Any, x: Any = None, y: Any = None) -> Tensor:
    if x is None and y is None:
        return plait.stack(plait.nonzero(condition), 1)
    return plait.where(condition, x, y)


@op
def tensor_scatter_nd_update(tensor: Any, indices: Any, updates: Any) -> Tensor:
    return plait.scatter_update(tensor, indices, updates)


@op
def tensor_scatter_nd_add(tensor: Any, indices: Any, updates: Any) -> Tensor:
    return plait.scatter_update(tensor, indices, updates, "add")


@op
def scatter_nd(indices: Any, updates: Any, shape: Any) -> Tensor:
    values = plait.asarray(updates)
    return plait.scatter_update(plait.zeros(shape, values.dtype), indices, values, "add")


def _is_descending(direction: str) -> bool:
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction is 'ASCENDING' or 'DESCENDING', not {direction!r}.")
    return direction == "DESCENDING"


@op
def sort(values: Any, axis: int = -1, direction: str = "ASCENDING") -> Tensor:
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
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any) -> Tensor:
    return plait.clip(t, clip_value_min, clip_value_max)


@op
def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None) -> Tensor:
    squares = plait.sum(plait.square(t), axes, keepdims=True)
    # The root's slope is infinite at zero.
    length = plait.sqrt(plait.where(squares > 0, squares, 1))
    return plait.multiply(t, clip_norm) / plait.maximum(length, clip_norm)


@op
def clip_by_global_norm(t_list: Any, clip_norm: Any, use_norm: Any = None) -> tuple[list[Any], Any]:
    norm = global_norm(t_list) if use_norm is None else use_norm
    # As in TensorFlow, an infinite norm gives NaN, which shows that something went wrong.
    scale = plait.divide(clip_norm, plait.maximum(norm, clip_norm)) + (norm - norm)
    return [None if t is None else plait.multiply(t, scale) for t in t_list], norm


@op
def to_hash_bucket_fast(input: Any, num_buckets: int) -> Tensor:
    return _core.hash_ids("to_hash_bucket_fast", input, num_buckets, False)


__all__ = [
    "argsort",
    "boolean_mask",
    "broadcast_to",
    "cast",
    "clip_by_global_norm",
    "clip_by_norm",
    "clip_by_value",
    "concat",
    "constant",
    "convert_to_tensor",
    "expand_dims",
    "fill",
    "gather",
    "gather_nd",
    "identity",
    "is_tensor",
    "linspace",
    "one_hot",
    "ones",
    "ones_like",
    "pad",
    "range",
    "rank",
    "repeat",
    "reshape",
    "reverse",
    "roll",
    "scatter_nd",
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
    "tensor_scatter_nd_update",
    "tile",
    "transpose",
    "unstack",
    "where",
    "zeros",
    "zeros_like",
]
