"""Changes to the values and the frames of images, which have their channels last."""

import math
from typing import Any

import numpy as np

from plait import _core
from plait._core import Tensor
from plait._typing import DTypeLike


def checked(op: str, images: Any) -> Tensor:
    x = _core.asarray(images)
    if x.ndim not in (3, 4):
        raise ValueError(
            f"{op}: needs (height, width, channels) or a batch of them, not {x.shape}."
        )
    return x


def convert_dtype(images: Any, dtype: DTypeLike, saturate: bool = False) -> Tensor:
    """Rescales the values: floats run from 0 to 1, and integers over their dtype's range."""
    x, wanted = _core.asarray(images), _core.as_dtype(dtype)
    if x.dtype == wanted:
        return x
    if {x.dtype.kind, wanted.kind} & set("bO"):
        raise TypeError(f"convert_dtype: cannot scale {x.dtype} to {wanted}.")
    if wanted.kind not in "iu":
        return x.astype(wanted) * (1 / np.iinfo(x.dtype).max if x.dtype.kind in "iu" else 1)
    limits = np.iinfo(wanted)
    if x.dtype.kind not in "iu":
        scaled = x * (limits.max + 0.5)
        if saturate:
            scaled = _core.clip(
                scaled.astype("float64"), limits.min, np.nextafter(limits.max + 1, 0)
            )
        return scaled.astype(wanted)
    steps = np.iinfo(x.dtype).max + 1
    if saturate and limits.min == 0:
        x = _core.maximum(x, 0)
    if steps > limits.max:
        return (x // (steps // (limits.max + 1))).astype(wanted)
    return x.astype(wanted) * ((limits.max + 1) // steps)


def _to_float(x: Tensor) -> Tensor:
    return x if x.dtype in ("float16", "float32") else convert_dtype(x, "float32")


def _as_float(op: str, images: Any) -> tuple[Tensor, Any]:
    x = _core.asarray(images)
    if x.ndim < 3:
        raise ValueError(f"{op}: needs (..., height, width, channels), not {x.shape}.")
    return _to_float(x), x.dtype


def adjust_brightness(images: Any, delta: Any) -> Tensor:
    """Adds `delta`, on the scale from 0 to 1."""
    x = _core.asarray(images)
    real = _to_float(x)
    return convert_dtype(real + _core.asarray(delta, real.dtype), x.dtype, saturate=True)


def adjust_gamma(images: Any, gamma: Any = 1, gain: Any = 1) -> Tensor:
    """`gain * images ** gamma`, on the scale from 0 to 1."""
    x = _core.asarray(images)
    return convert_dtype(gain * _to_float(x) ** gamma, x.dtype, saturate=True)


def adjust_contrast(images: Any, factor: Any) -> Tensor:
    """Scales each channel's distance from its mean."""
    x, dtype = _as_float("adjust_contrast", images)
    mean = x.mean((-3, -2), keepdims=True)
    return convert_dtype((x - mean) * _core.asarray(factor, x.dtype) + mean, dtype, saturate=True)


def _in_hsv(op: str, images: Any, delta: Any, factor: Any) -> Tensor:
    x, dtype = _as_float(op, images)
    hsv = _core.image.rgb_to_hsv(x)
    hue = (hsv[..., 0] + _core.asarray(delta, x.dtype)) % 1
    saturation = _core.clip(hsv[..., 1] * _core.asarray(factor, x.dtype), 0, 1)
    changed = _core.image.hsv_to_rgb(_core.stack([hue, saturation, hsv[..., 2]], -1))
    return convert_dtype(changed, dtype, saturate=True)


def adjust_hue(images: Any, delta: Any) -> Tensor:
    """Turns the hue of RGB images by `delta`, where 1 is a whole turn."""
    x = checked("adjust_hue", images)
    if x.dtype.kind in "biu":
        return _in_hsv("adjust_hue", x, delta, 1)
    # A turn keeps each pixel's least and greatest values, but HSV has none below 0.
    least = _core.minimum(x.min(-1, keepdims=True), 0)
    return _in_hsv("adjust_hue", x - least, delta, 1) + least


def adjust_saturation(images: Any, factor: Any) -> Tensor:
    """Scales the saturation of RGB images."""
    return _in_hsv("adjust_saturation", images, 0, factor)


def standardize(images: Any) -> Tensor:
    """Each image as float32, with a mean of 0 and, unless it is flat, a variance of 1."""
    x, axes = _core.asarray(images).astype("float32"), (-3, -2, -1)
    least = _core.asarray(math.prod(x.shape[-3:]), "float32") ** -0.5
    spread = _core.maximum(x.std(axes, keepdims=True), least)
    return (x - x.mean(axes, keepdims=True)) / spread


def crop_or_pad(images: Any, height: Any, width: Any) -> Tensor:
    """The middle of each image, with zeros around it where it is too small."""
    x = checked("crop_or_pad", images)
    widths: list[Any] = [(0, 0)] * x.ndim
    starts: list[Any] = [0] * x.ndim
    for axis, size in ((-3, height), (-2, width)):
        # Where the image's size may be any, so much padding is enough for the smallest.
        lacking = max(size - x.shape[axis], 0) if type(x.shape[axis]) is type(size) is int else size
        surplus = _core.asarray(x.shape[axis] - size, "int64")
        widths[axis] = lacking // 2, lacking - lacking // 2
        starts[axis] = lacking // 2 + _core.where(surplus < 0, -(-surplus // 2), surplus // 2)
    sizes = (*x.shape[:-3], height, width, x.shape[-1])
    return _core.dynamic_slice(_core.pad(x, widths), starts, sizes)
