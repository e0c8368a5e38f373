"""`tf.random.Generator`."""

import enum
import operator
import secrets
from typing import Any

import numpy as np

import plait
from keras_plait import ranks
from plait import Tensor, _core, random
from plait._checkpoint.objects import Trackable
from plait._trace.state import current as current_watch
from plait.tf._variables import Variable

# Odd, so that each word of the state moves the key far, and by a step of its own.
_STRIDES = np.array([1, 0xBF58476D1CE4E5B9, 0x9E3779B97F4A7C15], "uint64")
_RANK_STRIDE = 0x94D049BB133111EB


class Algorithm(enum.Enum):
    """Each names plait's one algorithm, which is Threefry."""

    PHILOX = 1
    THREEFRY = 2
    AUTO_SELECT = 3


def _algorithm(alg: Any) -> Algorithm:
    try:
        return Algorithm[alg.upper()] if isinstance(alg, str) else Algorithm(alg or 1)
    except (KeyError, ValueError):
        raise ValueError(
            f"Generator: {alg!r} is not 'philox', 'threefry' or 'auto_select'."
        ) from None


def _state_of(seed: Any) -> Any:
    """The count of draws, and then the seed's high and low words."""
    words = [operator.index(word) for word in np.ravel(np.asarray(seed, object))]
    number = sum(word << (64 * i) for i, word in enumerate(words))
    high = (number >> 64) % (2**64 - 59) if number >= 2**64 else 0
    return np.array([0, high, number % 2**64], "uint64").view("int64")


def uniform(key: Any, shape: Any, minval: Any, maxval: Any, dtype: Any) -> Tensor:
    kind = _core.as_dtype(dtype)
    if kind.kind not in "iu":
        return random.uniform(key, shape, minval, 1.0 if maxval is None else maxval, dtype)
    if minval is None and maxval is None:
        words = random.randint(key, [2, *shape], 0, 2**32, "int64").astype("uint64")
        return ((words[0] << 32) | words[1]).astype(kind)
    if maxval is None:
        raise ValueError("random.uniform: integers need a maxval.")
    if type(minval) is type(maxval) is int and minval >= maxval:
        raise ValueError(f"random.uniform: no integer is at least {minval} and below {maxval}.")
    return random.randint(key, shape, minval, maxval, dtype)


class Generator(Trackable):
    """A stream of random numbers whose state is a variable, which traces and checkpoints follow."""

    def __init__(self, copy_from: Any = None, state: Any = None, alg: Any = None) -> None:
        if (copy_from is None) == (state is None):
            raise ValueError("Generator: give copy_from or a state, or use Generator.from_seed.")
        self.algorithm = _algorithm(alg if copy_from is None else copy_from.algorithm).value
        words = plait.asarray(state if copy_from is None else copy_from.state, "int64")
        if words.shape != (3,):
            raise ValueError(f"Generator: a state has the shape (3,), not {words.shape}.")
        self._state_var = Variable(words, trainable=False, name="StateVar")
        # Under a strategy the ranks share the state, and each draws numbers of its own from it.
        self._rank = plait.distributed.rank() if ranks.local.mirror else 0

    @classmethod
    def from_seed(cls, seed: Any, alg: Any = None) -> "Generator":
        return cls(state=_state_of(seed), alg=alg)

    @classmethod
    def from_state(cls, state: Any, alg: Any) -> "Generator":
        return cls(state=state, alg=alg)

    @classmethod
    def from_non_deterministic_state(cls, alg: Any = None) -> "Generator":
        return cls.from_seed(secrets.randbits(127), alg)

    @property
    def state(self) -> Variable:
        return self._state_var

    def reset(self, state: Any) -> None:
        self._state_var.assign(state)

    def reset_from_seed(self, seed: Any) -> None:
        self.reset(_state_of(seed))

    def skip(self, delta: Any) -> Tensor:
        """Passes over that many draws, of whatever size. Gives the state before that."""
        before = self._state_var.read_value()
        self._state_var.assign(before + plait.astype(delta, "int64") * np.array([1, 0, 0], "int64"))
        return before

    def _key(self) -> Tensor:
        key = plait.sum(self.skip(1).astype("uint64") * _STRIDES, dtype="uint64")
        return key + np.uint64(self._rank * _RANK_STRIDE % 2**64) if self._rank else key

    def normal(
        self,
        shape: Any,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        dtype: Any = "float32",
        name: str | None = None,
    ) -> Tensor:
        return random.normal(self._key(), shape, mean, stddev, dtype)

    def truncated_normal(
        self,
        shape: Any,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        dtype: Any = "float32",
        name: str | None = None,
    ) -> Tensor:
        return random.truncated_normal(self._key(), shape, mean, stddev, dtype)

    def uniform(
        self,
        shape: Any,
        minval: Any = 0,
        maxval: Any = None,
        dtype: Any = "float32",
        name: str | None = None,
    ) -> Tensor:
        return uniform(self._key(), shape, minval, maxval, dtype)

    def uniform_full_int(
        self, shape: Any, dtype: Any = "uint64", name: str | None = None
    ) -> Tensor:
        return uniform(self._key(), shape, None, None, dtype)

    def binomial(
        self, shape: Any, counts: Any, probs: Any, dtype: Any = "int32", name: str | None = None
    ) -> Tensor:
        return random.binomial(self._key(), shape, counts, probs, "float64").astype(dtype)

    def make_seeds(self, count: int = 1) -> Tensor:
        """Each column is a seed for the stateless ops."""
        return self.uniform_full_int([2, count], "int64")

    def split(self, count: int = 1) -> list["Generator"]:
        states = plait.pad(self.make_seeds(count), [(1, 0), (0, 0)])
        return [Generator(state=states[:, i], alg=self.algorithm) for i in range(count)]


_global: Generator | None = None


def _current() -> Generator | None:
    return _global


def get_global_generator() -> Generator:
    global _global
    if watch := current_watch():
        watch.depend_on(_current, "the global generator")
    if _global is None:
        with _core.eager_scope():
            _global = Generator.from_non_deterministic_state()
    return _global


def set_global_generator(generator: Generator) -> None:
    global _global
    _global = generator
