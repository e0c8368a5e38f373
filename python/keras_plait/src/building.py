"""Makes a model's variables, and its metrics' and optimizer's, before its first step."""

import functools
from typing import Any

from keras.src import backend
from keras.src.backend.common import KerasTensor
from keras.src.models import functional, sequential
from keras.src.trainers.data_adapters.data_adapter_utils import unpack_x_y_sample_weight

from keras_plait.src import placement
from keras_plait.src.epochs import Batches
from keras_plait.src.scored_step import ScoredStep
from keras_plait.src.step import Step, spec_of
from plait._internal import flatten


def _forward_pass(model: Any, data: Any) -> None:
    """Keras's own `train_step` without its gradients, which build nothing and take longest."""
    x, y, sample_weight = unpack_x_y_sample_weight(data)
    y_pred = model._forward(x, training=True)
    model._compute_loss(x, y, y_pred, sample_weight, training=True)
    model._logs(x, y, y_pred, sample_weight)


def _build_from_outputs(model: Any, data: Any) -> None:
    """Builds the losses and metrics from the shapes that the model declares, and calls nothing."""
    graph = model._functional if type(model) is sequential.Sequential else model
    leaves, structure = flatten(unpack_x_y_sample_weight(data)[1])
    if type(graph) is not functional.Functional or not leaves:
        return
    y = structure.unflatten([KerasTensor(s.shape, s.dtype) for s in map(spec_of, leaves)])
    for part in (model._compile_loss, model._compile_metrics):
        if part is not None and not part.built:
            part.build(y, graph._outputs_struct)


def build(model: Any, step: ScoredStep, batches: Batches, training: bool, is_custom: bool) -> None:
    """`is_custom` says that the step is the user's, which alone knows what it optimizes."""
    *parts_unbuilt, optimizer_unbuilt = model._get_unbuilt_components()
    optimizer_unbuilt = optimizer_unbuilt and training
    if any(parts_unbuilt) or (is_custom and optimizer_unbuilt):

        def build_from(data: Any) -> None:
            if model.built and model.run_eagerly:
                # Code that is run eagerly was promised tensors with values.
                if not is_custom:
                    with placement.building(model):
                        _build_from_outputs(model, data)
            elif training and not is_custom:
                Step(model, functools.partial(_forward_pass, model)).build(data)
            else:
                step.build(data)

        if (data := batches.example(needs_sizes=parts_unbuilt[0])) is None:
            return
        try:
            build_from(data)
        except ValueError:
            # A size that a dataset leaves free may always be the one that the model needs.
            if not any(None in spec_of(leaf).shape[1:] for leaf in flatten(data)[0]):
                raise
            if (data := batches.example(needs_sizes=True)) is None:
                return
            build_from(data)
    if optimizer_unbuilt and not is_custom and all(each.built for each in model._flatten_layers()):
        _build_optimizer(model)


def _build_optimizer(model: Any) -> None:
    optimizer = model.optimizer
    if weights := model.trainable_weights:
        placement.gather_state(model)
        with placement.building(model), backend.name_scope(optimizer.name, caller=optimizer):
            optimizer.build(weights)
        optimizer.built = True
