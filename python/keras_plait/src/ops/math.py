"""`keras.ops.math`."""

from collections.abc import Callable
from typing import Any

import plait
from keras_plait.src.conversion import convert_to_tensor, on_float, on_float_pair
from keras_plait.src.ops.fourier import fft as fft
from keras_plait.src.ops.fourier import fft2 as fft2
from keras_plait.src.ops.fourier import ifft2 as ifft2
from keras_plait.src.ops.fourier import irfft as irfft
from keras_plait.src.ops.fourier import istft as istft
from keras_plait.src.ops.fourier import rfft as rfft
from keras_plait.src.ops.fourier import stft as stft
from keras_plait.src.unsupported import missing_from
from plait import Tensor, nn

__getattr__ = missing_from("keras.ops")

erf = on_float(plait.erf)
erfc = on_float(plait.erfc)
erfinv = on_float(plait.erfinv)
lgamma = on_float(plait.lgamma)
rsqrt = on_float(plait.rsqrt)
cdist = on_float_pair(plait.cdist)
gammainc = on_float_pair(plait.gammainc)
logdet = on_float(lambda x: plait.linalg.slogdet(x)[1])
logsumexp = on_float(nn.logsumexp)


def _by_segment(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def combine(
        data: Any, segment_ids: Any, num_segments: Any = None, sorted: bool = False
    ) -> Tensor:
        return op(convert_to_tensor(data), segment_ids, num_segments)

    return combine


segment_max = _by_segment(plait.segment_max)
segment_min = _by_segment(plait.segment_min)
segment_prod = _by_segment(plait.segment_prod)
segment_sum = _by_segment(plait.segment_sum)


def extract_sequences(x: Any, sequence_length: Any, sequence_stride: Any) -> Tensor:
    return plait.extract_sequences(convert_to_tensor(x), sequence_length, sequence_stride)


def top_k(x: Any, k: Any, sorted: bool = True, is_stable: bool = True) -> tuple[Tensor, Tensor]:
    values, indices = plait.top_k(convert_to_tensor(x), k)
    return values, plait.astype(indices, "int32")


def in_top_k(targets: Any, predictions: Any, k: Any) -> Tensor:
    """Ties count in the target's favour. A target whose score is NaN is in no top k."""
    scores = convert_to_tensor(predictions)
    own = plait.take_along_axis(scores, plait.expand_dims(targets, -1), -1)
    return plait.logical_and(plait.sum(scores > own, axis=-1) < k, ~plait.isnan(own[..., 0]))
