"""What happens between the steps of an estimator's training."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

import keras

from plait import summary
from plait.estimator._config import RunConfig

log = logging.getLogger("plait.estimator")


class NanLossDuringTrainingError(RuntimeError):
    """The loss became NaN. The weights that gave it are not saved."""


class Monitor(keras.callbacks.Callback):  # type: ignore[misc]
    """Checks the loss, reports it, and calls `save` when a checkpoint is due."""

    def __init__(
        self, config: RunConfig, directory: str, step: int, save: Callable[[], None]
    ) -> None:
        super().__init__()
        self._config, self._directory, self._save = config, directory, save
        self._writer: summary.SummaryWriter | None = None
        self._step = step
        self._saved = self._summarized = step, time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._step += 1
        config, step, loss, now = self._config, self._step, logs["loss"], time.monotonic()
        if math.isnan(loss):
            raise NanLossDuringTrainingError(
                f"The loss is NaN at step {step}. Look for missing values in the features and "
                "labels, scale large numbers with a normalizer_fn, or lower the learning rate."
            )
        if config.log_step_count_steps and step % config.log_step_count_steps == 0:
            log.info("loss = %g, step = %d", loss, step)
        if config.save_summary_steps and step % config.save_summary_steps == 0:
            self._summarize(loss, now)
        if config._is_checkpoint_due(step - self._saved[0], now - self._saved[1]):
            self._save()
            self._saved = step, time.monotonic()

    def _summarize(self, loss: float, now: float) -> None:
        self._writer = self._writer or summary.create_file_writer(self._directory)
        step, then = self._summarized
        with self._writer.as_default(self._step):
            summary.scalar("loss", loss)
            summary.scalar("global_step/sec", (self._step - step) / (now - then))
        self._summarized = self._step, now

    def save_if_behind(self) -> None:
        if int(self.model.global_step) != self._saved[0]:
            self._save()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
