"""What every family of ops is written with: casts, selection, shapes, sizes and checks."""

import functools
import operator
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from plait._dtypes import is_float
from plait._export.onnx.builder import (
    BOOL,
    FLOAT32,
    INT32,
    INT64,
    STRING,
    UINT64,
    Builder,
    Unsupported,
    Value,
)
from plait._export.onnx.graph import Type
from plait._export.onnx.sizes import Factor, Shape, Size, fixed, of_factor

# A larger constant is not stored a second time in another order: it may be a tied embedding.
_MOST_TRANSPOSED = 1 << 24


def cast(x: Value, dtype: np.dtype[Any]) -> Value:
    """ONNX's Cast: integers wrap, and a float must fit the integer that it becomes."""
    if x.dtype == dtype:
        return x
    if x.array is not None and x.rank == 0 and x.dtype.kind in "biu" and dtype.kind in "biu":
        return x.builder.constant(x.array.astype(dtype))
    to = onnx.helper.np_dtype_to_tensor_dtype(dtype)
    return x.builder.emit("Cast", [x], dtype, x.shape, to=to)


def widened(x: Value) -> Value:
    """In a dtype that runtimes have every kernel for. A uint64 keeps its bits, not its order."""
    if is_float(x.dtype):
        return cast(x, FLOAT32) if x.dtype.itemsize < 4 else x
    if x.dtype in (STRING, INT32):
        return x
    return cast(x, INT32 if x.dtype.itemsize < 4 else INT64)


def in_wide(formula: Callable[..., Value], *operands: Value) -> Value:
    return cast(formula(*map(widened, operands)), operands[0].dtype)


def ordered(x: Value) -> Value:
    """As `widened`, but in the same order."""
    return widened(x + (1 << 63) if x.dtype == UINT64 else x)


def in_order(formula: Callable[..., Value], *operands: Value) -> Value:
    """For a formula that picks among the elements by their order."""
    picked = cast(formula(*map(ordered, operands)), operands[0].dtype)
    return picked + (1 << 63) if picked.dtype == UINT64 else picked


def where(condition: Value, a: Any, b: Any) -> Value:
    """One of `a` and `b` may be a number."""
    typed = a if isinstance(a, Value) else b
    select = functools.partial(condition.builder.map, "Where", condition)
    return in_wide(select, typed.like(a), typed.like(b))


def size_value(builder: Builder, size: Size) -> Value:
    """An int64 scalar."""
    if isinstance(size, int):
        return builder.constant(size, INT64)
    with builder.hoisting():
        terms = []
        for coefficient, factors in size.terms:
            parts = [_factor_value(builder, factor) for factor in factors]
            if coefficient != 1 or not parts:
                parts.append(builder.constant(coefficient, INT64))
            terms.append(functools.reduce(operator.mul, parts))
        return functools.reduce(operator.add, terms)


def _factor_value(builder: Builder, factor: Factor) -> Value:
    kind, left, right = factor
    if kind == "symbol":
        if factor not in builder.symbols:
            raise Unsupported(f"the size {right}, which does not follow from its arguments.")
        return builder.symbols[factor]
    a, b = size_value(builder, left), size_value(builder, right)
    if kind in ("min", "max"):
        return where(a < b if kind == "min" else a > b, a, b)
    if not isinstance(right, int):
        b = require(b, ~b.equals(0), "a size is divided by zero")
    rest = a.map("Mod", b)
    return rest if kind == "mod" else (a - rest) / b


def sizes_value(builder: Builder, sizes: Sequence[Size]) -> Value:
    """An int64 vector."""
    if (numbers := fixed(sizes)) is not None:
        return builder.constant(numbers, INT64)
    with builder.hoisting():
        return concatenate([reshape(size_value(builder, size), (1,)) for size in sizes], 0)


def size_of(scalar: Value) -> Size:
    """A new symbol for an int64 scalar."""
    symbol = ("symbol", scalar.name, "")
    scalar.builder.symbols[symbol] = scalar
    return of_factor(symbol)


def measure(x: Value, axis: int) -> Value:
    """The length of an axis, as the runtime finds it."""
    shape = x.builder.emit("Shape", [x], INT64, (x.rank,))
    return take(shape, x.builder.constant(axis, INT64), 0)


def failure(holds: Value, message: str, location: str) -> Value:
    """An int64 zero, which cannot be computed unless `holds` is true everywhere.

    ONNX has no assertion. But an index out of range is an error, which names its node.
    """
    builder = holds.builder
    broken = cast(~holds, INT64)
    if broken.rank:
        broken = builder.emit("ReduceSum", [broken], INT64, (), keepdims=0)
    label = f"plait: {message}" + (f" (from {os.path.basename(location)})" if location else "")
    return builder.emit("Gather", [builder.constant([0], INT64), broken], INT64, (), label=label)


