"""The convolutions and pools of `tf.nn`."""

import functools
import operator
from typing import Any

import plait
from plait import Tensor, nn
from plait._core import as_operand
from plait.tf._op import Op, _named, op


def _layout(name: str, x: Tensor, data_format: str | None, axes: int | None) -> str:
    if x.ndim < 3 or axes not in (None, x.ndim - 2):
        raise ValueError(f"{name}: expected a batch, {axes} axes and channels, not {x.shape}.")
    return "channels_first" if (data_format or "").startswith("NC") else "channels_last"


def _per_axis(name: str, sizes: Any, x: Tensor, layout: str) -> list[int]:
    """From one number, one for each spatial axis, or one for every axis."""
    given = list(map(operator.index, sizes if isinstance(sizes, list | tuple) else [sizes or 1]))
    if len(given) != x.ndim:
        return given * (x.ndim - 2) if len(given) == 1 else given
    if given.pop(1 if layout == "channels_first" else -1) != 1 or given.pop(0) != 1:
        raise ValueError(f"{name}: {sizes} must have 1 for the batch and for the channels.")
    return given


def _padded(name: str, x: Tensor, padding: Any) -> tuple[Tensor, str]:
    if not isinstance(padding, str):
        return plait.pad(x, padding), "valid"
    if padding not in ("SAME", "VALID"):
        raise ValueError(f"{name}: padding is 'SAME', 'VALID' or a list of pairs, not {padding!r}.")
    return x, padding.lower()


def _convolved(name: str, axes: int | None, convolve: Op, input: Any, *arguments: Any) -> Any:
    filters, strides, padding, data_format, dilations = arguments
    x, mode = _padded(name, as_operand(input), padding)
    layout = _layout(name, x, data_format, axes)
    steps, gaps = (_per_axis(name, sizes, x, layout) for sizes in (strides, dilations))
    return convolve(x, filters, steps, mode, layout, gaps)


@op
def conv1d(
    input: Any,
    filters: Any,
    stride: Any,
    padding: Any,
    data_format: str = "NWC",
    dilations: Any = None,
) -> Any:
    return _convolved("conv1d", 1, nn.conv, input, filters, stride, padding, data_format, dilations)


def _convolution(name: str, axes: int, convolve: Op) -> Op:
    def apply(
        input: Any,
        filters: Any,
        strides: Any,
        padding: Any,
        data_format: str | None = None,
        dilations: Any = None,
    ) -> Any:
        return _convolved(
            name, axes, convolve, input, filters, strides, padding, data_format, dilations
        )

    return _named(apply, __name__, name)


conv2d = _convolution("conv2d", 2, nn.conv)
conv3d = _convolution("conv3d", 3, nn.conv)


@op
def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
) -> Any:
    arguments = (filter, strides, padding, data_format, dilations)
    return _convolved("depthwise_conv2d", 2, nn.depthwise_conv, input, *arguments)


def _pool(pool: Op, name: str, axes: int | None) -> Op:
    def apply(
        input: Any, ksize: Any, strides: Any, padding: str, data_format: str | None = None
    ) -> Any:
        if padding not in ("SAME", "VALID"):
            raise ValueError(f"{name}: padding is 'SAME' or 'VALID', not {padding!r}.")
        x = as_operand(input)
        layout = _layout(name, x, data_format, axes)
        window, steps = (_per_axis(name, sizes, x, layout) for sizes in (ksize, strides))
        return pool(x, window, steps, padding.lower(), layout)

    return _named(apply, __name__, name)


_max, _average = (functools.partial(_pool, pool) for pool in (nn.max_pool, nn.average_pool))
max_pool, max_pool1d, max_pool2d = (
    _max("max_pool", None),
    _max("max_pool1d", 1),
    _max("max_pool2d", 2),
)
avg_pool = _average("avg_pool", None)
avg_pool1d, avg_pool2d = _average("avg_pool1d", 1), _average("avg_pool2d", 2)


@op
def depth_to_space(input: Any, block_size: int) -> Tensor:
    return nn.depth_to_space(input, block_size)


@op
def space_to_depth(input: Any, block_size: int) -> Tensor:
    return nn.space_to_depth(input, block_size)


@op
def conv2d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str = "NHWC",
    dilations: Any = None,
) -> Any:
    """The gradient of `conv2d` for an input of `output_shape`, as TensorFlow defines it."""
    x = plait.asarray(input)

    def weighted(image: Tensor) -> Any:
        y = conv2d(image, filters, strides, padding, data_format, dilations)
        if y.shape != x.shape:
            raise ValueError(f"conv2d_transpose: {image.shape} gives {y.shape}, not {x.shape}.")
        return plait.sum(y * x)

    return plait.grad(weighted)(plait.zeros(output_shape, x.dtype))


__all__ = [
    "avg_pool",
    "avg_pool1d",
    "avg_pool2d",
    "conv1d",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "depth_to_space",
    "depthwise_conv2d",
    "max_pool",
    "max_pool1d",
    "max_pool2d",
    "space_to_depth",
]
