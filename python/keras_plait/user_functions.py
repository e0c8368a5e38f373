"""Lets the user's functions branch on tensors where Keras calls them out of the backend's sight."""

import functools
import types
from collections.abc import Callable
from typing import Any

from plait._internal import convert_if_tracing, is_user_code


def _converting(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **kwargs: Any) -> Any:
        return convert_if_tracing(method)(*args, **kwargs)

    return call


def convert_overrides(base: Any, *names: str) -> None:
    """For these methods of the subclasses that the user goes on to define."""

    def on_subclass(cls: Any, /, **options: Any) -> None:
        super(base, cls).__init_subclass__(**options)
        for name in names:
            method = vars(cls).get(name)
            if isinstance(method, types.FunctionType) and is_user_code(
                method.__code__.co_filename, method.__globals__
            ):
                setattr(cls, name, _converting(method))

    base.__init_subclass__ = classmethod(on_subclass)


def convert_attribute(owner: type, name: str) -> None:
    """For a function that each object of `owner` holds."""

    def get(self: object) -> Any:
        if name not in vars(self):
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return convert_if_tracing(vars(self)[name])

    def put(self: object, value: Any) -> None:
        vars(self)[name] = value

    setattr(owner, name, property(get, put))
