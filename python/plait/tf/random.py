"""`tf.random`. Each call draws afresh, also in a traced function."""

from typing import Any

from plait import Tensor, _core, random
from plait.tf import _names
from plait.tf._op import op
from plait.tf._seeds import next_key, set_seed


def _uniform(key: Any, shape: Any, minval: Any, maxval: Any, dtype: Any) -> Tensor:
    if _core.as_dtype(dtype).kind not in "iu":
        return random.uniform(key, shape, minval, 1.0 if maxval is None else maxval, dtype)
    if maxval is None:
        raise ValueError("random.uniform: integers need a maxval.")
    return random.randint(key, shape, minval, maxval, dtype)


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
    return random.categorical(next_key(seed), logits, num_samples, dtype or "int64")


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


__all__ = [
    "categorical",
    "normal",
    "set_seed",
    "shuffle",
    "stateless_normal",
    "stateless_uniform",
    "truncated_normal",
    "uniform",
]
__getattr__ = _names.fallback(globals())