def require(x: Value, holds: Value, message: str) -> Value:
    """The numbers `x`, or an error when the graph runs."""
    return in_wide(operator.add, x, cast(failure(holds, message, x.builder.location), x.dtype))


def reshape(x: Value, shape: Shape) -> Value:
    builder = x.builder
    if x.shape == shape:
        return x
    x = x.base
    if x.shape == shape:
        return x
    if x.array is not None and (numbers := fixed(shape)) is not None:
        return _rearranged(x, x.array.reshape(numbers))
    free = [size for size in shape if not isinstance(size, int)]
    if len(free) == 1 and 0 not in shape:
        target = sizes_value(builder, [size if isinstance(size, int) else -1 for size in shape])
        result = builder.emit("Reshape", [x, target], x.dtype, shape)
    else:
        target = sizes_value(builder, shape)
        result = builder.emit("Reshape", [x, target], x.dtype, shape, allowzero=1)
    result.source = x
    return result


def restated(x: Value, sizes: Value) -> Value:
    """A Reshape of `x` to its own shape, which `sizes` holds."""
    return x.builder.emit("Reshape", [x, sizes], *x.type, allowzero=1)


def _rearranged(constant: Value, elements: Any) -> Value:
    is_small = elements.size <= 1
    return constant.builder.constant(elements, name="" if is_small else constant.name)


def expand_dims(x: Value, axis: int) -> Value:
    axis %= x.rank + 1
    return reshape(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def transpose(x: Value, axes: Sequence[int]) -> Value:
    if list(axes) == sorted(axes):
        return x
    if x.array is not None and x.array.size <= _MOST_TRANSPOSED:
        return _rearranged(x, x.array.transpose(axes))
    shape = tuple(x.shape[axis] for axis in axes)
    return x.builder.emit("Transpose", [x], x.dtype, shape, perm=list(axes))


def move_axis(x: Value, source: int, target: int) -> Value:
    axes = [axis for axis in range(x.rank) if axis != source % x.rank]
    axes.insert(target % x.rank, source % x.rank)
    return transpose(x, axes)


def broadcast(x: Value, shape: Shape) -> Value:
    if (1,) * (len(shape) - x.rank) + x.shape == shape:
        return reshape(x, shape)

    def expand(y: Value) -> Value:
        return x.builder.emit("Expand", [y, sizes_value(x.builder, shape)], y.dtype, shape)

    return in_wide(expand, x) if x.dtype.kind == "V" else expand(x)


def full(builder: Builder, shape: Shape, element: Any, dtype: np.dtype[Any]) -> Value:
    return broadcast(builder.constant(element, dtype), shape)


def with_size(shape: Shape, axis: int, *sizes: Size) -> Shape:
    """`shape` with `sizes` in the place of one axis."""
    axis %= len(shape)
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    first = parts[0]
    if len(parts) == 1:
        return first
    shape = with_size(first.shape, axis, sum(part.shape[axis] for part in parts))
    return first.builder.emit("Concat", parts, first.dtype, shape, axis=axis)


def iota(builder: Builder, count: Size) -> Value:
    limits = [size_value(builder, size) for size in (0, count, 1)]
    return builder.emit("Range", limits, INT64, (count,))


def take(x: Value, indices: Value, axis: int) -> Value:
    if x.dtype == STRING and axis < x.rank - 1:
        # Of each row of strings, ONNX Runtime copies only the first.
        taken = take(move_axis(x, axis, -1), indices, x.rank - 1)
        places = range(x.rank - 1, taken.rank)
        return transpose(taken, [*range(axis), *places, *range(axis, x.rank - 1)])
    shape = with_size(x.shape, axis, *indices.shape)
    return x.builder.emit("Gather", [x, indices], x.dtype, shape, axis=axis)


def reduce(op: str, x: Value, axes: Sequence[int]) -> Value:
    """One of ONNX's reductions. It drops the axes."""
    builder = x.builder
    # ONNX Runtime gives an empty array the wrong shape if an axis is counted from the end.
    axes = [axis % x.rank for axis in axes]
    shape = tuple(size for axis, size in enumerate(x.shape) if axis not in axes)
    if builder.opset < 18 and op != "ReduceSum":
        return builder.emit(op, [x], x.dtype, shape, axes=axes, keepdims=0)
    return builder.emit(op, [x, builder.constant(axes, INT64)], x.dtype, shape, keepdims=0)


def count_true(x: Value, axes: Sequence[int]) -> Value:
    return reduce("ReduceSum", cast(x, INT64), axes)


def any_true(x: Value, axes: Sequence[int]) -> Value:
    return cast(reduce("ReduceSum", cast(x, FLOAT32), axes), BOOL)


def running_sum(x: Value, axis: int) -> Value:
    return x.builder.emit("CumSum", [x, x.builder.constant(axis, INT64)], x.dtype, x.shape)


def zeros(builder: Builder, type: Type) -> Value:
    return full(builder, type.shape, "" if type.dtype == STRING else 0, type.dtype)
