# Written by python/bindings/write_stubs.py.
"""The functions that neural networks are made of."""

import plait._core
import plait._typing


def relu(x: plait._typing.TensorLike) -> plait._core.Tensor: ...

def sigmoid(x: plait._typing.TensorLike) -> plait._core.Tensor: ...
