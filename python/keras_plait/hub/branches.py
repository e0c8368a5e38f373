"""The parts of KerasHub that know Keras 3.15's layout, or only the three backends by name."""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import plait
from keras_plait.src.conversion import convert_to_tensor

Function = Callable[..., Any]


def restore_mask_functions(_: object) -> None:
    backend = importlib.import_module("keras.src.backend")
    masking = importlib.import_module("keras.src.backend.common.masking")
    for name in ("get_keras_mask", "set_keras_mask"):
        vars(backend).setdefault(name, getattr(masking, name))


def declining_quantization(_: Function) -> Function:
    def decline(layer: Any, *_: Any) -> None:
        raise layer._not_implemented_error(layer.quantize)

    return decline


def strip_without_tensorflow(strip: Function) -> Function | None:
    utilities = importlib.import_module(strip.__module__)
    return utilities.strip_to_ragged_python if utilities.tf is None else None


def as_if_on_jax(keras: ModuleType) -> SimpleNamespace:
    config = SimpleNamespace(**vars(keras.config) | {"backend": lambda: "jax"})
    return SimpleNamespace(**vars(keras) | {"config": config})


def align_by_expanding(align: Function) -> Function:
    @functools.wraps(align)
    def aligned(self: Any, tensor: Any, axes: list[int], ndim: int | None = None) -> plait.Tensor:
        rank = ndim or max(axes) + 1
        added = sorted(set(range(rank)) - {axis % rank for axis in axes})
        return plait.expand_dims(convert_to_tensor(tensor), added)

    return aligned


def _stretched(x: plait.Tensor, axis: int, length: Any) -> plait.Tensor:
    """Linear interpolation, in which the first and last elements keep their places."""
    last = x.shape[axis] - 1
    places = plait.linspace(0, plait.asarray(last), length, dtype="float32")
    before = plait.astype(places, "int32")
    weights = plait.expand_dims(places - before, list(range(1, x.ndim - axis)))
    low, high = (plait.take(x, plait.minimum(at, last), axis) for at in (before, before + 1))
    return plait.astype(low * (1 - weights) + high * weights, x.dtype)


def resize_with_aligned_corners(interpolate: Function) -> Function:
    standardize = importlib.import_module(interpolate.__module__).standardize_data_format

    @functools.wraps(interpolate)
    def resized(x: Any, size: Any, data_format: str | None = None) -> plait.Tensor:
        height = 2 if standardize(data_format) == "channels_first" else 1
        return _stretched(_stretched(convert_to_tensor(x), height, size[0]), height + 1, size[1])

    return resized
