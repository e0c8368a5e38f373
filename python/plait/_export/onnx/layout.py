"""The primitives that take a strided part of an array, or put one into zeros."""

from collections.abc import Sequence

import numpy as np

from plait._export.onnx.basics import (
    expand_dims,
    in_wide,
    iota,
    reshape,
    size_value,
    sizes_value,
    take,
    with_size,
)
from plait._export.onnx.builder import Value
from plait._export.onnx.graph import Node
from plait._export.onnx.sizes import Shape, Size, at_least_zero


def strided(x: Value, starts: Sequence[Size], steps: Sequence[int], shape: Shape) -> Value:
    builder = x.builder
    cuts: list[tuple[Size, Size, int, int]] = []
    for axis, (start, step, count) in enumerate(zip(starts, steps, shape, strict=True)):
        end = start + step * count
        if (start, step, count) == (0, 1, x.shape[axis]):
            continue
        if step > 0:
            cuts.append((start, end, axis, step))
        elif isinstance(end, int) and isinstance(count, int):
            # ONNX counts a negative end from the back.
            cuts.append((start, end if end >= 0 else np.iinfo(np.int64).min, axis, step))
        else:
            x = take(x, iota(builder, count) * step + size_value(builder, start), axis)
    if not cuts:
        return x
    settings = [sizes_value(builder, column) for column in zip(*cuts, strict=True)]
    return builder.emit("Slice", [x, *settings], x.dtype, shape)


def flip(x: Value, axis: int) -> Value:
    starts = with_size((0,) * x.rank, axis, x.shape[axis] - 1)
    return strided(x, starts, [-1 if i == axis else 1 for i in range(x.rank)], x.shape)


def reframe(x: Value, before: Sequence[Size], shape: Shape, fill: float = 0) -> Value:
    """An array of `shape` with `x` at the offsets `before`. What overhangs it is cut off."""
    after = [size - own - start for size, own, start in zip(shape, x.shape, before, strict=True)]
    widths = [at_least_zero(width) for width in (*before, *after)]
    if any(width != 0 for width in widths):
        padded = tuple(size + widths[i] + widths[i + x.rank] for i, size in enumerate(x.shape))
        pads = sizes_value(x.builder, widths)
        x = in_wide(lambda y: y.builder.emit("Pad", [y, pads, y.like(fill)], y.dtype, padded), x)
    return strided(x, [at_least_zero(-start) for start in before], [1] * x.rank, shape)


def slice_(node: Node, x: Value) -> Value:
    return strided(x, node.starts, node.steps, node.shape)


def pad(node: Node, x: Value) -> Value:
    starts = list(node.starts)
    for axis, step in enumerate(node.steps):
        count = x.shape[axis]
        if step < 0:
            x, starts[axis] = flip(x, axis), starts[axis] + step * (count - 1)
        if abs(step) > 1 and count != 1:
            spaced = with_size(x.shape, axis, count, abs(step))
            joined = with_size(x.shape, axis, count * abs(step))
            x = reshape(reframe(expand_dims(x, axis + 1), [0] * len(spaced), spaced), joined)
    return reframe(x, starts, node.shape)
