"""The base class that the backend gives to every Keras layer."""

import functools
from collections.abc import Callable
from typing import Any

from keras_plait.src import trainable
from plait import _core


def _eagerly(build: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(build)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with _core.eager_scope():
            return build(*args, **kwargs)

    return wrapper


class BackendLayer:
    """`Layer` overrides its bases, so assignments are the only events that reach this class."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_trainable":
            trainable.note_change()
        elif name == "build":
            # A layer may first be called in a trace. What it builds must outlive that trace, and
            # what it assigns must not be assigned again by every step.
            value = _eagerly(value)
        super().__setattr__(name, value)
