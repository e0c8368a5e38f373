"""plait has no complex dtype, so a spectrum is a pair, which `tf.abs` and `tf.math.real` read."""

from typing import Any

import plait
from plait import Tensor
from plait.tf._op import op


class Spectrum:
    """A complex tensor, as its two parts."""

    def __init__(self, real: Tensor, imag: Tensor) -> None:
        self.real, self.imag = real, imag

    @property
    def shape(self) -> Any:
        return self.real.shape

    def __abs__(self) -> Tensor:
        return plait.hypot(self.real, self.imag)

    def __getitem__(self, index: Any) -> "Spectrum":
        return Spectrum(self.real[index], self.imag[index])

    def numpy(self) -> Any:
        return self.real.numpy() + 1j * self.imag.numpy()

    def __plait_tensor__(self) -> Tensor:
        raise TypeError("plait has no complex tensors. Take tf.abs of it, or its real or imag.")


def magnitude(x: Any) -> Tensor:
    return abs(x) if isinstance(x, Spectrum) else plait.abs(x)


@op
def real(input: Any) -> Tensor:
    return input.real if isinstance(input, Spectrum) else plait.asarray(input)


@op
def imag(input: Any) -> Tensor:
    return input.imag if isinstance(input, Spectrum) else plait.zeros_like(input)


@op
def angle(input: Any) -> Tensor:
    return plait.arctan2(imag(input), real(input))
