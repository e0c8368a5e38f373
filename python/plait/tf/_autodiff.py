"""`tf.GradientTape`, and the transforms."""

import contextlib
from collections.abc import Iterator
from typing import Any

import plait
from plait import _nest

__all__ = ["GradientTape"]


class GradientTape(plait.GradientTape):
    """`plait.GradientTape`, with `stop_recording` and `unconnected_gradients`."""

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        self._tape.stop()
        try:
            yield
        finally:
            self._tape.start()

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: str = "none",
    ) -> Any:
        if unconnected_gradients not in ("none", "zero"):
            raise ValueError(
                f"unconnected_gradients is 'none' or 'zero', not {unconnected_gradients!r}."
            )
        leaves, structure = _nest.flatten(sources)
        found = super().gradient(target, leaves, output_gradients)
        if unconnected_gradients == "zero":
            pairs = zip(found, leaves, strict=True)
            found = [plait.zeros_like(x) if slope is None else slope for slope, x in pairs]
        return structure.unflatten(found)
