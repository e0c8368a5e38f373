"""Reductions, running totals and sorting. ONNX does not say where NaN goes, so these see to it."""

import math
from collections.abc import Sequence

from plait._dtypes import is_float
from plait._export.onnx.basics import (
    any_true,
    cast,
    full,
    move_axis,
    ordered,
    reduce,
    reshape,
    running_sum,
    sizes_value,
    take,
    transpose,
    where,
    with_size,
)
from plait._export.onnx.builder import BOOL, FLOAT32, FLOAT64, INT32, INT64, Value
from plait._export.onnx.control_flow import repeat
from plait._export.onnx.elementwise import COMBINERS
from plait._export.onnx.graph import Node, Type
from plait._export.onnx.layout import strided
from plait._export.onnx.sizes import Size, product


def extreme(op: str, x: Value, axes: Sequence[int]) -> Value:
    """ReduceMin or ReduceMax, of floats."""
    return where(any_true(x.map("IsNaN"), axes), math.nan, reduce(op, x, axes))


def _in_a_loop(combiner: str, x: Value) -> list[Value]:
    """The total along the last axis, and the running totals along the first."""
    builder = x.builder
    rows = move_axis(x, -1, 0)

    def step(index: Value, total: Value) -> list[Value]:
        row = take(rows, index, 0)
        return [where(index.equals(0), row, COMBINERS[combiner](total, row))] * 2

    return repeat(builder, rows.shape[0], [full(builder, rows.shape[1:], 1, x.dtype)], step)


def reduction(node: Node, x: Value) -> Value:
    axes, combiner = node.axes, node.combiner
    if not axes:
        return x
    if x.dtype == BOOL:
        return any_true(x, axes) if combiner in ("sum", "max") else ~any_true(~x, axes)
    op = f"Reduce{combiner.title()}"
    if is_float(x.dtype):
        return extreme(op, x, axes) if combiner in ("min", "max") else reduce(op, x, axes)
    # ONNX Runtime adds and multiplies integers in float64, which loses digits and does not wrap.
    # The ReduceMin and ReduceMax of some of its releases are wrong beyond 31 bits.
    kept = [axis for axis in range(x.rank) if axis not in axes]
    count, length = product(node.shape), product(x.shape[axis] for axis in axes)
    lines = reshape(transpose(x, [*kept, *axes]), (count, length))
    if combiner == "sum":
        ones = full(x.builder, (length, 1), 1, INT64)
        total = x.builder.emit("MatMul", [cast(lines, INT64), ones], INT64, (count, 1))
    elif combiner == "prod":
        total = _in_a_loop(combiner, lines)[0]
    else:
        places = x.builder.emit(
            f"Arg{combiner.title()}", [ordered(lines)], INT64, (count, 1), axis=1
        )
        total = take_along_last(lines, places)
    return cast(reshape(total, node.shape), x.dtype)


def cumulative(node: Node, x: Value) -> Value:
    if node.combiner != "sum":
        return move_axis(_in_a_loop(node.combiner, x)[1], 0, -1)
    return cast(running_sum(cast(x, FLOAT64 if is_float(x.dtype) else INT64), -1), x.dtype)


def arg_reduction(node: Node, x: Value) -> Value:
    def first(op: str, y: Value) -> Value:
        return x.builder.emit(op, [y], INT64, node.shape, axis=x.rank - 1, keepdims=0)

    found = first(f"Arg{node.combiner.title()}", ordered(x))
    if not is_float(x.dtype):
        return found
    is_nan = x.map("IsNaN")
    return where(any_true(is_nan, [-1]), first("ArgMax", cast(is_nan, INT32)), found)


def take_along_last(x: Value, indices: Value) -> Value:
    return x.builder.emit("GatherElements", [x, indices], x.dtype, indices.shape, axis=-1)


def first_places(x: Value, count: Size, largest: bool) -> Value:
    """Where the `count` largest or smallest are, with NaN the largest, and ties in their order."""

    def top(keys: Value, count: Size) -> Value:
        shape = with_size(keys.shape, -1, count)
        inputs = [keys, sizes_value(x.builder, [count])]
        types = [Type(keys.dtype, shape), Type(INT64, shape)]
        return x.builder.emit_all("TopK", inputs, types, largest=int(largest))[1]

    if not is_float(x.dtype):
        return top(ordered(x), count)
    is_nan = x.map("IsNaN")
    if x.dtype == FLOAT32:
        # float64 has room for NaN above float32's infinity.
        wide = cast(x, FLOAT64)
        return top(where(is_nan, math.inf, where(wide > 1e300, 1e300, wide)), count)
    order = top(where(is_nan, 0, x), x.shape[-1])
    both = take_along_last(order, top(take_along_last(cast(is_nan, INT32), order), x.shape[-1]))
    return strided(both, [0] * x.rank, [1] * x.rank, with_size(x.shape, -1, count))


def argsort(node: Node, x: Value) -> Value:
    return first_places(x, x.shape[-1], largest=False)


def arg_largest(node: Node, x: Value) -> Value:
    return first_places(x, node.starts[0], largest=True)
