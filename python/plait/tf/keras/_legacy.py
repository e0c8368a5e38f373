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
        raise NotImplementedError("compile: plait trains in one process, so distribute is None.")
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


def install() -> None:
    BaseOptimizer.__init__ = _init_optimizer
    BaseOptimizer.lr = BaseOptimizer.learning_rate
    BaseOptimizer.minimize = _minimize
    keras.Metric.reset_states = lambda self: self.reset_state()
    BaseTrainer.compile = _compile_model
    BaseTrainer._resolve_auto_jit_compile = _default_jit_compile
