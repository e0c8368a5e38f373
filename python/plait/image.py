"""Colours, filters, resizing and warps."""

from plait._core.image import *  # noqa: F403
