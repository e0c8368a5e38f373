"""The base class that the backend gives to every Keras layer."""

import functools
from collections.abc import Callable
from typing import Any

from keras.src.backend.common.stateless_scope import in_stateless_scope

import plait
from keras_plait.src import call_context, placement
from plait import _core
from plait._internal import Function, convert


def _eagerly(build: Callable[..., Any], device: str | None) -> Callable[..., Any]:
    @functools.wraps(build)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with _core.eager_scope(), placement.unless_scoped(device):
            return build(*args, **kwargs)

    return wrapper


class BackendLayer:
    """It comes after `Layer` and before `Operation` among a layer's bases."""

    # That of the `keras.device` that it was made under, which it may be built and called after.
    _home: str | None = None

    def _dispatch_call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self._home and not _core.is_device_scoped() and not _core.is_tracing():
            with plait.device(self._home):
                return self._dispatch_call(*args, **kwargs)
        # A model's name would only lengthen those of all its layers.
        if _core.wants_origins() and not hasattr(self, "train_step"):
            with _core.in_layer(self.name):
                return self._run_call(args, kwargs)
        return self._run_call(args, kwargs)

    def _run_call(self: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._calibration_capture or self._remat_mode or self.quantization_mode is not None:
            return super()._dispatch_call(*args, **kwargs)  # type: ignore[misc]
        if _core.is_tracing():
            call_context.note_call(self)
            return convert(self.call)(*args, **kwargs)
        decorated = type(self).call
        if isinstance(decorated, Function) and not _core.must_inline():
            if in_stateless_scope():
                # The scope has the variables' values, and must get their updates.
                return decorated.__wrapped__(self, *args, **kwargs)  # type: ignore[attr-defined]
            return call_context.call_decorated(self, args, kwargs)
        return self.call(*args, **kwargs)

    @plait.function
    def _call_with_masks(self: Any, arguments: Any, masks: list[Any]) -> Any:
        """A function with an input signature takes tensors without their masks."""
        call_context.set_masks(arguments, masks)
        return self.call(*arguments[0], **arguments[1])

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "build":
            # A layer may first be called in a trace. What it builds must outlive that trace, and
            # what it assigns must not be assigned again by every step.
            if device := placement.scoped_device():
                self._home = device
            value = _eagerly(value, device)
        super().__setattr__(name, value)
