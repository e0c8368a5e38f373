"""`keras.ops`, laid out as Keras looks for it. An op that is not here raises `UnsupportedError`."""

from keras_plait.src.conversion import convert_to_tensor
from keras_plait.src.ops import core, image, linalg, math, nn, numpy
from keras_plait.src.ops.control_flow import fori_loop, scan, switch, while_loop
from keras_plait.src.ops.core import (
    cast,
    cond,
    convert_to_numpy,
    grad,
    is_tensor,
    scatter,
    scatter_update,
    shape,
    slice,
    slice_update,
    stop_gradient,
    unstack,
    vectorized_map,
)
from keras_plait.src.unsupported import missing_from

__getattr__ = missing_from("keras.ops")

__all__ = [
    "cast",
    "cond",
    "convert_to_numpy",
    "convert_to_tensor",
    "core",
    "fori_loop",
    "grad",
    "image",
    "is_tensor",
    "linalg",
    "math",
    "nn",
    "numpy",
    "scan",
    "scatter",
    "scatter_update",
    "shape",
    "slice",
    "slice_update",
    "stop_gradient",
    "switch",
    "unstack",
    "vectorized_map",
    "while_loop",
]
