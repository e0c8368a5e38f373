"""`tf.saved_model.save`: a checkpoint of the variables, and an exported file for each trace."""

import contextlib
import inspect
import json
import logging
import os
import re
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import keras

import plait
from keras_plait import exporting
from plait import _core
from plait._checkpoint import archive, objects
from plait._checkpoint.checkpoint import outside_trace
from plait._export import files, stored_nest
from plait._files import replacing
from plait._trace import effects
from plait._trace.convert import convert_if_tracing
from plait._trace.function import Function, _BoundFunction
from plait._trace.state.objects import is_user_class
from plait._typing import PathLike
from plait._variables import is_initialized, is_variable, storage_of
from plait.tf import _functions, _loading
from plait.tf._concrete import EXAMPLE_SIZE, ConcreteFunction, parameters_of
from plait.tf._shapes import TensorSpec

DEFAULT_SIGNATURE = "serving_default"
_FUNCTIONS = (Function, _BoundFunction, ConcreteFunction, _loading.RestoredFunction)
_KERAS_STEPS = ("train_function", "test_function", "predict_function")
# A file needs ranks, so a TensorSpec without one is saved for each of these that can be traced.
_RANKS = range(6)
_OWN_FILE = re.compile(r"[0-9a-f]{32}-(variables\.npz|\d+\.plait)")


class _Call(NamedTuple):
    """A function, with TensorSpecs and plain values for its parameters."""

    fn: Callable[..., Any]
    parameters: inspect.Signature
    arguments: dict[str, Any]

    def specs(self) -> list[Any]:
        return stored_nest.split(self.arguments, plait.TensorSpec)[0]

    def with_shapes(self, shapes: list[Any]) -> "_Call":
        specs, pattern = stored_nest.split(self.arguments, plait.TensorSpec)
        pairs = zip(specs, shapes, strict=True)
        new = [TensorSpec(shape, x.dtype, getattr(x, "name", None)) for x, shape in pairs]
        return self._replace(arguments=stored_nest.fill(pattern, new))


class _Traced(NamedTuple):
    call: _Call
    traced: files._Traced


def _call_of(fn: Any, parameters: inspect.Signature, args: Any, kwargs: Any) -> _Call:
    bound = parameters.bind(*args, **kwargs)
    given = set(bound.arguments)
    bound.apply_defaults()
    defaults = {name for name, p in parameters.parameters.items() if p.default is not p.empty}
    kept = {
        name: value
        for name, value in bound.arguments.items()
        if name in given or name not in defaults or type(value) in stored_nest.PLAIN
    }
    return _Call(fn, parameters, kept)


def _trace(call: _Call, sizes: list[int] | None = None) -> _Traced:
    specs, pattern = stored_nest.split(call.arguments, plait.TensorSpec)

    def flat(*tensors: Any) -> Any:
        bound = call.parameters.bind_partial()
        bound.arguments.update(stored_nest.fill(pattern, tensors))
        return _functions.as_tensors(convert_if_tracing(call.fn)(*bound.args, **bound.kwargs))

    return _Traced(call, files._trace(flat, specs, sizes or [EXAMPLE_SIZE], "plait"))


def _for_each_rank(call: _Call) -> list[_Traced]:
    shapes = [TensorSpec.from_spec(spec).shape for spec in call.specs()]
    if all(shape.rank is not None for shape in shapes):
        return [_trace(call)]
    found, failure = [], None
    for rank in _RANKS:
        ranked = [[None] * rank if shape.rank is None else shape for shape in shapes]
        try:
            found.append(_trace(call.with_shapes(ranked)))
        except (ValueError, IndexError) as error:
            failure = failure or error
    if failure is not None and not found:
        raise failure
    return found


def _kind_of(call: _Call) -> str:
    return repr(call.with_shapes([[None] * len(spec.shape) for spec in call.specs()]).arguments)


def _generalized(call: _Call, alike: list[_Call]) -> _Traced:
    """As in memory, a trace serves for any batch, and for any size that has been seen to vary."""
    shapes, sizes = [], []
    for specs in zip(*(each.specs() for each in (call, *alike)), strict=True):
        axes = list(zip(*(spec.shape for spec in specs), strict=True))
        is_free = [axis == 0 or len(set(seen)) > 1 for axis, seen in enumerate(axes)]
        shapes.append([None if free else seen[0] for free, seen in zip(is_free, axes, strict=True)])
        sizes += [seen[0] for free, seen in zip(is_free, axes, strict=True) if free]
    with contextlib.suppress(ValueError, NotImplementedError):
        return _trace(call.with_shapes(shapes), sizes)
    return _trace(call)


