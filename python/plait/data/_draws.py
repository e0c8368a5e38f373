"""Random numbers in `map` and `filter`. Each key follows from a seed and the element's position,
so neither threads nor reading ahead can change it."""

import contextlib
import hashlib
import threading
from collections.abc import Callable, Iterator

from plait import _core


def _hashed(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "big")


class Draws:
    """The keys of one function, which are the same in each of its traces."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._salts: list[int] = []
        self._counter: _core.Tensor | None = None
        self.count, self.is_eager = 0, False

    @contextlib.contextmanager
    def tracing(self, counter: _core.Tensor) -> Iterator[None]:
        outer, _local.draws = _local.draws, self
        self._counter, self.count = counter, 0
        self.is_eager = counter._is_concrete
        try:
            yield
        finally:
            _local.draws = outer

    def key(self, own_seed: Callable[[], object] | None = None) -> _core.Tensor:
        """`own_seed` is asked once, for a draw that is not to follow the function's seed."""
        assert self._counter is not None
        if self.count == len(self._salts):
            with _core.eager_scope():
                seed = (self._seed, self.count) if own_seed is None else own_seed()
            self._salts.append(_hashed(seed))
        # It starts afresh for each element, and tells apart the iterations of a loop.
        salt = _core.Variable(_core.asarray(self._salts[self.count], "uint64"), trainable=False)
        self.count += 1
        key = self._counter ^ salt
        salt.assign_add(1)
        return key


class _Local(threading.local):
    draws: Draws | None = None


_local = _Local()


def current() -> Draws | None:
    """Those of the function that is being traced, or run eagerly, for a dataset."""
    draws = _local.draws
    return draws if draws is not None and (draws.is_eager or _core.is_tracing()) else None


def random_key() -> _core.Tensor:
    """In a function given to `map` or `filter`, a new key for `plait.random`. It differs for each
    element and each pass."""
    if (draws := current()) is None:
        raise TypeError("random_key: call it in a function that is given to map or filter.")
    return draws.key()
