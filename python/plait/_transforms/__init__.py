"""Differentiation, and the other functions of functions. The rules are in C++."""

from plait._transforms.autodiff import GradientTape, grad, value_and_grad
from plait._transforms.functions import associative_scan, custom_gradient, jvp, remat

__all__ = [
    "GradientTape",
    "associative_scan",
    "custom_gradient",
    "grad",
    "jvp",
    "remat",
    "value_and_grad",
]
