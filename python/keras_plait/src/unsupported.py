"""The error for the parts of Keras that plait does not have."""

from collections.abc import Callable
from typing import NoReturn


class UnsupportedError(NotImplementedError, AttributeError):
    """Also an AttributeError, since Keras composes some ops itself if `hasattr` finds none."""


def refuse(what: str) -> NoReturn:
    raise UnsupportedError(f"plait does not support {what}.")


def missing_from(namespace: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`, which names the op that was asked for."""
    return lambda name: refuse(f"{namespace}.{name}")