def _traces_of(function: Any) -> list[_Traced]:
    if isinstance(function, _loading.RestoredFunction):
        whole = _loading.RestoredFunction(function._name, function._traces)
        return [_trace(_Call(whole, x.parameters, x.described())) for x in function._traces]
    fn = function._fn
    parameters = parameters_of(fn)
    if isinstance(function, ConcreteFunction):
        return _for_each_rank(_call_of(fn, parameters, *function.structured_input_signature))
    if function._signature is not None:
        if isinstance(getattr(function, "_function", function), _functions.TFFunction):
            # It may make its variables on its first trace.
            function.get_concrete_function()
        return _for_each_rank(_call_of(fn, parameters, function._signature.nested, {}))
    known = list(getattr(function, "_concrete", {}).values())
    if not known and not parameters.parameters:
        known = [ConcreteFunction(function, (), {})]
    traces = [x for each in known if not each._is_example for x in _traces_of(each)]
    seen = [
        _call_of(fn, parameters, *each.structured_input_signature)
        for each in known
        if each._is_example
    ]
    for call in seen:
        traces.append(_generalized(call, [x for x in seen if _kind_of(x) == _kind_of(call)]))
    return traces


def _traces_of_model(model: Any) -> list[_Traced]:
    fn = exporting.inference(model)
    *preferred, last = exporting.default_signatures(model)

    def trace(signature: Any) -> list[_Traced]:
        def call(inputs: Any, *more: Any, training: bool = False) -> Any:
            return fn(inputs, *more)

        return [_trace(_call_of(call, inspect.signature(call), signature, {}))]

    for signature in preferred:
        with contextlib.suppress(ValueError):
            return trace(signature)
    return trace(last)


def _functions_of(owner: Any) -> Iterator[tuple[str, Any]]:
    is_object = isinstance(owner, objects.Trackable | keras.Layer) or objects.parts_of(owner)
    if objects.is_container(owner) or not is_object:
        return
    scopes = (*map(vars, filter(is_user_class, type(owner).__mro__)), vars(owner))
    for name in sorted({k for x in scopes for k, v in x.items() if isinstance(v, _FUNCTIONS)}):
        function = vars(owner)[name] if name in vars(owner) else getattr(owner, name)
        is_step = isinstance(owner, keras.Model) and name in _KERAS_STEPS
        if isinstance(function, _FUNCTIONS) and not is_step:
            yield name, function


def _input_names(call: _Call) -> list[str]:
    specs, pattern = stored_nest.split(call.arguments, plait.TensorSpec)
    pairs = zip(specs, stored_nest.names(pattern), strict=True)
    return [getattr(spec, "name", None) or path.replace("/", "_") for spec, path in pairs]


def _note_on(value: Any, numbers: dict[int, int]) -> dict[str, Any]:
    if is_variable(value):
        return {"name": value.name.replace("/", "_"), "trainable": bool(value.trainable)}
    if isinstance(value, Mapping):
        keys = [key for key, part in value.items() if id(part) in numbers]
        return {"keys": [key if type(key) is int else str(key) for key in keys]}
    is_sequence = objects.is_container(value) and not hasattr(value, "_fields")
    return {"length": len(value)} if is_sequence else {}


def _entry_of(call: _Call) -> dict[str, Any]:
    parameters = [
        {"name": p.name, "kind": int(p.kind), "optional": p.default is not p.empty}
        | ({"default": p.default} if type(p.default) in stored_nest.PLAIN else {})
        for p in call.parameters.parameters.values()
    ]
    pattern = stored_nest.split(call.arguments, plait.TensorSpec)[1]
    return {"parameters": parameters, "pattern": stored_nest.encoded(pattern)}


