"""`keras.ops`, laid out as Keras looks for it. An op that is not here raises `UnsupportedError`."""

from keras_plait.src.conversion import convert_to_tensor
from keras_plait.src.ops import core, image, linalg, math, nn, numpy
from keras_plait.src.ops.control_flow import fori_loop, scan, switch, while_loop
from keras_plait.src.ops.core import (
    associative_scan,
    cast,
    cond,
    convert_to_numpy,
    custom_gradient,
    grad,
    is_tensor,
    map,
    remat,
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
    "associative_scan",
    "cast",
    "cond",
    "convert_to_numpy",
    "convert_to_tensor",
    "core",
    "custom_gradient",
    "fori_loop",
    "grad",
    "image",
    "is_tensor",
    "linalg",
    "map",
    "math",
    "nn",
    "numpy",
    "remat",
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
