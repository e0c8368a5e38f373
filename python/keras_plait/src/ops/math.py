"""`keras.ops.math`."""

from typing import Any

import plait
from keras_plait.src.conversion import convert_to_tensor, on_tensor
from keras_plait.src.unsupported import missing_from
from plait import Tensor, nn

__getattr__ = missing_from("keras.ops", bound_early="gammainc")

erf = on_tensor(plait.erf)
erfinv = on_tensor(plait.erfinv)
logsumexp = on_tensor(nn.logsumexp)
rsqrt = on_tensor(plait.rsqrt)


def segment_sum(
    data: Any, segment_ids: Any, num_segments: Any = None, sorted: bool = False
) -> Tensor:
    return plait.segment_sum(convert_to_tensor(data), segment_ids, num_segments)


def segment_max(
    data: Any, segment_ids: Any, num_segments: Any = None, sorted: bool = False
) -> Tensor:
    return plait.segment_max(convert_to_tensor(data), segment_ids, num_segments)


def top_k(x: Any, k: Any, sorted: bool = True, is_stable: bool = True) -> tuple[Tensor, Tensor]:
    values, indices = plait.top_k(convert_to_tensor(x), k)
    return values, plait.astype(indices, "int32")


def in_top_k(targets: Any, predictions: Any, k: Any) -> Tensor:
    """Ties count in the target's favour. A target whose score is NaN is in no top k."""
    scores = convert_to_tensor(predictions)
    own = plait.take_along_axis(scores, plait.expand_dims(targets, -1), -1)
    return plait.logical_and(plait.sum(scores > own, axis=-1) < k, ~plait.isnan(own[..., 0]))