def _write(
    folder: str,
    stem: str,
    root: Any,
    functions: list[tuple[Any, str, list[_Traced]]],
    signatures: dict[str, list[_Traced]],
) -> None:
    groups = [*(traces for _, _, traces in functions), *signatures.values()]
    traces = list({id(each): each for group in groups for each in group}.values())
    used = [_core.variables_of(each.traced.call) for each in traces]
    by_id = {_core.variable_id(x): x for variables in used for x in variables}
    for _, x, _ in objects.walk(root):
        if is_variable(x) and is_initialized(x):
            by_id[_core.variable_id(storage_of(x))] = x
    # A function may use variables that no attribute leads to.
    top = {"root": root, "all_variables": list(by_id.values())}
    owners = [root, *(owner for owner, _, _ in functions)]
    saved = archive.write(os.path.join(folder, f"{stem}-variables"), top, keep=owners)
    numbers = {id(x): number for number, x in enumerate(saved)}
    entries = []
    for number, (each, variables) in enumerate(zip(traces, used, strict=True)):
        name = f"{stem}-{number}.plait"
        files._saver("plait", os.fsencode(os.path.join(folder, name)), None)(each.traced)
        shared = [numbers[id(by_id[_core.variable_id(x)])] for x in variables]
        entries.append({"file": name, "variables": shared, **_entry_of(each.call)})
    places = {id(each): number for number, each in enumerate(traces)}
    manifest = {
        "version": _loading.VERSION,
        "variables": f"{stem}-variables",
        "root": numbers[id(root)],
        "objects": {i: note for i, x in enumerate(saved) if (note := _note_on(x, numbers))},
        "traces": entries,
        "functions": [
            {"owner": numbers[id(owner)], "name": name, "traces": [places[id(x)] for x in group]}
            for owner, name, group in functions
        ],
        "signatures": {
            name: {"traces": [places[id(x)] for x in group], "inputs": _input_names(group[0].call)}
            for name, group in signatures.items()
        },
    }
    with replacing(os.path.join(folder, _loading.MANIFEST)) as file:
        file.write(json.dumps(manifest, indent=1).encode())


def _signatures_of(given: Any) -> dict[str, list[_Traced]]:
    named = given if isinstance(given, Mapping) else {DEFAULT_SIGNATURE: given}
    for name, function in named.items():
        is_fixed = isinstance(function, ConcreteFunction | _loading.ServingFunction)
        if not is_fixed and getattr(function, "_signature", None) is None:
            raise ValueError(
                f"save: the signature {name!r} must be a concrete function, or a tf.function with "
                f"an input_signature, not {function!r}."
            )
    return {name: _traces_of(function) for name, function in named.items()}


def _traced_parts(root: Any, given: Any) -> tuple[list[Any], dict[str, list[_Traced]]]:
    signatures = {} if given is None else _signatures_of(given)
    found = [(x, *each) for _, x, _ in objects.walk(root) for each in _functions_of(x)]
    functions = [(owner, name, _traces_of(function)) for owner, name, function in found]
    own = [number for number, (owner, _, _) in enumerate(found) if owner is root]
    if isinstance(root, keras.Layer) and (root.built or not own):
        if not root.built:
            raise ValueError(f"save: {root.name} is not built. Call it once before saving it.")
        functions.append((root, "__call__", _traces_of_model(root)))
        default = functions[-1][2]
    else:
        is_fixed = len(own) == 1 and getattr(found[own[0]][2], "_signature", None) is not None
        default = functions[own[0]][2] if is_fixed else []
    if given is None and isinstance(root, _loading.RestoredObject):
        signatures = _signatures_of(vars(root).get("signatures", {}))
    elif given is None and default:
        signatures = {DEFAULT_SIGNATURE: default}
    return functions, signatures


def _remove_files(folder: str, is_stale: Callable[[str], bool]) -> None:
    for name in filter(_OWN_FILE.fullmatch, os.listdir(folder)):
        if is_stale(name):
            with contextlib.suppress(FileNotFoundError):
                os.remove(os.path.join(folder, name))


def save(obj: Any, export_dir: PathLike, signatures: Any = None, options: Any = None) -> None:
    """Saves the variables and the `tf.function`s of a module or a model, in plait's own formats.

    TensorFlow cannot read the folder. A failure leaves a model that is already there as it was.
    """
    outside_trace("saved_model.save")
    if not isinstance(obj, objects.Trackable | keras.Layer):
        raise ValueError(f"save: expected a tf.Module or a Keras model, not {type(obj).__name__}.")
    with effects.without_prints() as places:
        functions, named = _traced_parts(obj, signatures)
    if places:
        warnings.warn(
            f"save: the saved functions leave out the print at {places[0]}.", stacklevel=2
        )
    folder, stem = os.fspath(export_dir), uuid.uuid4().hex
    os.makedirs(folder, exist_ok=True)
    try:
        _write(folder, stem, obj, functions, named)
    except BaseException:
        _remove_files(folder, lambda name: name.startswith(stem))
        raise
    _remove_files(folder, lambda name: not name.startswith(stem))
    logging.getLogger("plait").warning(
        "Saved %s in plait's format: plait.tf.saved_model.load reads it, and TensorFlow does not.",
        folder,
    )
