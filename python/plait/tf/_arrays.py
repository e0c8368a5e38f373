"""The ops at the top of `tf` that make, convert and rearrange tensors."""

import itertools
import operator
from typing import Any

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
from plait.tf.math import maximum, reduce_max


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
def to_hash_bucket_fast(input: Any, num_buckets: int) -> Tensor:
    return _core.hash_ids("to_hash_bucket_fast", input, num_buckets, False)


@op
def meshgrid(*args: Any, indexing: str = "xy") -> list[Tensor]:
    return plait.meshgrid(*map(plait.asarray, args), indexing=indexing)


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


__all__ = [
    "bitcast",
    "broadcast_dynamic_shape",
    "broadcast_static_shape",
    "broadcast_to",
    "cast",
    "concat",
    "constant",
    "convert_to_tensor",
    "ensure_shape",
    "expand_dims",
    "fill",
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
    "roll",
    "saturate_cast",
    "sequence_mask",
    "shape",
    "size",
    "split",
    "squeeze",
    "stack",
    "stop_gradient",
    "tile",
    "transpose",
    "unstack",
    "zeros",
    "zeros_like",
]
