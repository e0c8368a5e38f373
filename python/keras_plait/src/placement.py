"""Keeps a model's work on the device of its weights, wherever it is called from."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from keras.src import tree

import plait
from plait import _core
from plait._internal import Function

Scope = contextlib.AbstractContextManager[None]
Method = TypeVar("Method", bound=Callable[..., Any])


def scoped_device() -> str | None:
    """That of the innermost `keras.device`, if one is open."""
    return plait.default_device() if _core.is_device_scoped() else None


def unless_scoped(device: str | None) -> Scope:
    """Runs a block on `device`. A scope that the user opened wins."""
    if device is None or _core.is_device_scoped():
        return contextlib.nullcontext()
    return plait.device(device)


def device_of(model: Any) -> str | None:
    """None if its weights lie on several devices."""
    devices: set[str] = {weight._device for weight in model.weights} - {None}
    if not devices:
        return scoped_device() or model._device_at_creation or plait.default_device()
    return devices.pop() if len(devices) == 1 else None


def scope_for(model: Any) -> str | None:
    """The device that the model's steps must name. None where all is on the CPU anyway."""
    is_any_named = _core.is_device_scoped() or model._device_at_creation is not None
    if not is_any_named and _core.unscoped_device() == "cpu" and not _core.gpus_in_use():
        # No weight can lie elsewhere, and to list them takes as long as half a small step.
        return None
    device = device_of(model)
    return None if device == _core.unscoped_device() == "cpu" else device


def on_own_device(method: Method) -> Method:
    """For a model's loops, whose callbacks and metrics use its variables between the steps."""

    @functools.wraps(method)
    def call(model: Any, *args: Any, **kwargs: Any) -> Any:
        with unless_scoped(scope_for(model)):
            return method(model, *args, **kwargs)

    return cast(Method, call)


def building(model: Any) -> Scope:
    """Variables that are made under it lie beside the weights, whatever scope is open."""
    device = device_of(model)
    if device is None or device == plait.default_device():
        return contextlib.nullcontext()
    return plait.device(device)


def _members(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _members(part)
    else:
        yield value


def optimizer_variables(model: Any) -> list[Any]:
    """A model with a `train_step` of its own may hold several optimizers."""
    held = [each for _, value in sorted(vars(model).items()) for each in _members(value)]
    return [v for each in held if hasattr(each, "apply_gradients") for v in each.variables]


def _metric_variables(model: Any) -> list[Any]:
    # Keras lists the metrics given to `compile` only after their first use.
    compiled = getattr(model, "_compile_metrics", None)
    given = tree.flatten(compiled and [compiled._user_metrics, compiled._user_weighted_metrics])
    return [*model.metrics_variables, *(v for m in given for v in getattr(m, "variables", ()))]


def gather_state(model: Any) -> None:
    """Optimizers, metrics and seed generators make variables before they have met the model."""
    if device := device_of(model):
        for variable in (*model.variables, *optimizer_variables(model), *_metric_variables(model)):
            variable._move_to(device)


class PlacedFunction(Function):
    """Runs on `device`, to which it copies the batches that lie elsewhere."""

    def __init__(self, device: str, fn: Callable[..., Any], **options: Any) -> None:
        super().__init__(fn, **options)
        self._device = device

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with unless_scoped(self._device):
            return super().__call__(*args, **kwargs)

    def _call_on_slices(self, first: Any, whole: Any) -> tuple[Any, int]:
        with unless_scoped(self._device):
            return super()._call_on_slices(first, whole)


def function_on(device: str | None, fn: Callable[..., Any], **options: Any) -> Function:
    return PlacedFunction(device, fn, **options) if device else Function(fn, **options)
