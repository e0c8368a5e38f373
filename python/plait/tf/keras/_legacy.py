"""Gives Keras's own classes the spellings that Keras 3 dropped.

Subclasses would not do: the optimizer of `compile("adam")` or of a loaded model is Keras's own.
"""

import functools
from typing import Any

import keras
from keras.src.optimizers.base_optimizer import BaseOptimizer
from keras.src.trainers.trainer import BaseTrainer

import plait
from plait._trace.convert import convert_if_tracing
from plait.tf import _functions

_init = BaseOptimizer.__init__
_compile = BaseTrainer.compile
_resolve_auto = BaseTrainer._resolve_auto_jit_compile


@functools.wraps(_init)
def _init_optimizer(self: Any, learning_rate: Any = None, *args: Any, **kwargs: Any) -> None:
    rate = kwargs.pop("lr", learning_rate)
    if decay := kwargs.pop("decay", None):
        rate = keras.optimizers.schedules.InverseTimeDecay(rate, 1, decay)
    _init(self, rate, *args, **kwargs)


def _minimize(self: Any, loss: Any, var_list: Any, tape: Any = None) -> None:
    """One step down `loss`, which is a function, or a tensor that `tape` recorded."""
    if callable(loss):
        with plait.GradientTape() as tape:
            loss = convert_if_tracing(loss)()
    elif tape is None:
        raise ValueError("minimize: a loss that is a tensor needs the tape that recorded it.")
    variables = list(var_list() if callable(var_list) else var_list)
    self.apply(tape.gradient(loss, variables), variables)


@functools.wraps(_compile)
def _compile_model(self: Any, *args: Any, **kwargs: Any) -> None:
    if kwargs.pop("distribute", None) is not None:
        raise NotImplementedError(
            "compile: distribute must be None. plait trains in one process, or on its ranks."
        )
    kwargs.pop("experimental_run_tf_function", None)
    if steps := kwargs.pop("experimental_steps_per_execution", None):
        kwargs["steps_per_execution"] = steps
    # In tf.keras, None asks for the default.
    for name in ("jit_compile", "run_eagerly", "steps_per_execution"):
        if name in kwargs and kwargs[name] is None:
            del kwargs[name]
    _functions.stop_following(self)
    _compile(self, *args, **kwargs)


def _default_jit_compile(self: Any) -> bool:
    return bool(_resolve_auto(self)) and _functions.follow_default(self)


def _compiled_loss(
    self: Any, y: Any, y_pred: Any, sample_weight: Any = None, regularization_losses: Any = None
) -> Any:
    """The loss given to `compile`, and the model's own `losses`. It updates the metric "loss"."""
    loss = BaseTrainer.compute_loss(self, None, y, y_pred, sample_weight)
    # An override of `compute_loss` that calls this is tracked by the step that calls it.
    if type(self).compute_loss is BaseTrainer.compute_loss:
        rows = keras.tree.flatten(y_pred)[0].shape[:1]
        self._loss_tracker.update_state(loss, sample_weight=rows[0] if rows else None)
    return loss


class _CompiledMetrics:
    """The metrics given to `compile`."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def update_state(self, y: Any, y_pred: Any, sample_weight: Any = None) -> None:
        if self._model._compile_metrics is not None:
            self._model._compile_metrics.update_state(y, y_pred, sample_weight)


def install() -> None:
    BaseTrainer.compiled_loss = _compiled_loss
    BaseTrainer.compiled_metrics = property(_CompiledMetrics)
    BaseOptimizer.__init__ = _init_optimizer
    BaseOptimizer.lr = BaseOptimizer.learning_rate
    BaseOptimizer.minimize = _minimize
    keras.Metric.reset_states = lambda self: self.reset_state()
    BaseTrainer.compile = _compile_model
    BaseTrainer._resolve_auto_jit_compile = _default_jit_compile
