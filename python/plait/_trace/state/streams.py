"""Knows the objects that give another value each time: generators, clocks and iterators."""

import datetime
import io
import os
import pickle
import random
import time
import types
import uuid
from typing import Any

import numpy as np

from plait._trace.state import calls, objects
from plait._trace.state.record import Moment, Record

DRAWS = "draws a random number in Python"
_READS_CLOCK = "reads the clock"
_CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time")
_FUNCTIONS = {
    **{id(getattr(time, name + unit)): _READS_CLOCK for name in _CLOCKS for unit in ("", "_ns")},
    **{id(function): DRAWS for function in (os.urandom, uuid.uuid4, np.random.seed)},
}
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
_SHARED = {id(objects.read(draw, "__self__")) for draw in (random.random, np.random.rand)}


def shared_state() -> object:
    """Changes with each draw from NumPy's global generator, which other libraries use too."""
    return pickle.dumps(np.random.get_state(legacy=False))


def note_use(record: Record, value: Any, at: Moment, method: str | None = None) -> None:
    """For a value that is passed on or called, or of which `method` is asked."""
    kind = type(value)
    is_method = kind is types.MethodType or kind is types.BuiltinMethodType
    if is_method and issubclass(type(value.__self__), _GENERATORS):
        value, kind = value.__self__, type(value.__self__)
    if id(value) in _FUNCTIONS or id(value) in _SHARED:
        record.acts.append((_FUNCTIONS.get(id(value), DRAWS), at))
    elif issubclass(kind, _GENERATORS):
        record.streams.setdefault(record.hold(value), []).append((DRAWS, at))
    elif method in ("now", "utcnow", "today"):
        if value is datetime.datetime or value is datetime.date:
            record.acts.append((_READS_CLOCK, at))
    elif name := calls.outside_call(value, method):
        act = calls.act_of(name)
        if issubclass(kind, calls.BUFFERS):
            record.streams.setdefault(record.hold(value), []).append((act, at))
        else:
            record.acts.append((act, at))
    elif method in (None, "__next__", "send") and _is_iterator(kind):
        act = "takes the next item of an iterator"
        record.streams.setdefault(record.hold(value), []).append((act, at))


def _is_iterator(kind: type) -> bool:
    """The user's own iterators show what they change, and a file is passed around for writing."""
    advance = objects.inherited(kind, "__next__")
    is_traced = objects.inherited(kind, "__plait_stream__") is not objects.MISSING
    if advance is objects.MISSING or is_traced or issubclass(kind, io.IOBase):
        return False
    return not objects.is_user_class(kind)
