"""TensorFlow's global and op seeds, as the keys that plait's random ops take."""

import collections
import contextlib
import operator
import secrets
import sys
import threading
import traceback
import weakref
from collections.abc import Iterator
from typing import Any

import keras

from keras_plait.src.random import draw_key
from plait import Tensor
from plait._trace.session import current_session
from plait._trace.user_code import is_user_code
from plait.data import _draws

_global_seed = 0
# Each stream with its op seed, for `set_seed` to start it again.
_seeds_of: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
# Outside a `tf.function`, the ops that are given one seed share a stream.
_shared: dict[int, Any] = {}


def _start_of(seed: int) -> int:
    return hash((_global_seed, seed)) % 2**32


def _stream(streams: dict[Any, Any], name: Any, seed: int) -> Any:
    if name not in streams:
        streams[name] = keras.random.SeedGenerator(_start_of(seed))
        _seeds_of[streams[name]] = seed
    return streams[name]


class _Call:
    """Numbers the ops of one run of a function's body that have the same seed."""

    def __init__(self, streams: dict[Any, Any]) -> None:
        self._streams = streams
        self._session: Any = None
        self._sites: dict[int, dict[Any, int]] = collections.defaultdict(dict)

    def stream(self, seed: int) -> Any:
        if (session := current_session()) is not None and session is not self._session:
            # Another attempt at the trace has begun.
            self._session = session
            self._sites.clear()
        sites = self._sites[seed]
        # The iterations of a loop share an op, whether the loop is unrolled or not.
        site = tuple(
            (frame.f_code, frame.f_lasti)
            for frame, _ in traceback.walk_stack(sys._getframe())
            if is_user_code(frame.f_code.co_filename, frame.f_globals)
        )
        return _stream(self._streams, (seed, sites.setdefault(site, len(sites))), seed)


class _Local(threading.local):
    call: _Call | None = None


_local = _Local()


class FunctionStreams:
    """In a `tf.function` each op has a stream of its own, so two with one seed draw alike."""

    def __init__(self) -> None:
        self._streams: dict[Any, Any] = {}

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        outer = _local.call
        # The ops of a function that another calls count as the outer one's.
        _local.call = outer or _Call(self._streams)
        try:
            yield
        finally:
            _local.call = outer


def set_seed(seed: int | None) -> None:
    """As `keras.utils.set_random_seed`, so it seeds Python's and NumPy's generators too."""
    global _global_seed
    _global_seed = (secrets.randbits(32) if seed is None else operator.index(seed)) % 2**32
    keras.utils.set_random_seed(_global_seed)
    for stream, op_seed in list(_seeds_of.items()):
        stream.state.assign([_start_of(op_seed), 0])


def next_key(seed: int | None) -> Tensor:
    if seed is None:
        return draw_key(None)
    number = operator.index(seed)
    if draws := _draws.current():
        return draws.key(lambda: _start_of(number))
    return draw_key(_local.call.stream(number) if _local.call else _stream(_shared, number, number))
