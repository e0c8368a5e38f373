"""The error for the parts of Keras that plait does not have."""

from collections.abc import Callable
from typing import NoReturn


class UnsupportedError(NotImplementedError, AttributeError):
    """Also an AttributeError, since Keras composes some ops itself if `hasattr` finds none."""


def refuse(what: str) -> NoReturn:
    raise UnsupportedError(f"plait does not support {what}.")


def missing_from(namespace: str, bound_early: str = "") -> Callable[[str], Callable[..., NoReturn]]:
    """A module's `__getattr__`, which names the op that was asked for.

    Keras looks up the ops named in `bound_early` as it is imported, so they raise only when called.
    """

    def look_up(name: str) -> Callable[..., NoReturn]:
        if name not in bound_early.split():
            refuse(f"{namespace}.{name}")
        return lambda *args, **kwargs: refuse(f"{namespace}.{name}")

    return look_up
