"""What one rank adds to a step, so that all ranks together do what one process would."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src.losses.loss import apply_mask
from keras.src.trainers.trainer import BaseTrainer

import plait
from keras_plait import ranks
from keras_plait.src.conversion import convert_to_tensor
from keras_plait.src.scored_step import Logs
from plait import _core, distributed
from plait._internal import convert_if_tracing, flatten


class Replica(ranks.BaseReplica):
    """One run of a step's Python, on this rank's rows. `share` is their part of the whole batch, or
    0 if they only stand in for an empty shard. The variables are equal on all ranks before it, and
    again after it."""

    def __init__(self, model: Any, batch: Any, share: plait.Tensor) -> None:
        super().__init__()
        self._model = model
        self.share = share
        self._has_rows = share > 0
        self._rows = self._unless_empty(flatten(batch)[0][0].shape[0])

    def run(self, body: Callable[[Any], Logs], batch: Any) -> Logs:
        before = self._open_totals()
        outer, ranks.local.replica = ranks.local.replica, self
        try:
            logs = convert_if_tracing(body)(batch)
        finally:
            ranks.local.replica = outer
        self._close_totals(before)
        return self._merge(logs)

    def rescaled(
        self, loss: Any, values: Any, sample_weight: Any, mask: Any, reduction: str | None
    ) -> Any:
        """Ranks are weighted by their rows. A loss that divides by anything else is scaled, so that
        the weighted mean of it is the loss of the whole batch."""
        if loss.ndim or not np.ndim(values):
            return loss
        if reduction == "sum":
            return self._scaled(loss, distributed.all_reduce(self._rows))
        if reduction == "mean_with_sample_weight":
            mask = apply_mask(sample_weight, mask, "float32", reduction)
        if mask is None:
            return loss
        divisor = self._unless_empty(plait.sum(convert_to_tensor(mask, "float32")))
        all_divisors, all_rows = distributed.all_reduce((divisor, self._rows))
        return self._scaled(loss, plait.divide_no_nan(divisor, all_divisors) * all_rows)

    def check_reduced(self, loss: Any) -> None:
        """The gradient of losses that are left per row is that of their sum, and not of a mean."""
        parts = getattr(self._model._compile_loss, "_flat_losses", None) or []
        is_added_up = type(self._model).compute_loss is BaseTrainer.compute_loss and any(
            part.loss.reduction in (None, "none") for part in parts
        )
        if np.ndim(loss) or is_added_up:
            raise ValueError(
                "On several ranks the loss must be one number for a batch. In place of "
                "reduction=None use 'sum', which has the same gradient."
            )

    def note_assignment(self, variable: Any) -> None:
        # What is assigned outside the trace is being built, and is no part of the step.
        if not self._is_in_optimizer and _core.is_tracing() == self._is_traced:
            self.assigned[id(variable)] = variable

    def _unless_empty(self, amount: Any) -> plait.Tensor:
        return plait.where(self._has_rows, plait.asarray(amount, "float32"), 0)

    def _scaled(self, loss: plait.Tensor, rows: plait.Tensor) -> plait.Tensor:
        return loss * plait.divide_no_nan(rows, self._rows).astype(loss.dtype)

    def _combined(self, values: Any) -> Any:
        return distributed.all_reduce(values, "mean", weight=self._rows)

    def _open_totals(self) -> dict[int, plait.Tensor]:
        """Rank 0 carries each total on, and the others give only what this step adds to it."""
        if distributed.rank() == 0:
            return {}
        for variable in self._model.metrics_variables:
            if variable.aggregation == "sum":
                variable.assign(plait.zeros(variable.shape, variable.dtype))
        return {id(v): convert_to_tensor(v) for v in self._totals()}

    def _totals(self) -> list[Any]:
        variables = (*self._model.metrics_variables, *self._model.weights)
        return list({id(v): v for v in variables if v.aggregation == "sum"}.values())

    def _close_totals(self, before: dict[int, plait.Tensor]) -> None:
        totals = self._totals()
        parts = [
            plait.where(self._has_rows, convert_to_tensor(v) - before.get(id(v), 0), 0)
            for v in totals
        ]
        for variable, total in zip(totals, distributed.all_reduce(parts), strict=True):
            self.assigned.pop(id(variable), None)
            variable.assign(total)

    def _merge(self, logs: Logs) -> Logs:
        """Makes the ranks agree on the rest that the step assigned, and on its logs."""
        averaged: list[Any] = []
        copied: list[Any] = []
        for variable in self.assigned.values():
            (averaged if ranks.is_averaged(variable) else copied).append(variable)
        logs = dict(logs or {})
        tracked = self._model.get_metrics_result().keys() & logs.keys()
        own = {name: x for name, x in logs.items() if name not in tracked and _is_computed(x)}
        means, own = self._combined((averaged, own))
        firsts = distributed.broadcast(copied)
        for variable, value in zip(averaged + copied, means + firsts, strict=True):
            variable.assign(value)
        results = self._model.get_metrics_result()
        return {**logs, **own} | {name: results[name] for name in tracked}


def _is_computed(value: Any) -> bool:
    leaves = flatten(value)[0]
    return all(isinstance(x, plait.Tensor) and x.dtype != object for x in leaves)
