"""Differentiation, and the other functions of functions. The rules are in C++."""

from plait._transforms.autodiff import GradientTape, grad, hessian, jacobian, value_and_grad
from plait._transforms.batching import vmap
from plait._transforms.functions import associative_scan, custom_gradient, jvp, remat, vjp

__all__ = [
    "GradientTape",
    "associative_scan",
    "custom_gradient",
    "grad",
    "hessian",
    "jacobian",
    "jvp",
    "remat",
    "value_and_grad",
    "vjp",
    "vmap",
]
