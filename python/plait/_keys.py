"""How the arguments that are not traced tell one trace of a function from another."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

from plait import _core


class _Identity:
    """A key that equals only the key of the same object, which it keeps alive."""

    __slots__ = ("_target",)

    def __init__(self, target: object) -> None:
        self._target = target

    def __hash__(self) -> int:
        return id(self._target)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other._target is self._target


def _float_key(value: float) -> tuple[type, str]:
    # Unlike the number, its text tells -0.0 from 0.0, and finds NaN equal to itself.
    return type(value), value.hex()


def _value_key(value: Hashable) -> tuple[type, Hashable]:
    return type(value), value


@functools.lru_cache(maxsize=256)
def key_maker(kind: type) -> Callable[[Any], Hashable] | None:
    """How leaves of this type enter the cache key; None if they are traced instead."""
    if issubclass(kind, _core.Variable) or hasattr(kind, "__plait_variable__"):
        return _Identity
    if issubclass(kind, str | bytes):
        return _value_key
    if hasattr(kind, "__array__") or hasattr(kind, "__plait_tensor__"):
        return None
    return _float_key if issubclass(kind, float) else _value_key
