"""`tf.signal`."""

import math
from collections.abc import Callable
from typing import Any

import plait
from plait import Tensor, _core
from plait.tf import _names
from plait.tf._op import op
from plait.tf._spectrum import Spectrum


def _raised_cosine(length: Any, periodic: bool, dtype: Any, mean: float) -> Tensor:
    if length == 1:
        return plait.ones(1, dtype)
    # As in TensorFlow, a window of odd length is symmetric whatever is asked for.
    period = length if periodic and length % 2 == 0 else length - 1
    angles = plait.arange(length).astype("float64") * (2 * math.pi / period)
    return (mean - (1 - mean) * plait.cos(angles)).astype(dtype)


@op
def hann_window(window_length: Any, periodic: bool = True, dtype: Any = "float32") -> Tensor:
    return _raised_cosine(int(window_length), periodic, dtype, 0.5)


@op
def hamming_window(window_length: Any, periodic: bool = True, dtype: Any = "float32") -> Tensor:
    return _raised_cosine(int(window_length), periodic, dtype, 0.54)


@op
def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: int = -1,
) -> Tensor:
    x = plait.moveaxis(signal, axis, -1)
    size, axis = x.shape[-1], axis % x.ndim
    if pad_end:
        count = (size + frame_step - 1) // frame_step
        x = plait.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, frame_length)], constant_values=pad_value)
    else:
        count = max((size - frame_length + frame_step) // frame_step, 0)
    places = plait.arange(count)[:, None] * frame_step + plait.arange(frame_length)
    return plait.moveaxis(plait.take(x, places, -1), (-2, -1), (axis, axis + 1))


def rfft(input_tensor: Any, fft_length: Any = None, name: Any = None) -> Spectrum:
    return Spectrum(*_core.fft.rfft(input_tensor, None if fft_length is None else fft_length[0]))


def irfft(input_tensor: Spectrum, fft_length: Any = None, name: Any = None) -> Tensor:
    length = None if fft_length is None else fft_length[0]
    return _core.fft.irfft((input_tensor.real, input_tensor.imag), length)


def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Callable[..., Any] | None = hann_window,
    pad_end: bool = False,
    name: Any = None,
) -> Spectrum:
    frames = frame(signals, frame_length, frame_step, pad_end)
    if window_fn is not None:
        frames = frames * window_fn(frame_length, dtype=frames.dtype)
    return rfft(
        frames, [1 << (int(frame_length) - 1).bit_length() if fft_length is None else fft_length]
    )


@op
def linear_to_mel_weight_matrix(
    num_mel_bins: int = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: Any = "float32",
) -> Tensor:
    if not 0 <= lower_edge_hertz < upper_edge_hertz <= sample_rate / 2:
        raise ValueError(
            "linear_to_mel_weight_matrix: the edges must rise from 0 to half the rate."
        )

    def to_mel(hertz: Any) -> Tensor:
        return 1127 * plait.log1p(plait.asarray(hertz, "float64") / 700)

    def evenly(first: Any, last: Any, count: Any) -> Any:
        return first + plait.arange(count).astype("float64") * ((last - first) / (count - 1))

    mels = to_mel(evenly(0, sample_rate / 2, num_spectrogram_bins))[:, None]
    edges = evenly(to_mel(lower_edge_hertz), to_mel(upper_edge_hertz), num_mel_bins + 2)
    triangles = 1 - abs(mels - edges[1:-1]) / (edges[1] - edges[0])
    return plait.maximum(triangles, 0).astype(dtype)


__all__ = [
    "frame",
    "hamming_window",
    "hann_window",
    "irfft",
    "linear_to_mel_weight_matrix",
    "rfft",
    "stft",
]
__getattr__ = _names.fallback(globals())
