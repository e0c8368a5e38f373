"""`fit` on arrays that make one batch, for one epoch that nothing watches.

Keras's adapter, its list of callbacks and its eager metrics cost over ten times a small model's
step. This leaves the model as they would, and calls whatever a subclass has overridden.
"""

import functools
from typing import Any

import numpy as np
from keras.src.backend import config
from keras.src.backend.common.stateless_scope import in_stateless_scope
from keras.src.callbacks import History
from keras.src.distribution import distribution_lib
from keras.src.metrics import Mean
from keras.src.trainers.compile_utils import CompileMetrics
from keras.src.trainers.data_adapters.data_adapter_utils import pack_x_y_sample_weight
from keras.src.trainers.trainer import BaseTrainer
from keras.src.utils.python_utils import pythonify_logs

import plait
from keras_plait.src.epochs import as_batch, most_rows_of
from keras_plait.src.scored_step import Logs, to_python
from plait._internal import phases

# Read once, so that a later change to the class counts as an override.
_RESET_MEAN, _RESULT_OF_MEAN = Mean.reset_state, Mean.result


def has_method(owner: Any, name: str, function: Any) -> bool:
    """False if a subclass, or the object itself, has put something else in its place."""
    return getattr(getattr(owner, name), "__func__", None) is function


@functools.lru_cache(maxsize=64)
def _first_shuffle(rows: int) -> np.ndarray:
    """Keras's adapter seeds a shuffle with its count of epochs, which `fit` starts at 1."""
    return np.random.default_rng(1).permutation(rows)


def _part(value: Any, most_rows: int, shuffle: bool, lengths: set[int]) -> Any:
    """An array, or a plain nest of them, as the adapter gives it. `lengths` gains each one's rows,
    or 0 for anything else."""
    kind = type(value)
    if (kind is list or kind is tuple) and value:
        return kind([_part(each, most_rows, shuffle, lengths) for each in value])
    if kind is dict and value:
        return {name: _part(each, most_rows, shuffle, lengths) for name, each in value.items()}
    array = as_batch(value, most_rows)
    rows = 0 if array is None else len(array)
    lengths.add(rows)
    return array[_first_shuffle(rows)] if shuffle and rows > 1 else array


def training_batch(x: Any, y: Any, sample_weight: Any, batch_size: Any, shuffle: Any) -> Any:
    """What Keras's adapter would give in the first epoch, or None unless that is one batch."""
    most_rows = most_rows_of(batch_size)
    if type(shuffle) is not bool or config.max_steps_per_epoch():
        return None
    if distribution_lib.distribution() is not None:
        return None
    # Keras checks and repeats the weights of several outputs.
    if sample_weight is not None and not type(y) is type(sample_weight) is np.ndarray:
        return None
    lengths: set[int] = set()
    x = _part(x, most_rows, shuffle, lengths)
    if y is not None:
        y = _part(y, most_rows, shuffle, lengths)
    if sample_weight is not None:
        sample_weight = _part(sample_weight, most_rows, shuffle, lengths)
    if len(lengths) != 1 or 0 in lengths:
        return None
    return pack_x_y_sample_weight(x, y, sample_weight)


def _plain_means(model: Any) -> list[Any] | None:
    """The model's metrics, if all are float32 means that reset and report as Keras's `Mean`."""
    means = []
    for metric in model.metrics:
        for each in metric.metrics if type(metric) is CompileMetrics else (metric,):
            if not (
                has_method(each, "reset_state", _RESET_MEAN)
                and has_method(each, "result", _RESULT_OF_MEAN)
                and each.total._dtype == each.count._dtype == "float32"
            ):
                return None
            means.append(each)
    return means


def _score(model: Any, batch: Any, has_keras_step: bool) -> Logs:
    is_plain = has_method(model, "reset_metrics", BaseTrainer.reset_metrics)
    means = _plain_means(model) if is_plain and not in_stateless_scope() else None
    if means is None:
        model.reset_metrics()
    else:
        zero = plait.zeros((), "float32")
        for mean in means:
            mean.total._direct_assign(zero)
            mean.count._direct_assign(zero)
    with phases.STEP:
        logs = to_python(model.make_train_function()((batch,)))
    if (
        means is not None
        and has_keras_step
        and has_method(model, "compute_metrics", BaseTrainer.compute_metrics)
        and has_method(model, "get_metrics_result", BaseTrainer.get_metrics_result)
    ):
        # The step ended by asking the metrics for these.
        return logs
    return dict(pythonify_logs(to_python(model._get_metrics_result_or_logs(logs))))


def fit_batch(model: Any, batch: Any, verbose: Any, has_keras_step: bool) -> None:
    """Trains, and records the epoch in a new `model.history`."""
    history = History()
    history.set_model(model)
    history.set_params({"verbose": verbose, "epochs": 1, "steps": 1})
    # Keras would first search each of these for variables to track.
    object.__setattr__(model, "history", history)
    object.__setattr__(model, "stop_training", False)
    history.on_train_begin()
    history.on_epoch_end(0, _score(model, batch, has_keras_step))
