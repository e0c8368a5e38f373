"""`tf.image`."""

from collections.abc import Callable
from typing import Any

import plait
from plait import Tensor, _core, _pixels, random
from plait._pixels import checked
from plait.tf import _names
from plait.tf._op import op
from plait.tf._seeds import next_key
from plait.tf.io import (
    decode_and_crop_jpeg,
    decode_image,
    decode_jpeg,
    decode_png,
    encode_jpeg,
    encode_png,
    is_jpeg,
)


class ResizeMethod:
    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    AREA = "area"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


def _real(size: Any) -> Tensor:
    return plait.asarray(size, "float32")


@op
def resize(
    images: Any,
    size: Any,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
) -> Tensor:
    x = checked("resize", images)
    if len(size) != 2:
        raise ValueError(f"resize: the size must be a height and a width, not {size}.")
    sizes = size[0], size[1]
    if preserve_aspect_ratio:
        now = _real(x.shape[-3]), _real(x.shape[-2])
        scale = plait.minimum(_real(sizes[0]) / now[0], _real(sizes[1]) / now[1])
        sizes = (
            plait.round(scale * now[0]).astype("int32"),
            plait.round(scale * now[1]).astype("int32"),
        )
    if method != "nearest" and x.dtype != "uint8":
        x = x.astype("float32")
    return _core.image.resize(x, sizes, method, antialias)


@op
def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    return _pixels.crop_or_pad(image, target_height, target_width)


@op
def resize_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: str = "bilinear",
    antialias: bool = False,
) -> Tensor:
    x = checked("resize_with_pad", image)
    now = plait.stack([_real(x.shape[-3]), _real(x.shape[-2])])
    target = plait.stack([_real(target_height), _real(target_width)])
    exact = now / (now / target).max()
    sizes, before = exact.astype("int32"), plait.maximum((target - exact) / 2, 0).astype("int32")
    small = resize(x, sizes, method, antialias=antialias)
    return _placed(small, before[0], before[1], target_height, target_width)


def _placed(x: Tensor, top: Any, left: Any, height: Any, width: Any) -> Tensor:
    counts = x.shape[-3], x.shape[-2]
    x = plait.pad(x, [(0, 0)] * (x.ndim - 3) + [(0, 1), (0, 1), (0, 0)])
    for axis, count, start, size in zip(
        (-3, -2), counts, (top, left), (height, width), strict=True
    ):
        # A scatter, unlike a slice, raises for a place that is not there. -1 picks the zeros.
        places = _never_from_end((own := plait.arange(count)) + start, size)
        picks = plait.scatter_update(plait.full((size,), -1, own.dtype), places[:, None], own)
        x = plait.take(x, picks, axis)
    return x


def _never_from_end(places: Tensor, size: Any) -> Tensor:
    return plait.where(places < 0, places - size, places)


@op
def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    x = checked("pad_to_bounding_box", image)
    try:
        return _placed(x, offset_height, offset_width, target_height, target_width)
    except IndexError:
        raise ValueError(f"pad_to_bounding_box: {x.shape} does not fit into the box.") from None


@op
def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    x = checked("crop_to_bounding_box", image)
    return _cut(
        "crop_to_bounding_box",
        x,
        {-3: (offset_height, target_height), -2: (offset_width, target_width)},
    )


def _cut(op: str, x: Tensor, spans: dict[int, tuple[Any, Any]]) -> Tensor:
    """By axis, a start and a size. Unlike a slice, `take` raises for what is not there."""
    for axis, (start, size) in spans.items():
        places = _never_from_end(plait.arange(size) + start, x.shape[axis])
        try:
            x = plait.take(x, places, axis)
        except IndexError:
            raise ValueError(
                f"{op}: {size} entries from {start} on are not within {x.shape}."
            ) from None
    return x


@op
def central_crop(image: Any, central_fraction: float) -> Tensor:
    if not 0 < central_fraction <= 1:
        raise ValueError(f"central_crop: the fraction must be in (0, 1], not {central_fraction}.")
    x, spans = checked("central_crop", image), {}
    for axis in (-3, -2):
        size = plait.asarray(x.shape[axis], "float64")
        start = ((size - size * central_fraction) / 2).astype("int64")
        spans[axis] = start, x.shape[axis] - 2 * start
    return _cut("central_crop", x, spans)


