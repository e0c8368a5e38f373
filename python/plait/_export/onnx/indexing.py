"""Gather and Scatter, whose indexed axis comes after batch axes that the indices share."""

import math

from plait._dtypes import is_float
from plait._export.onnx.basics import (
    broadcast,
    cast,
    expand_dims,
    full,
    in_order,
    in_wide,
    iota,
    reshape,
    size_value,
    take,
    where,
)
from plait._export.onnx.builder import Value
from plait._export.onnx.graph import Node
from plait._export.onnx.sizes import product

_REDUCTIONS = {"sum": "add", "prod": "mul", "min": "min", "max": "max", "replace": "none"}


def _flat_rows(table: Value, indices: Value, axis: int) -> Value:
    """For each index, its row when the table's axes up to `axis` are one."""
    builder, length = table.builder, table.shape[axis]
    # This checks the indices, and turns the negative ones.
    rows = take(iota(builder, length), indices, 0)
    if axis > 0:
        batch = table.shape[:axis]
        offsets = iota(builder, product(batch)) * size_value(builder, length)
        rows = rows + reshape(offsets, batch + (1,) * (indices.rank - axis))
    return rows


def gather(node: Node, table: Value, indices: Value) -> Value:
    axis = node.axes[0]
    if axis == 0:
        return take(table, indices, 0)
    flat = reshape(table, (product(table.shape[: axis + 1]), *table.shape[axis + 1 :]))
    return take(flat, _flat_rows(table, indices, axis), 0)


def scatter_elements(
    combiner: str, table: Value, places: Value, updates: Value, axis: int
) -> Value:
    builder = table.builder
    inputs = [table, broadcast(places, updates.shape), updates]
    if combiner == "replace":
        return builder.emit("ScatterElements", inputs, *table.type, axis=axis)
    builder.need_opset(18 if combiner in ("min", "max") else 16, "a scatter that combines")
    return builder.emit(
        "ScatterElements", inputs, *table.type, axis=axis, reduction=_REDUCTIONS[combiner]
    )


def scatter(node: Node, table: Value, indices: Value, updates: Value) -> Value:
    builder, axis, combiner = table.builder, node.axes[0], node.combiner
    count, width = product(indices.shape), product(table.shape[axis + 1 :])
    rows = reshape(_flat_rows(table, indices, axis), (count,))
    table = reshape(table, (product(table.shape[: axis + 1]), width))
    updates = reshape(updates, (count, width))

    def combine(old: Value, new: Value, how: str = combiner) -> Value:
        return scatter_elements(how, old, expand_dims(rows, 1), new, 0)

    if combiner == "replace":
        # ONNX does not say which of a row's updates wins, so each becomes the last.
        nowhere = full(builder, table.shape[:1], 0, rows.dtype)
        last = scatter_elements("max", nowhere, rows, iota(builder, count), 0)
        result = in_wide(combine, table, take(updates, take(last, rows, 0), 0))
    elif combiner in ("sum", "prod"):
        result = in_wide(combine, table, updates)
    else:
        result = in_order(combine, table, updates)
        if is_float(table.dtype):
            old, new = (cast(x.map("IsNaN"), x.dtype) for x in (table, updates))
            result = where(combine(old, new, "sum") > 0, math.nan, result)
    return reshape(result, node.shape)
