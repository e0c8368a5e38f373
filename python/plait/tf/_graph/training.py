"""Gives Keras's losses, optimizers, models and variables their meaning in a graph."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any

import keras
from keras.src.backend.common import KerasVariable
from keras.src.optimizers.base_optimizer import BaseOptimizer

import plait
from plait import _core
from plait._nest import flatten
from plait.tf._graph import evaluation
from plait.tf._graph.graph import Operation, is_symbolic, variables_initializer

_call_loss = keras.losses.Loss.__call__
_apply_gradients = BaseOptimizer.apply_gradients
_init_input = keras.layers.InputLayer.__init__


class _LossOp(keras.Operation):  # type: ignore[misc]
    def __init__(self, loss: Any) -> None:
        super().__init__()
        self._loss = loss

    def call(self, *args: Any) -> Any:
        return _call_loss(self._loss, *args)


@functools.wraps(_call_loss)
def _loss(self: Any, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
    if is_symbolic(y_pred) or is_symbolic(y_true):
        return _LossOp(self)(y_true, y_pred, sample_weight)
    return _call_loss(self, y_true, y_pred, sample_weight)


def gradients(ys: Any, xs: Any) -> list[Any]:
    """The symbolic gradient of the sum of `ys` for each variable in `xs`, or None."""
    targets, variables = flatten(ys)[0], flatten(xs)[0]
    if not all(map(is_symbolic, targets)) or any(map(is_symbolic, variables)):
        raise TypeError(
            "gradients: it differentiates what is computed from a placeholder, for variables. "
            "For anything else, use tf.GradientTape."
        )
    nodes = evaluation.Nodes(targets, fed=())
    connected: list[bool] = []

    def rehearse(sources: list[_core.Tensor]) -> list[Any]:
        with plait.GradientTape() as tape:
            values = nodes.evaluate(sources, training=True)
        connected[:] = [slope is not None for slope in tape.gradient(values, variables)]
        return []

    _core.infer_specs(rehearse, nodes.sources)
    kept = [x for x, is_connected in zip(variables, connected, strict=True) if is_connected]
    found = iter(evaluation.Gradients(kept).symbolic_call(targets) if kept else ())
    return [next(found) if is_connected else None for is_connected in connected]


@functools.wraps(_apply_gradients)
def _apply(self: Any, grads_and_vars: Any, *args: Any, **kwargs: Any) -> Any:
    pairs = list(grads_and_vars)
    if not any(is_symbolic(slope) for slope, _ in pairs):
        return _apply_gradients(self, pairs, *args, **kwargs)
    slopes, variables = zip(*(pair for pair in pairs if pair[0] is not None), strict=True)
    if not self.built:
        self.build(variables)
    return Operation(
        slopes,
        lambda values: self.apply(values, variables),
        changes=[*variables, *self.variables],
        trains=True,
    )


def _get_updates(self: Any, loss: Any, params: Sequence[Any]) -> list[Operation]:
    return [self.apply_gradients(zip(gradients(loss, params), params, strict=True))]


def _updates(self: Any) -> list[Operation]:
    """One for each layer that has moving statistics."""
    outputs = getattr(self, "outputs", None)
    return [
        Operation(outputs, changes=statistics, trains=True, updates=[layer])
        for layer, statistics in evaluation.moving_statistics(self)
        if layer.trainable and outputs
    ]


@functools.wraps(_init_input)
def _input_layer(self: Any, *args: Any, **kwargs: Any) -> None:
    """Keras makes the tensor that it is given a source, and forgets what computes it."""
    given: Any = kwargs.get("input_tensor")
    if hasattr(given, "_keras_history") and not hasattr(given, "_computed_by"):
        given._computed_by = given._keras_history
    _init_input(self, *args, **kwargs)


def install() -> None:
    keras.KerasTensor.op = property(lambda x: Operation([x]))
    # Keras makes a layer's config from this, and does not look through a wrapper.
    vars(_input_layer)["__signature__"] = inspect.signature(_init_input)
    keras.layers.InputLayer.__init__ = _input_layer
    keras.losses.Loss.__call__ = _loss
    keras.Model.updates = property(_updates)
    KerasVariable.initializer = property(lambda variable: variables_initializer([variable]))
    BaseOptimizer.apply_gradients = _apply
    BaseOptimizer.get_gradients = lambda self, loss, params: gradients(loss, params)
    BaseOptimizer.get_updates = _get_updates
    BaseOptimizer.weights = property(lambda optimizer: optimizer.variables)