@op
def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False) -> Tensor:
    return _pixels.convert_dtype(image, dtype, saturate)


@op
def flip_left_right(image: Any) -> Tensor:
    return plait.flip(checked("flip_left_right", image), -2)


@op
def flip_up_down(image: Any) -> Tensor:
    return plait.flip(checked("flip_up_down", image), -3)


@op
def transpose(image: Any) -> Tensor:
    return plait.swapaxes(checked("transpose", image), -3, -2)


@op
def rot90(image: Any, k: Any = 1) -> Tensor:
    x = checked("rot90", image)
    if not isinstance(k, Tensor) or k._is_concrete:
        return plait.rot90(x, k, (-3, -2))
    turns = k % 4
    x = plait.where(turns >= 2, plait.flip(x, (-3, -2)), x)
    if x.shape[-3] != x.shape[-2]:
        raise ValueError(f"rot90: a traced k needs square images, not {x.shape}.")
    return plait.where(turns % 2 == 1, plait.rot90(x, 1, (-3, -2)), x)


@op
def rgb_to_grayscale(images: Any) -> Tensor:
    x = plait.asarray(images)
    grey = _pixels.convert_dtype(x, "float32") @ plait.asarray([[0.2989], [0.587], [0.114]])
    return _pixels.convert_dtype(grey, x.dtype)


@op
def grayscale_to_rgb(images: Any) -> Tensor:
    if (x := plait.asarray(images)).shape[-1] != 1:
        raise ValueError(f"grayscale_to_rgb: needs one channel, not {x.shape}.")
    return plait.repeat(x, 3, -1)


def _on_pixels(convert: Callable[[Tensor], Tensor], images: Any) -> Tensor:
    x = plait.asarray(images)
    return convert(x) if x.ndim in (3, 4) else convert(x.reshape(-1, 1, 3)).reshape(x.shape)


@op
def rgb_to_hsv(images: Any) -> Tensor:
    return _on_pixels(_core.image.rgb_to_hsv, images)


@op
def hsv_to_rgb(images: Any) -> Tensor:
    return _on_pixels(_core.image.hsv_to_rgb, images)


@op
def per_image_standardization(image: Any) -> Tensor:
    return _pixels.standardize(image)


@op
def adjust_brightness(image: Any, delta: Any) -> Tensor:
    return _pixels.adjust_brightness(image, delta)


@op
def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    return _pixels.adjust_contrast(images, contrast_factor)


@op
def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Tensor:
    return _pixels.adjust_gamma(image, gamma, gain)


@op
def adjust_hue(image: Any, delta: Any) -> Tensor:
    return _pixels.adjust_hue(image, delta)


@op
def adjust_saturation(image: Any, saturation_factor: Any) -> Tensor:
    return _pixels.adjust_saturation(image, saturation_factor)


@op
def psnr(a: Any, b: Any, max_val: Any) -> Tensor:
    a, b = plait.asarray(a), plait.asarray(b)
    a, b, peak = (
        _pixels.convert_dtype(x, "float32") for x in (a, b, plait.asarray(max_val, a.dtype))
    )
    return 20 * plait.log10(peak) - 10 * plait.log10(((a - b) ** 2).mean((-3, -2, -1)))


@op
def total_variation(images: Any) -> Tensor:
    x = checked("total_variation", images)
    steps = (abs(plait.diff(x, axis=axis)).sum((-3, -2, -1)) for axis in (-3, -2))
    return plait.add(*steps)


@op
def sobel_edges(image: Any) -> Tensor:
    mirrored = plait.pad(image, [(0, 0), (1, 1), (1, 1), (0, 0)], "reflect")
    return _core.image.sobel_edges(mirrored)[:, 1:-1, 1:-1]


def _flipped(image: Any, axis: int, key: Any) -> Tensor:
    x = checked("random_flip", image)
    flips = random.uniform(key, (*x.shape[:-3], 1, 1, 1)) < 0.5
    if x.ndim == 3:
        one: Tensor = plait.cond(flips.reshape(()), lambda: plait.flip(x, axis), lambda: x)
        return one
    return plait.where(flips, plait.flip(x, axis), x)


def _around_zero(most: Any, key: Any) -> Tensor:
    if most < 0:
        raise ValueError(f"max_delta must not be negative, and is {most}.")
    return random.uniform(key, (), -most, most)


