"""The convolutions and pools of `keras.ops.nn`."""

from typing import Any

from keras.src.backend.common.backend_utils import (
    check_conv_input_channels,
    check_conv_transpose_input_channels,
)
from keras.src.backend.config import standardize_data_format

from keras_plait.src.conversion import convert_to_tensor
from plait import Tensor, nn


def _operands(inputs: Any, kernel: Any) -> tuple[Tensor, Tensor]:
    weights = convert_to_tensor(kernel)
    return convert_to_tensor(inputs, weights.dtype), weights


def conv(
    inputs: Any,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Tensor:
    layout = standardize_data_format(data_format)
    return nn.conv(*_operands(inputs, kernel), strides, padding, layout, dilation_rate)


def depthwise_conv(
    inputs: Any,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Tensor:
    operands, layout = _operands(inputs, kernel), standardize_data_format(data_format)
    check_conv_input_channels(*operands, layout)
    return nn.depthwise_conv(*operands, strides, padding, layout, dilation_rate)


def separable_conv(
    inputs: Any,
    depthwise_kernel: Any,
    pointwise_kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Tensor:
    mixed = depthwise_conv(inputs, depthwise_kernel, strides, padding, data_format, dilation_rate)
    return conv(mixed, pointwise_kernel, data_format=data_format)


def conv_transpose(
    inputs: Any,
    kernel: Any,
    strides: Any = 1,
    padding: str = "valid",
    output_padding: Any = None,
    data_format: str | None = None,
    dilation_rate: Any = 1,
) -> Tensor:
    operands, layout = _operands(inputs, kernel), standardize_data_format(data_format)
    check_conv_transpose_input_channels(*operands, layout)
    return nn.conv_transpose(*operands, strides, padding, output_padding, layout, dilation_rate)


def max_pool(
    inputs: Any,
    pool_size: Any,
    strides: Any = None,
    padding: str = "valid",
    data_format: str | None = None,
) -> Tensor:
    layout = standardize_data_format(data_format)
    return nn.max_pool(convert_to_tensor(inputs), pool_size, strides, padding, layout)


def average_pool(
    inputs: Any,
    pool_size: Any,
    strides: Any = None,
    padding: str = "valid",
    data_format: str | None = None,
) -> Tensor:
    layout = standardize_data_format(data_format)
    return nn.average_pool(convert_to_tensor(inputs), pool_size, strides, padding, layout)


def adaptive_average_pool(inputs: Any, output_size: Any, data_format: str | None = None) -> Tensor:
    layout = standardize_data_format(data_format)
    return nn.adaptive_average_pool(convert_to_tensor(inputs), output_size, layout)


def adaptive_max_pool(inputs: Any, output_size: Any, data_format: str | None = None) -> Tensor:
    layout = standardize_data_format(data_format)
    return nn.adaptive_max_pool(convert_to_tensor(inputs), output_size, layout)
