"""What `plait.export` needs to know of a Keras model or layer."""

from collections.abc import Callable
from typing import Any

from keras.src import tree

import plait
from keras_plait.src.conversion import convert_to_tensor


def inference(model: Any) -> Callable[..., Any]:
    """The model as `predict` calls it."""

    def call(inputs: Any, *more: Any) -> Any:
        mode = {"training": False} if model._call_has_training_arg else {}
        results = model(inputs, *more, **mode)
        return tree.map_structure(convert_to_tensor, results, none_is_leaf=False)

    return call


def signature_of(model: Any) -> list[Any]:
    """That of its `keras.Input`s."""
    inputs = getattr(getattr(model, "_functional", None) or model, "_inputs_struct", None)
    if inputs is None:
        raise TypeError(
            f"export: {model.name} has no keras.Input to tell its arguments. Pass "
            "input_signature, such as [plait.TensorSpec((None, 8))]."
        )
    if isinstance(inputs, list | tuple) and len(inputs) == 1:
        (inputs,) = inputs
    return [tree.map_structure(lambda x: plait.TensorSpec(x.shape, x.dtype), inputs)]
