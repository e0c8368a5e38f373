"""Tells a Keras model from any other callable, and makes trials of the latter."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from plait import _hooks
from plait._measure.trial import Trial


def model_support(op: str, subject: object) -> ModuleType | None:
    """The module that measures `subject`, if that is a Keras model."""
    keras = sys.modules.get("keras")
    if keras is None or not isinstance(subject, keras.Model):
        return None
    if keras.backend.backend() != "plait" or _hooks.keras_backend is None:
        raise TypeError(
            f"{op}: this model runs on {keras.backend.backend()}. Set KERAS_BACKEND=plait, or "
            "pass a function that calls the model and fetches its result."
        )
    return _hooks.keras_backend.measuring()


def name_of(fn: Any) -> str:
    inner = fn.func if isinstance(fn, functools.partial) else fn
    return str(getattr(inner, "__name__", type(inner).__name__))


def take_keywords(op: str, options: dict[str, Any]) -> dict[str, Any]:
    """Call it when the other options have been taken."""
    keywords = dict(options.pop("kwargs", None) or {})
    if options:
        raise TypeError(
            f"{op}: {next(iter(options))} is not an option for a function. The options are "
            "max_time, warmup and repeats; the function's own keywords go in kwargs={...}."
        )
    return keywords


def trial_of(
    op: str, name: str, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Trial:
    if not callable(fn):
        raise TypeError(f"{op}: expected a callable or a Keras model, not {type(fn).__name__}.")
    return Trial(name, functools.partial(fn, *args, **kwargs), (args, kwargs))
