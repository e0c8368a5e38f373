"""`tf.clip_by_value` and its like."""

from typing import Any

import plait
from plait import Tensor
from plait._core import as_operand
from plait.tf._op import op
from plait.tf._reductions import safe_sqrt
from plait.tf.linalg import global_norm
from plait.tf.math import maximum, minimum


@op
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any) -> Any:
    """At a bound the slope is 1."""
    x = as_operand(t)
    capped = x if clip_value_max is None else minimum(x, clip_value_max)
    clipped = capped if clip_value_min is None else maximum(capped, clip_value_min)
    if clipped.shape != x.shape:
        raise ValueError(f"clip_by_value: the bounds would broadcast {x.shape} to {clipped.shape}.")
    return clipped


@op
def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None) -> Tensor:
    squares = plait.sum(plait.square(t), axes, keepdims=True)
    return plait.divide(plait.multiply(t, clip_norm), maximum(safe_sqrt(squares), clip_norm))


@op
def clip_by_global_norm(t_list: Any, clip_norm: Any, use_norm: Any = None) -> tuple[list[Any], Any]:
    norm = global_norm(t_list) if use_norm is None else use_norm
    # As in TensorFlow, an infinite norm gives NaN, which shows that something went wrong.
    scale = plait.divide(clip_norm, plait.maximum(norm, clip_norm)) + (norm - norm)
    return [None if t is None else plait.multiply(t, scale) for t in t_list], norm


__all__ = ["clip_by_global_norm", "clip_by_norm", "clip_by_value"]