def _between(lower: Any, upper: Any, key: Any) -> Tensor:
    if not 0 <= lower < upper:
        raise ValueError(f"the factor needs 0 <= lower < upper, not {lower} and {upper}.")
    return random.uniform(key, (), lower, upper)


@op
def stateless_random_flip_left_right(image: Any, seed: Any) -> Tensor:
    return _flipped(image, -2, seed)


@op
def stateless_random_flip_up_down(image: Any, seed: Any) -> Tensor:
    return _flipped(image, -3, seed)


@op
def stateless_random_brightness(image: Any, max_delta: Any, seed: Any) -> Tensor:
    return _pixels.adjust_brightness(image, _around_zero(max_delta, seed))


@op
def stateless_random_hue(image: Any, max_delta: Any, seed: Any) -> Tensor:
    return _pixels.adjust_hue(image, _around_zero(max_delta, seed))


@op
def stateless_random_contrast(image: Any, lower: Any, upper: Any, seed: Any) -> Tensor:
    return _pixels.adjust_contrast(image, _between(lower, upper, seed))


@op
def stateless_random_saturation(image: Any, lower: Any, upper: Any, seed: Any = None) -> Tensor:
    return _pixels.adjust_saturation(image, _between(lower, upper, seed))


@op
def stateless_random_crop(value: Any, size: Any, seed: Any) -> Tensor:
    x = plait.asarray(value)
    if len(size) != x.ndim:
        raise ValueError(f"random_crop: the size {size} does not suit the shape {x.shape}.")
    draws, spans = random.randint(seed, (x.ndim,), 0, 2**31 - 1), {}
    for axis in range(x.ndim):
        if not (type(x.shape[axis]) is type(size[axis]) is int and x.shape[axis] == size[axis]):
            room = plait.maximum(x.shape[axis] - size[axis] + 1, 1)
            spans[axis] = draws[axis] % room, size[axis]
    return _cut("random_crop", x, spans)


@op
def random_flip_left_right(image: Any, seed: int | None = None) -> Any:
    return stateless_random_flip_left_right(image, next_key(seed))


@op
def random_flip_up_down(image: Any, seed: int | None = None) -> Any:
    return stateless_random_flip_up_down(image, next_key(seed))


@op
def random_brightness(image: Any, max_delta: Any, seed: int | None = None) -> Any:
    return stateless_random_brightness(image, max_delta, next_key(seed))


@op
def random_hue(image: Any, max_delta: Any, seed: int | None = None) -> Any:
    return stateless_random_hue(image, max_delta, next_key(seed))


@op
def random_contrast(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Any:
    return stateless_random_contrast(image, lower, upper, next_key(seed))


@op
def random_saturation(image: Any, lower: Any, upper: Any, seed: int | None = None) -> Any:
    return stateless_random_saturation(image, lower, upper, next_key(seed))


@op
def random_crop(value: Any, size: Any, seed: int | None = None) -> Any:
    return stateless_random_crop(value, size, next_key(seed))


__all__ = [
    "ResizeMethod",
    "adjust_brightness",
    "adjust_contrast",
    "adjust_gamma",
    "adjust_hue",
    "adjust_saturation",
    "central_crop",
    "convert_image_dtype",
    "crop_to_bounding_box",
    "decode_and_crop_jpeg",
    "decode_image",
    "decode_jpeg",
    "decode_png",
    "encode_jpeg",
    "encode_png",
    "flip_left_right",
    "flip_up_down",
    "grayscale_to_rgb",
    "hsv_to_rgb",
    "is_jpeg",
    "pad_to_bounding_box",
    "per_image_standardization",
    "psnr",
    "random_brightness",
    "random_contrast",
    "random_crop",
    "random_flip_left_right",
    "random_flip_up_down",
    "random_hue",
    "random_saturation",
    "resize",
    "resize_with_crop_or_pad",
    "resize_with_pad",
    "rgb_to_grayscale",
    "rgb_to_hsv",
    "rot90",
    "sobel_edges",
    "stateless_random_brightness",
    "stateless_random_contrast",
    "stateless_random_crop",
    "stateless_random_flip_left_right",
    "stateless_random_flip_up_down",
    "stateless_random_hue",
    "stateless_random_saturation",
    "total_variation",
    "transpose",
]
__getattr__ = _names.fallback(globals())
