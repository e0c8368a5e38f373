"""Every window op of src/core/window.h, by gathering the patches of an image or summing them.

It serves any dtype and sizes. windows.py has the faster forms that ONNX's own ops allow.
"""

import math

from plait._export.onnx.basics import (
    cast,
    concatenate,
    expand_dims,
    full,
    iota,
    reduce,
    reshape,
    running_sum,
    size_value,
    take,
    where,
)
from plait._export.onnx.builder import INT64, Builder, Value
from plait._export.onnx.graph import Node
from plait._export.onnx.indexing import scatter_elements
from plait._export.onnx.layout import strided
from plait._export.onnx.reductions import extreme
from plait._export.onnx.sizes import Shape, product


def _pixels(builder: Builder, node: Node, lengths: Shape, positions: Shape) -> Value:
    """The pixel under each tap at each position. Padding is one more pixel after the last."""
    rank = len(lengths)
    pixel, is_inside = builder.constant(0, INT64), builder.constant(True)
    for axis, length in enumerate(lengths):
        ones = (1,) * (rank - 1 - axis)
        starts = iota(builder, positions[axis]) * node.strides[axis]
        taps = iota(builder, node.window[axis]) * node.dilations[axis]
        at = reshape(starts, (positions[axis], *ones, *(1,) * rank))
        at = at + reshape(taps - size_value(builder, node.starts[axis]), (node.window[axis], *ones))
        is_inside = is_inside & (at >= 0) & (at < size_value(builder, length))
        pixel = pixel * size_value(builder, length) + at
    pixel = where(is_inside, pixel, size_value(builder, product(lengths)))
    return reshape(pixel, (*positions, math.prod(node.window)))


def unfold(node: Node, image: Value, positions: Shape, fill: float = 0) -> Value:
    batch, lengths, channels = image.shape[0], image.shape[1:-1], image.shape[-1]
    padding = full(image.builder, (batch, 1, channels), fill, image.dtype)
    flat = concatenate([reshape(image, (batch, product(lengths), channels)), padding], 1)
    return take(flat, _pixels(image.builder, node, lengths, positions), 1)


def fold(node: Node, patches: Value) -> Value:
    builder = patches.builder
    batch, lengths, channels = node.shape[0], node.shape[1:-1], node.shape[-1]
    pixels = _pixels(builder, node, lengths, patches.shape[1:-2])
    count, area = product(pixels.shape), product(lengths)
    sums = scatter_elements(
        "sum",
        full(builder, (batch, area + 1, channels), 0, patches.dtype),
        reshape(pixels, (1, count, 1)),
        reshape(patches, (batch, count, channels)),
        1,
    )
    return reshape(strided(sums, [0] * 3, [1] * 3, (batch, area, channels)), node.shape)


def window_max(node: Node, image: Value) -> Value:
    return extreme("ReduceMax", unfold(node, image, node.shape[1:-1], -math.inf), [-2])


def window_route(node: Node, image: Value, maxima: Value, values: Value) -> Value:
    positions = maxima.shape[1:-1]
    is_nan = unfold(node, image.map("IsNaN"), positions)
    is_top = is_nan | unfold(node, image, positions, math.nan).equals(expand_dims(maxima, -2))
    is_first = is_top & running_sum(cast(is_top, INT64), -2).equals(1)
    return fold(node, where(is_first, expand_dims(values, -2), 0))


def window_dot(node: Node, image: Value, filter: Value) -> Value:
    return reduce("ReduceSum", unfold(node, image, node.shape[1:-1]) * filter, [-2])


def window_spread(node: Node, values: Value, filter: Value) -> Value:
    return fold(node, expand_dims(values, -2) * filter)


def window_filter(node: Node, image: Value, values: Value) -> Value:
    products = unfold(node, image, values.shape[1:-1]) * expand_dims(values, -2)
    return reduce("ReduceSum", products, range(image.rank - 1))
