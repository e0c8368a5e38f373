"""The `TensorBoard` callback, on plait's event writer."""

import warnings
from types import SimpleNamespace
from typing import Any

import numpy as np
from keras.src.callbacks import tensorboard

from keras_plait.preprocessing.stand_in import replace_methods
from plait import summary
from plait._internal import scopes

_DISCARDING = SimpleNamespace(_add=lambda *args, **options: None)
# As many of a weight's planes as TensorFlow shows.
_MOST_IMAGES = 3


def _write_model(writer: summary.SummaryWriter, name: str, data: Any, step: int) -> bool:
    try:
        json = data.to_json()
    except Exception as error:
        warnings.warn(
            f"Model failed to serialize as JSON, so it has no graph: {error}", stacklevel=1
        )
        return False
    writer._add("keras_model", name, json, step)
    return True


class _TensorBoard:
    def _create_writer(self: Any, log_dir: str) -> summary.SummaryWriter:
        return summary.create_file_writer(log_dir)

    def _write_scalar(self: Any, writer: Any, name: str, value: Any, step: int) -> None:
        with writer.as_default():
            summary.scalar(name, np.asarray(value), step)

    def _write_histogram(self: Any, writer: Any, name: str, value: Any, step: int) -> None:
        with writer.as_default():
            summary.histogram(name, np.asarray(value), step)

    def _write_image(self: Any, writer: Any, name: str, value: Any, step: int) -> None:
        writer._add("images", name, value[:_MOST_IMAGES], step)

    def _push_writer(self: Any, writer: Any, step: int) -> None:
        """The summaries that the model writes itself go here, on every `update_freq`-th step."""
        if self.update_freq != "epoch":
            chosen = _DISCARDING if step % self.update_freq else writer
            scope = scopes.opened(scopes.Scope(writer=chosen, step=step))
            scope.__enter__()
            self._prev_summary_state.append(scope)

    def _pop_writer(self: Any) -> None:
        if self.update_freq != "epoch":
            self._prev_summary_state.pop().__exit__(None, None, None)


def install() -> None:
    tensorboard.keras_model_summary = _write_model
    replace_methods(tensorboard.TensorBoard, _TensorBoard)
