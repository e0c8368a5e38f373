"""`keras.random`. A seed's state is a variable, so every run of a trace draws afresh."""

from collections.abc import Sequence
from typing import Any

from keras.src.backend.common import standardize_dtype
from keras.src.backend.common.global_state import get_global_attribute, set_global_attribute
from keras.src.random.seed_generator import GLOBAL_SEED_GENERATOR, draw_seed
from keras.src.random.seed_generator import SeedGenerator as SeedGenerator
from keras.src.random.seed_generator import make_default_seed as make_default_seed

from keras_plait import ranks
from keras_plait.src.conversion import convert_to_tensor, operand
from keras_plait.src.unsupported import missing_from
from plait import Tensor, _core, device, random
from plait._internal import draws, state

__getattr__ = missing_from("keras.random")


def seed_dtype() -> str:
    return "uint32"


def global_generator() -> SeedGenerator | None:
    """What unseeded ops draw from. `keras.utils.set_random_seed` discards it."""
    return get_global_attribute(GLOBAL_SEED_GENERATOR)


def set_global_generator(generator: SeedGenerator | None) -> None:
    set_global_attribute(GLOBAL_SEED_GENERATOR, generator)


def draw_key(seed: Any) -> Tensor:
    if current := draws.current():
        # In a dataset's function, no state is shared between elements.
        if seed is None:
            return current.key()
        if isinstance(seed, SeedGenerator):
            return current.key(lambda: seed.next().tolist())
    if seed is None and (watch := state.current()):
        watch.depend_on(global_generator, "Keras's global seed generator")
    if seed is None and _core.is_device_scoped() and global_generator() is None:
        # It outlives the scope, and draws are made where their key is.
        with device(_core.unscoped_device()):
            set_global_generator(SeedGenerator())
    key: Tensor = seed if isinstance(seed, Tensor) else draw_seed(seed)
    if (replica := ranks.local.replica) and (seed is None or isinstance(seed, SeedGenerator)):
        key = replica.own_key(key)
    return key


def _draw(sampler: Any, seed: Any, shape: Any, a: Any, b: Any, dtype: Any) -> Tensor:
    drawn: Tensor = sampler(draw_key(seed), shape, operand(a), operand(b), standardize_dtype(dtype))
    return drawn


def uniform(
    shape: Any, minval: Any = 0.0, maxval: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Tensor:
    return _draw(random.uniform, seed, shape, minval, maxval, dtype)


def normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Tensor:
    return _draw(random.normal, seed, shape, mean, stddev, dtype)


def truncated_normal(
    shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = None, seed: Any = None
) -> Tensor:
    return _draw(random.truncated_normal, seed, shape, mean, stddev, dtype)


def randint(shape: Any, minval: Any, maxval: Any, dtype: Any = "int32", seed: Any = None) -> Tensor:
    return _draw(random.randint, seed, shape, minval, maxval, dtype)


def gamma(shape: Any, alpha: Any, dtype: Any = None, seed: Any = None) -> Tensor:
    return random.gamma(draw_key(seed), shape, operand(alpha), standardize_dtype(dtype))


def beta(shape: Any, alpha: Any, beta: Any, dtype: Any = None, seed: Any = None) -> Tensor:
    return _draw(random.beta, seed, shape, alpha, beta, dtype)


def binomial(
    shape: Any, counts: Any, probabilities: Any, dtype: Any = None, seed: Any = None
) -> Tensor:
    return _draw(random.binomial, seed, shape, counts, probabilities, dtype)


def categorical(logits: Any, num_samples: Any, dtype: Any = "int32", seed: Any = None) -> Tensor:
    return random.categorical(
        draw_key(seed), convert_to_tensor(logits), num_samples, standardize_dtype(dtype)
    )


def dropout(
    inputs: Any, rate: Any, noise_shape: Sequence[Any] | None = None, seed: Any = None
) -> Tensor:
    x = convert_to_tensor(inputs)
    if noise_shape is not None:
        if len(noise_shape) > x.ndim:
            raise ValueError(f"dropout: noise_shape {noise_shape} has more axes than {x.shape}.")
        own = x.shape[x.ndim - len(noise_shape) :]
        noise_shape = [a if b is None else b for a, b in zip(own, noise_shape, strict=True)]
    return random.dropout(draw_key(seed), x, float(rate), noise_shape)


def shuffle(x: Any, axis: int = 0, seed: Any = None) -> Tensor:
    return random.shuffle(draw_key(seed), convert_to_tensor(x), axis)
