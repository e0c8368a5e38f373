"""What `plait.export` needs to know of a Keras model or layer, and `Model.export` itself."""

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Any, Literal

from keras.src import tree
from keras.src.export import export_utils
from keras.src.layers import InputSpec
from keras.src.models import Functional, Sequential
from keras.src.utils import io_utils

import plait
from keras_plait.src.conversion import convert_to_tensor


class _NamedSpec(plait.TensorSpec):
    """An ONNX file's input takes its name."""

    name: str | None

    def __init__(self, shape: Sequence[int | None], dtype: Any, name: str | None) -> None:
        super().__init__(shape, dtype)
        object.__setattr__(self, "name", name)

    def __repr__(self) -> str:
        return repr(plait.TensorSpec(self.shape, self.dtype))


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


def _inputs_of(model: Any) -> Any:
    """Its `keras.Input`s, nested as a call takes them, or None."""
    inputs = getattr(getattr(model, "_functional", None) or model, "_inputs_struct", None)
    return inputs[0] if isinstance(inputs, list | tuple) and len(inputs) == 1 else inputs


def _name_of(path: tuple[Any, ...], x: Any) -> str | None:
    """The keys that lead to an input in a dict, or else a name that the user gave it."""
    if path and isinstance(path[0], str):
        return "/".join(map(str, path))
    name = getattr(x, "name", None)
    return name if name and not name.startswith("keras_tensor") else None


def _map_with_paths(fn: Callable[[tuple[Any, ...], Any], Any], nest: Any) -> Any:
    return tree.pack_sequence_as(nest, [fn(path, x) for path, x in tree.flatten_with_path(nest)])


def _declared(inputs: Any, frees_batch: bool) -> Sequence[Any]:
    def spec(path: tuple[Any, ...], x: Any) -> plait.TensorSpec:
        shape = (None, *x.shape[1:]) if frees_batch and x.shape else x.shape
        return _NamedSpec(shape, x.dtype, _name_of(path, x))

    return [_map_with_paths(spec, inputs)]


def signatures_of(model: Any) -> list[Sequence[Any]]:
    """That of its `keras.Input`s, after any freer one that is worth a try."""
    inputs = _inputs_of(model)
    if inputs is None:
        raise TypeError(
            f"export: {model.name} has no keras.Input to tell its arguments. Pass "
            "input_signature, such as [plait.TensorSpec((None, 8))]."
        )
    if not isinstance(model, Sequential) or tree.is_nested(inputs) or inputs.shape[0] is None:
        return [_declared(inputs, False)]
    # A Sequential that was built by a call or by `fit` keeps the size of that first batch.
    return [_declared(inputs, True), _declared(inputs, False)]


def _from_keras(model: Any, signature: Any) -> Sequence[Any]:
    """plait's signature for one of InputSpecs, TensorSpecs or tensors."""
    inputs = _inputs_of(model)
    arguments = list(signature) if isinstance(signature, list | tuple) else [signature]
    if inputs is not None and len(arguments) > 1:
        arguments = [arguments]
    known = {} if inputs is None else dict(tree.flatten_with_path(inputs))

    def spec(path: tuple[Any, ...], x: Any) -> plait.TensorSpec:
        if getattr(x, "shape", None) is None or not hasattr(x, "dtype"):
            raise TypeError(
                "export: input_signature must hold keras.InputSpecs with a shape, TensorSpecs or "
                f"tensors, not {x!r}."
            )
        own = known.get(path[1:])
        is_spec = isinstance(x, InputSpec) or type(x).__name__ == "TensorSpec"
        # As in Keras, a tensor stands for batches of any size.
        shape = tuple(x.shape) if is_spec or not x.shape else (None, *x.shape[1:])
        dtype = x.dtype if x.dtype is not None else model.input_dtype if own is None else own.dtype
        name = (is_spec and getattr(x, "name", None)) or _name_of(path[1:], x)
        # TensorFlow's dtypes are known by their names.
        dtype = dtype.name if hasattr(dtype, "as_numpy_dtype") else dtype
        return _NamedSpec(shape, dtype, name or _name_of((), own))

    specs: Sequence[Any] = _map_with_paths(spec, arguments)
    return specs


def default_signatures(model: Any) -> list[Sequence[Any]]:
    """Those to try in turn where Keras would choose one."""
    if (inputs := _inputs_of(model)) is None:
        return [_from_keras(model, export_utils.get_input_signature(model))]
    # Keras frees the batch even where an Input fixes it, though some layers cannot follow.
    is_fixed = any(x.shape[:1] != (None,) for x in tree.flatten(inputs))
    return [_declared(inputs, True), *([_declared(inputs, False)] if is_fixed else [])]


def export_model(
    model: Any,
    filepath: Any,
    format: Literal["plait", "onnx"],
    verbose: bool | None,
    input_signature: Any,
    **options: Any,
) -> None:
    if format not in ("plait", "onnx"):
        raise ValueError(
            f'export: plait does not write the format {format!r}. Pass format="onnx" for ONNX '
            'Runtime, OpenVINO and others, or format="plait" for plait.load.'
        )
    is_given = input_signature is not None
    signatures = [_from_keras(model, input_signature)] if is_given else default_signatures(model)
    *preferred, last = signatures
    for signature in preferred:
        with contextlib.suppress(ValueError):
            plait.export(model, filepath, signature, format=format, **options)
            break
    else:
        plait.export(model, filepath, last, format=format, **options)
    if verbose is None or verbose:
        io_utils.print_msg(f"Saved artifact at '{os.fsdecode(filepath)}'.")
