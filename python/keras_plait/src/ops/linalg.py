"""`keras.ops.linalg`, less the decompositions."""

import math
from typing import Any

import plait
from keras_plait.src.conversion import convert_to_tensor
from keras_plait.src.unsupported import missing_from, refuse
from plait import Tensor

__getattr__ = missing_from("keras.ops.linalg")


def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    values = convert_to_tensor(x) * 1.0
    axis_count = (
        values.ndim if axis is None else len(axis) if isinstance(axis, (tuple, list)) else 1
    )
    if ord is None or (ord, axis_count) in ((2, 1), ("fro", 2)):
        return plait.sqrt(plait.sum(plait.square(values), axis, keepdims=keepdims))
    if axis_count != 1 or isinstance(ord, str):
        refuse(f"keras.ops.norm of order {ord!r} over {axis_count} axes")
    if math.isinf(ord):
        return (plait.max if ord > 0 else plait.min)(abs(values), axis, keepdims=keepdims)
    if ord == 0:
        return plait.sum(values != 0, axis, values.dtype, keepdims=keepdims)
    return plait.power(plait.sum(abs(values) ** ord, axis, keepdims=keepdims), 1 / ord)
