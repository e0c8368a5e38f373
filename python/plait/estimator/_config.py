"""The settings of an estimator's runs."""

import contextlib
import dataclasses
import os
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from typing_extensions import Self

from plait._checks import checked_integer

_DEFAULT_SECONDS = 600


@dataclasses.dataclass(frozen=True)
class RunConfig:
    """Where and how often training is saved and reported. An interval of None or 0 is never.

    Checkpoints are written every ten minutes, unless one of their two intervals is given. One is
    always written when training ends.
    """

    model_dir: str | os.PathLike[str] | None = None
    tf_random_seed: int | None = None
    save_summary_steps: int | None = 100
    save_checkpoints_steps: int | None = None
    save_checkpoints_secs: float | None = None
    _: dataclasses.KW_ONLY
    keep_checkpoint_max: int | None = 5
    log_step_count_steps: int | None = 100

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if field.name.endswith(("_steps", "_max")) and value is not None:
                checked_integer(f"RunConfig: {field.name}", value, 0)
        if self.save_checkpoints_secs is not None and not self.save_checkpoints_secs >= 0:
            raise ValueError("RunConfig: save_checkpoints_secs cannot be negative.")
        if self.save_checkpoints_steps and self.save_checkpoints_secs:
            raise ValueError(
                "RunConfig: give save_checkpoints_steps or save_checkpoints_secs, not both."
            )

    def replace(self, **changes: Any) -> Self:
        """A copy with other settings."""
        return dataclasses.replace(self, **changes)

    @contextlib.contextmanager
    def _seeded(self) -> Iterator[None]:
        """Initializers, dropout layers and shuffles take their seeds from Python's generator."""
        if self.tf_random_seed is None:
            yield
            return
        state = random.getstate()
        random.seed(self.tf_random_seed)
        try:
            yield
        finally:
            random.setstate(state)

    def _is_checkpoint_due(self, steps: int, seconds: float) -> bool:
        """Both count from the last checkpoint."""
        if self.save_checkpoints_steps:
            return steps >= self.save_checkpoints_steps
        if self.save_checkpoints_secs is None and self.save_checkpoints_steps is None:
            return seconds >= _DEFAULT_SECONDS
        return 0 < (self.save_checkpoints_secs or 0) <= seconds


@dataclasses.dataclass(frozen=True)
class TrainSpec:
    """The training half of `train_and_evaluate`."""

    input_fn: Callable[..., Any]
    max_steps: int | None = None
    hooks: Sequence[Any] | None = None


@dataclasses.dataclass(frozen=True)
class EvalSpec:
    """The other half. Evaluations are at least `throttle_secs` apart, but for the last.

    As on one machine in TensorFlow, `start_delay_secs` has no effect.
    """

    input_fn: Callable[..., Any]
    steps: int | None = 100
    name: str | None = None
    hooks: Sequence[Any] | None = None
    _: dataclasses.KW_ONLY
    start_delay_secs: float = 120
    throttle_secs: float = 600
