"""What `plait.export` needs to know of a Keras model or layer."""

from collections.abc import Callable, Sequence
from typing import Any

from keras.src import tree
from keras.src.models import Functional, Sequential

import plait
from keras_plait.src.conversion import convert_to_tensor


def inference(model: Any) -> Callable[..., Any]:
    """The model as `predict` calls it."""

    def call(inputs: Any, *more: Any) -> Any:
        if more and isinstance(model, Functional | Sequential):
            raise TypeError(
                f"export: {model.name} takes all its inputs as one argument. Nest their "
                "TensorSpecs, as in input_signature=[[first, second]]."
            )
        mode = {"training": False} if model._call_has_training_arg else {}
        results = model(inputs, *more, **mode)
        return tree.map_structure(convert_to_tensor, results, none_is_leaf=False)

    return call


def signatures_of(model: Any) -> list[Sequence[Any]]:
    """That of its `keras.Input`s, after any freer one that is worth a try."""
    inputs = getattr(getattr(model, "_functional", None) or model, "_inputs_struct", None)
    if inputs is None:
        raise TypeError(
            f"export: {model.name} has no keras.Input to tell its arguments. Pass "
            "input_signature, such as [plait.TensorSpec((None, 8))]."
        )
    if isinstance(inputs, list | tuple) and len(inputs) == 1:
        (inputs,) = inputs
    declared = [tree.map_structure(lambda x: plait.TensorSpec(x.shape, x.dtype), inputs)]
    if not isinstance(model, Sequential) or tree.is_nested(inputs) or inputs.shape[0] is None:
        return [declared]
    # A Sequential that was built by a call or by `fit` keeps the size of that first batch.
    return [[plait.TensorSpec((None, *inputs.shape[1:]), inputs.dtype)], declared]
