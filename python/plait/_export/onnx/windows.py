"""Products, and the convolutions and pools that ONNX has ops for.

The traced graph has a convolution as patches and a product, so these look at what made their
operands. The patches are then unused, and never reach the file. ONNX's images have their channels
first, and runtimes cancel the transposes between one op and the next.
"""

import math
from collections.abc import Sequence
from typing import Any

from plait._dtypes import is_float
from plait._export.onnx import patches
from plait._export.onnx.basics import (
    cast,
    move_axis,
    reduce,
    reshape,
    transpose,
    with_size,
)
from plait._export.onnx.builder import FLOAT32, INT64, Value
from plait._export.onnx.control_flow import branch
from plait._export.onnx.graph import Node
from plait._export.onnx.layout import reframe
from plait._export.onnx.sizes import Shape, Size, fixed, product


def _is_supported(image: Value) -> bool:
    """ONNX Runtime has these ops only for float32, and pools along three axes at most."""
    is_sized = isinstance(image.shape[-1], int) and 0 not in image.shape
    return image.dtype == FLOAT32 and 3 <= image.rank <= 5 and is_sized


def _on_image(
    op: str, image: Value, others: Sequence[Value], shape: Shape, **settings: Any
) -> Value:
    inputs = [move_axis(image, -1, 1), *others]
    moved = (shape[0], shape[-1], *shape[1:-1])
    result = move_axis(image.builder.emit(op, inputs, FLOAT32, moved, **settings), 1, -1)
    result.is_image = True
    return result


def _spans(node: Node, positions: Shape) -> list[Size]:
    """How much of each axis the window covers, padding included."""
    axes = zip(positions, node.strides, node.window, node.dilations, strict=True)
    return [(count - 1) * stride + (size - 1) * gap + 1 for count, stride, size, gap in axes]


def _is_all(x: Value, number: float) -> bool:
    if made := x.made_by("Broadcast"):
        return _is_all(made[1][0], number)
    array = made[0].array if (made := x.made_by("Constant")) else x.array
    return array is not None and bool((array == number).all())


def _without_zeros(image: Value, before: Shape) -> tuple[Value, Shape]:
    """An image without the zeros that were joined to its edges, and the padding that stands in."""
    made = image.made_by("Concatenate")
    if not made or made[0].shape != image.shape or not 0 < made[0].axes[0] < image.rank - 1:
        return image, before
    axis, parts = made[0].axes[0], made[1]
    kept = [i for i, part in enumerate(parts) if not _is_all(part, 0)]
    if len(kept) != 1 or not _is_supported(parts[kept[0]]):
        return image, before
    width = sum(part.shape[axis] for part in parts[: kept[0]])
    return _without_zeros(parts[kept[0]], with_size(before, axis - 1, before[axis - 1] + width))


def _slide(
    op: str, node: Node, image: Value, others: Sequence[Value], shape: Shape, **settings: Any
) -> Value:
    spans = _spans(node, shape[1:-1])
    image, starts = _without_zeros(image, node.starts) if op == "Conv" else (image, node.starts)
    axes = zip(spans, image.shape[1:-1], starts, node.strides, strict=True)
    after = []
    for span, length, before, stride in axes:
        width = span - length - before
        # ONNX itself leaves out a rest that is shorter than a stride.
        after.append(0 if isinstance(width, int) and -stride < width < 0 else width)
    pads = fixed([*starts, *after])
    # A pool's padding must be narrower than its window.
    limits = node.window * 2 if op != "Conv" else [math.inf] * 2 * len(spans)
    if pads and all(0 <= pad < limit for pad, limit in zip(pads, limits, strict=True)):
        settings["pads"] = pads
    else:
        framed = (image.shape[0], *spans, image.shape[-1])
        image = reframe(image, (0, *starts, 0), framed, -math.inf if op == "MaxPool" else 0)
    if max(node.dilations) > 1:
        settings["dilations"] = node.dilations
    return _on_image(
        op, image, others, shape, kernel_shape=node.window, strides=node.strides, **settings
    )


def _as_kernel(filter: Value, window: Sequence[int], channels: Size, filters: Size) -> Value:
    """From (taps..., channels, filters) to ONNX's (filters, channels, taps...)."""
    rank = len(window)
    return transpose(reshape(filter, (*window, channels, filters)), [rank + 1, rank, *range(rank)])


