"""A step that reports metrics: over an epoch, or for one batch alone."""

import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import plait
from keras_plait.src import placement
from keras_plait.src.class_weights import ClassWeights, by_class, span_of
from keras_plait.src.step import Step
from plait._internal import convert_if_tracing, flatten, phases

Logs = dict[str, Any]


def to_python(logs: Logs | None) -> Logs:
    """Flattens nested logs, and gives floats for single numbers and arrays for the rest."""
    flat: Logs = {}
    for name, value in sorted((logs or {}).items()):
        if isinstance(value, dict):
            flat |= to_python(value)
        elif isinstance(value, plait.Tensor):
            flat[name] = np.array(value) if value.ndim else float(value)
        else:
            flat[name] = value
    return flat


def _has_no_rows(batch: Any) -> bool:
    first = batch[0] if type(batch) is tuple else batch
    # The usual batch is settled without flattening it.
    if type(first) is np.ndarray and first.size:
        return False
    shapes = (np.shape(leaf) for leaf in flatten(batch)[0])
    rows = (shape[0] for shape in shapes if shape)
    return next(rows, None) == 0 and not any(rows)


class ScoredStep:
    # Set for training. The mean of no rows is NaN, which would stay in the weights for good.
    skips_empty_batches = False

    def __init__(self, model: Any, body: Callable[[Any], Logs], mode: str | None = None) -> None:
        self._model = model
        self._body = body
        self._accumulating = Step(model, body, mode=mode)
        # Metrics are made on first use, and a trace can reset only those that exist before it.
        self._alone = Step(
            model, self._named(lambda b: self._from_zero(b)), build_first=True, is_awaited=True
        )
        self._weighted: dict[range, tuple[ClassWeights, Step]] = {}
        self.is_prepared = False
        self._orders: dict[tuple[str, ...], str | list[str]] = {}

    def __call__(self, batches: Sequence[Any]) -> Logs:
        """Runs each batch, adding to the metrics, and gives the last one's logs."""
        logs: Logs = {}
        for batch in batches:
            is_skipped = self.skips_empty_batches and _has_no_rows(batch)
            logs = self._model.get_metrics_result() if is_skipped else self._accumulating(batch)
        return logs

    def on_slices(self, chunk: Any, rows: int) -> Iterator[tuple[Logs, int]]:
        return self._accumulating.on_slices(chunk, rows)

    def runs(self, method: Callable[..., Logs]) -> bool:
        """Whether the body is `method` of the model."""
        return self._body == types.MethodType(method, self._model)

    def build(self, batch: Any) -> None:
        self._accumulating.build(batch)

    def alone(self, batch: Any, class_weight: Mapping[Any, float] | None = None) -> Logs:
        """Runs one batch on fresh metrics."""
        if self.skips_empty_batches and _has_no_rows(batch):
            self.build(batch)
            self._model.reset_metrics()
            return to_python(self._model.get_metrics_result())
        step = self._alone if class_weight is None else self._weighted_by(by_class(class_weight))
        with phases.STEP:
            return to_python(step(batch))

    def in_order(self, logs: Logs) -> Any:
        """The values of `logs` in the order of the model's metrics, or the only value."""
        names = tuple(logs)
        if names not in self._orders:
            self._orders[names] = self._model._flatten_metrics_in_order({n: n for n in names})
        order = self._orders[names]
        return logs[order] if isinstance(order, str) else [logs[name] for name in order]

    def _named(self, wrapper: Callable[[Any], Logs]) -> Callable[[Any], Logs]:
        """Warnings and profiles should name the step that the user knows."""
        wrapper.__name__ = getattr(self._body, "__name__", "step")
        return wrapper

    def _from_zero(self, batch: Any) -> Logs:
        self._model.reset_metrics()
        logs: Logs = convert_if_tracing(self._body)(batch)
        return logs

    def _weighted_by(self, weights: dict[int, float]) -> Step:
        span = span_of(weights)
        if span not in self._weighted:
            with placement.building(self._model):
                table = ClassWeights(span)

            def body(batch: Any) -> Logs:
                x, y, _ = batch
                return self._from_zero((x, y, table.of(y)))

            self._weighted[span] = table, Step(self._model, self._named(body), build_first=True)
        table, step = self._weighted[span]
        table.set(weights)
        return step
