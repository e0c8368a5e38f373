"""`tf.random`. Each call draws afresh, also in a traced function."""

from typing import Any

import plait
from plait import Tensor, random
from plait._core import as_operand
from plait.tf import _names
from plait.tf._generator import Algorithm, Generator, get_global_generator, set_global_generator
from plait.tf._generator import uniform as _uniform
from plait.tf._op import op
from plait.tf._seeds import next_key, set_seed


@op
def uniform(
    shape: Any, minval: Any = 0, maxval: Any = None, dtype: Any = "float32", seed: int | None = None
) -> Tensor:
    return _uniform(next_key(seed), shape, minval, maxval, dtype)


@op
def normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = "float32", seed: int | None = None
) -> Tensor:
    return random.normal(next_key(seed), shape, mean, stddev, dtype)


@op
def truncated_normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = "float32", seed: int | None = None
) -> Tensor:
    return random.truncated_normal(next_key(seed), shape, mean, stddev, dtype)


@op
def categorical(
    logits: Any, num_samples: Any, dtype: Any = None, seed: int | None = None
) -> Tensor:
    return stateless_categorical(logits, num_samples, next_key(seed), dtype or "int64")  # type: ignore[no-any-return]


@op
def shuffle(value: Any, seed: int | None = None) -> Tensor:
    return random.shuffle(next_key(seed), value)


@op
def stateless_uniform(
    shape: Any, seed: Any, minval: Any = 0, maxval: Any = None, dtype: Any = "float32"
) -> Tensor:
    return _uniform(seed, shape, minval, maxval, dtype)


@op
def stateless_normal(
    shape: Any, seed: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = "float32"
) -> Tensor:
    return random.normal(seed, shape, mean, stddev, dtype)


@op
def stateless_truncated_normal(
    shape: Any, seed: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = "float32"
) -> Tensor:
    return random.truncated_normal(seed, shape, mean, stddev, dtype)


@op
def stateless_categorical(logits: Any, num_samples: Any, seed: Any, dtype: Any = "int64") -> Tensor:
    if len(shape := as_operand(logits).shape) != 2:
        raise ValueError(f"categorical: the logits must be a matrix, not of the shape {shape}.")
    return random.categorical(seed, logits, num_samples, dtype)


@op
def gamma(
    shape: Any, alpha: Any, beta: Any = None, dtype: Any = "float32", seed: int | None = None
) -> Tensor:
    """The shape of `alpha` and `beta` follows `shape`."""
    alphas, betas = plait.asarray(alpha, dtype), plait.asarray(1 if beta is None else beta, dtype)
    return random.gamma(next_key(seed), (*shape, *(alphas + betas).shape), alphas, dtype) / betas


@op
def split(seed: Any, num: int = 2) -> Tensor:
    """Each row is a new seed."""
    return _uniform(seed, [num, 2], None, None, plait.asarray(seed).dtype)


@op
def fold_in(seed: Any, data: Any) -> Tensor:
    first, second = plait.unstack(split(seed, 1)[0])
    return split(plait.stack([first, second ^ plait.astype(data, second.dtype)]), 1)[0]  # type: ignore[no-any-return]


__all__ = [
    "Algorithm",
    "Generator",
    "categorical",
    "fold_in",
    "gamma",
    "get_global_generator",
    "normal",
    "set_global_generator",
    "set_seed",
    "shuffle",
    "split",
    "stateless_categorical",
    "stateless_normal",
    "stateless_truncated_normal",
    "stateless_uniform",
    "truncated_normal",
    "uniform",
]
__getattr__ = _names.fallback(globals())