def _convolution(a: Value, b: Value) -> Value | None:
    """Patches of (rows, taps * channels), times a filter."""
    if not (made := a.made_by("Unfold")) or a.rank != 2 or not isinstance(b.shape[1], int):
        return None
    unfold, (image,) = made
    if not _is_supported(image) or a.shape[1] != product(unfold.shape[-2:]):
        return None
    kernel = _as_kernel(b, unfold.window, image.shape[-1], b.shape[1])
    return _slide("Conv", unfold, image, [kernel], (*unfold.shape[:-2], b.shape[1]))


def _grouped_convolution(a: Value, b: Value) -> Value | None:
    """Patches of (rows, taps, groups, channels) with the groups moved first, times filters."""
    if not (moved := a.made_by("Transpose")) or moved[0].axes != (2, 0, 1, 3):
        return None
    (split,) = moved[1]
    if not (made := split.made_by("Unfold")):
        return None
    unfold, (image,) = made
    rows, taps, groups, each = split.shape
    if (
        not _is_supported(image)
        or fixed(b.shape) is None
        or (taps, groups * each) != unfold.shape[-2:]
        or a.shape != (groups, rows, taps * each)
    ):
        return None
    filters = b.shape[2]
    kernel = _as_kernel(transpose(b, (1, 0, 2)), unfold.window, each, groups * filters)
    shape = (*unfold.shape[:-2], groups * filters)
    result = _slide("Conv", unfold, image, [kernel], shape, group=groups)
    return transpose(reshape(result, (rows, groups, filters)), (1, 0, 2))


def matmul(node: Node, a: Value, b: Value) -> Value:
    if result := _convolution(a, b) or _grouped_convolution(a, b):
        return reshape(result, node.shape)
    if a.rank == 2 and a.base.rank > 2 and a.base.shape[-1] == a.shape[1]:
        # plait made one tall matrix of it, which ONNX does not need.
        a = a.base
    shape = with_size(a.shape, -1, b.shape[-1])
    if a.is_image and _is_supported(a) and b.rank == 2 and b.array is not None:
        window = [1] * (a.rank - 2)
        kernel = _as_kernel(b, window, *b.shape)
        result = _on_image("Conv", a, [kernel], shape, kernel_shape=window)
    else:
        wide = a.dtype if is_float(a.dtype) else INT64
        result = a.builder.emit("MatMul", [cast(a, wide), cast(b, wide)], wide, shape)
    return reshape(cast(result, node.dtype), node.shape)


def fold(node: Node, values: Value) -> Value:
    """Of a product, it is a transposed convolution."""
    made = values.made_by("Matmul")
    if not made or made[0].shape[1:] != (product(values.shape[-2:]),):
        return patches.fold(node, values)
    a, b = made[1]
    image = reshape(a, (*values.shape[:-2], a.shape[1]))
    if not _is_supported(image) or fixed(b.shape) is None:
        return patches.fold(node, values)
    kernel = move_axis(reshape(b, (b.shape[0], *node.window, node.shape[-1])), -1, 1)
    whole = (node.shape[0], *_spans(node, image.shape[1:-1]), node.shape[-1])
    settings = {"kernel_shape": node.window, "strides": node.strides, "dilations": node.dilations}
    result = _on_image("ConvTranspose", image, [kernel], whole, **settings)
    result = reframe(result, (0, *(-start for start in node.starts), 0), node.shape)
    result.is_image = True
    return result


def window_dot(node: Node, image: Value, filter: Value) -> Value:
    if not _is_supported(image):
        return patches.window_dot(node, image, filter)
    if max(node.dilations) == 1 and _is_all(filter, 1):
        mean = _slide("AveragePool", node, image, [], node.shape, count_include_pad=1)
        return mean * math.prod(node.window)
    channels = image.shape[-1]
    kernel = _as_kernel(filter, node.window, 1, channels)
    return _slide("Conv", node, image, [kernel], node.shape, group=channels)


def window_max(node: Node, image: Value) -> Value:
    if not _is_supported(image):
        return patches.window_max(node, image)
    # MaxPool may pass over NaN and minus infinity, so it serves only where the sum has neither.
    is_plain = reduce("ReduceSum", image, range(image.rank)) > -math.inf
    pooled = _slide("MaxPool", node, image, [], node.shape)
    (result,) = branch(is_plain, lambda: [pooled], lambda: [patches.window_max(node, image)])
    result.is_image = True
    return result
