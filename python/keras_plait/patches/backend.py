"""The patches that let Keras load the backend, and take its dtypes, sizes and traced tensors."""

import functools
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from keras_plait.patches.table import CONFIG
from plait import Dim, Tensor, asarray, broadcast_to, where

Function = Callable[..., Any]


def allow_plait(_: Function) -> Function:
    return lambda: True


def register_layers(_: object) -> None:
    importlib.import_module("keras_plait.dense_features")


def keep_explicit_x64(set_x64_mode: Function) -> None:
    """Takes TensorFlow's mode, unless the user has chosen one."""
    config: Any = sys.modules[CONFIG]
    config._X64_BACKENDS |= {"plait"}
    if not os.environ.get("KERAS_X64_MODE") and not getattr(config, "_x64_mode_config", None):
        set_x64_mode("explicit_x64")


def keep_float64_arrays(convert: Function) -> Function:
    @functools.wraps(convert)
    def convert_input(self: Any, x: Any, autocast: bool, dtype: Any) -> Any:
        if isinstance(x, np.ndarray | np.float64) and x.dtype == np.float64 and dtype == "float64":
            x = asarray(x, "float64")
        return convert(self, x, autocast, dtype)

    return convert_input


def accept_strings(standardize: Function) -> Function:
    @functools.wraps(standardize)
    def standardize_dtype(dtype: Any) -> Any:
        is_text = isinstance(dtype, np.dtype) and dtype.kind in "OSTU"
        return "string" if is_text else standardize(dtype)

    return standardize_dtype


def accept_symbolic_sizes(standardize: Function) -> Function:
    def standardize_shape(shape: Any) -> Any:
        if isinstance(shape, (tuple, list)):
            shape = tuple(None if isinstance(size, Dim) else size for size in shape)
        return standardize(shape)

    return standardize_shape


def mask_any_size(softmax: Function) -> Function:
    hidden_score = sys.modules[softmax.__module__]._large_negative_number

    @functools.wraps(softmax)
    def call(self: Any, inputs: Any, mask: Any = None) -> Any:
        if not isinstance(mask, Tensor) or not any(isinstance(size, Dim) for size in mask.shape):
            return softmax(self, inputs, mask)
        shown = broadcast_to(mask if mask.dtype == bool else mask > 0.5, inputs.shape)
        return where(shown, softmax(self, where(shown, inputs, hidden_score(inputs.dtype))), 0.0)

    return call


def as_if_tracing(ask: Function) -> Function:
    return lambda layer, x: isinstance(x, Tensor) or ask(layer, x)


def allow_compiling(layer: Any) -> None:
    layer.supports_jit = property(lambda _: True, lambda _, value: None)
