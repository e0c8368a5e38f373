"""TensorFlow's global and op seeds, as the keys that plait's random ops take."""

import operator
from typing import Any

import keras

from keras_plait.src.random import _key
from plait import Tensor

# The ops that are given one seed share a stream, which `set_seed` starts again.
_streams: dict[int, Any] = {}
_global_seed = 0


def _start_of(seed: int) -> int:
    return hash((_global_seed, seed)) % 2**32


def set_seed(seed: int) -> None:
    """As `keras.utils.set_random_seed`, so it seeds Python's and NumPy's generators too."""
    global _global_seed
    _global_seed = operator.index(seed) % 2**32
    keras.utils.set_random_seed(_global_seed)
    for op_seed, stream in _streams.items():
        stream.state.assign([_start_of(op_seed), 0])


def next_key(seed: int | None) -> Tensor:
    if seed is None:
        return _key(None)
    number = operator.index(seed)
    if number not in _streams:
        _streams[number] = keras.random.SeedGenerator(_start_of(number))
    return _key(_streams[number])
