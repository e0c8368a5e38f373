"""The Fourier transforms of `keras.ops`. Keras's tests fix the wording of their errors."""

from typing import Any

import plait
from keras_plait.src.conversion import convert_to_tensor, on_float
from plait import Tensor

Complex = tuple[Tensor, Tensor]
_WINDOWS = {"hann": plait.hanning, "hamming": plait.hamming}


def _parts(x: Any) -> list[Tensor]:
    if not isinstance(x, tuple | list) or len(x) != 2:
        raise ValueError("Input `x` should be a tuple of two tensors - real and imaginary.")
    real, imaginary = parts = [convert_to_tensor(part) for part in x]
    if real.shape != imaginary.shape:
        raise ValueError(
            "Both the real and imaginary parts should have the same shape, not "
            f"{real.shape} and {imaginary.shape}."
        )
    if any(part.dtype.kind in "biuO" for part in parts):
        raise ValueError("At least one tensor in input `x` is not of type float.")
    return parts


def fft(x: Any) -> Complex:
    return plait.fft.fft(_parts(x))


def fft2(x: Any) -> Complex:
    return plait.fft.fft2(_parts(x))


def ifft2(x: Any) -> Complex:
    return plait.fft.ifft2(_parts(x))


def rfft(x: Any, fft_length: Any = None) -> Complex:
    spectrum: Complex = on_float(plait.fft.rfft)(x, fft_length)
    return spectrum


def irfft(x: Any, fft_length: Any = None) -> Tensor:
    return plait.fft.irfft(_parts(x), fft_length)


def _window(window: Any, sequence_length: Any, fft_length: Any) -> Tensor | None:
    if fft_length < sequence_length:
        raise ValueError(
            f"`fft_length` must equal or larger than `sequence_length`, but {fft_length} is less "
            f"than {sequence_length}."
        )
    if window is None:
        return None
    if isinstance(window, str):
        if window not in _WINDOWS:
            raise ValueError(
                'If a string is passed to `window`, it must be one of `"hann"`, `"hamming"`, not '
                f"{window!r}."
            )
        # Periodic: the symmetric window that is one longer, less its end.
        points = sequence_length + (sequence_length != 1)
        return _WINDOWS[window](points, "float64")[:sequence_length]
    values = convert_to_tensor(window)
    if values.shape != (sequence_length,):
        raise ValueError(
            f"The shape of `window` must be equal to [sequence_length], not {values.shape}."
        )
    return values


def stft(
    x: Any,
    sequence_length: Any,
    sequence_stride: Any,
    fft_length: Any,
    window: Any = "hann",
    center: bool = True,
) -> Complex:
    signal = convert_to_tensor(x)
    if signal.dtype not in ("float32", "float64"):
        raise TypeError(f"Invalid input type. Expected `float32` or `float64`, not {signal.dtype}.")
    taper = _window(window, sequence_length, fft_length)
    return plait.fft.stft(signal, fft_length, sequence_stride, taper, center)


def istft(
    x: Any,
    sequence_length: Any,
    sequence_stride: Any,
    fft_length: Any,
    length: Any = None,
    window: Any = "hann",
    center: bool = True,
) -> Tensor:
    parts = _parts(x)
    if parts[0].ndim < 2:
        raise ValueError(f"Input `x` must have at least 2 dimensions, not {parts[0].shape}.")
    taper = _window(window, sequence_length, fft_length)
    return plait.fft.istft(parts, fft_length, sequence_stride, taper, center, length)
