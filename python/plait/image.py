"""Colours, filters, resizing and warps."""

# ruff: noqa: F401  (Every name without an underscore is public.)
from plait._core.image import *  # noqa: F403
from plait._pixels import (
    adjust_brightness,
    adjust_contrast,
    adjust_gamma,
    adjust_hue,
    adjust_saturation,
    convert_dtype,
    crop_or_pad,
    standardize,
)
