"""`tf.saved_model.load`."""

import inspect
import json
import os
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import plait
from plait import _core
from plait._checkpoint import archive
from plait._export import LoadedFunction, stored_nest
from plait._export.stored_nest import Slot
from plait._typing import PathLike
from plait._variables import is_variable
from plait.tf import errors
from plait.tf._concrete import checked
from plait.tf._shapes import TensorSpec
from plait.tf._variables import Module, Variable

MANIFEST = "saved_model.json"
VERSION = 1
# A list is made at its stated length, which nothing else in the folder bounds.
_MOST_ITEMS = 1 << 24


class Trace(NamedTuple):
    """One kind of call. `pattern` has each parameter's bound value, or slots for its tensors."""

    function: LoadedFunction
    parameters: inspect.Signature
    pattern: dict[str, Any]

    def tensors_for(self, args: Any, kwargs: Any) -> list[Any] | None:
        """None unless it is for these arguments."""
        specs = [TensorSpec.from_spec(spec) for spec in self.function.input_signature]
        tensors: list[Any] = [None] * len(specs)

        def matches(pattern: Any, given: Any) -> bool:
            if type(pattern) is Slot:
                value = plait.asarray(given) if is_variable(given) else given
                tensors[pattern.index] = checked("", value, specs[pattern.index])
                return True
            if type(pattern) is dict:
                is_alike = isinstance(given, Mapping) and given.keys() == pattern.keys()
                return is_alike and all(matches(pattern[key], given[key]) for key in pattern)
            if type(pattern) in (list, tuple):
                is_alike = isinstance(given, list | tuple) and len(given) == len(pattern)
                return is_alike and all(map(matches, pattern, given))
            return isinstance(given, type(pattern)) and bool(given == pattern)

        try:
            call = self.parameters.bind(*args, **kwargs)
            call.apply_defaults()
            given = {k: v for k, v in call.arguments.items() if v is not OMITTED}
            return tensors if matches(self.pattern, given) else None
        except _core.TracingError:
            raise
        except (TypeError, ValueError):
            return None

    def described(self) -> dict[str, Any]:
        specs = [TensorSpec.from_spec(spec) for spec in self.function.input_signature]
        filled: dict[str, Any] = stored_nest.fill(self.pattern, specs)
        return filled


# The default of a parameter whose real one a file cannot hold.
OMITTED = object()


class RestoredFunction:
    """Runs the saved trace that suits its arguments."""

    def __init__(self, name: str, traces: list[Trace]) -> None:
        self._name, self._traces = name, traces

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        failure = None
        for trace in self._traces:
            if (tensors := trace.tensors_for(args, kwargs)) is not None:
                try:
                    return trace.function(*tensors)
                except ValueError as error:
                    # It may hold only for other sizes. A call that fails changes nothing.
                    failure = failure or error
        options = "".join(f"\n    {trace.described()}" for trace in self._traces)
        raise failure or errors._SignatureError(
            f"{self._name} was not saved for these arguments. Call it with such, or get a concrete "
            f"function for them, before saving it. It was saved for:{options or ' none'}"
        )


def _by_name(results: Any) -> dict[str, Any]:
    if isinstance(results, dict):
        return results
    flat = results if isinstance(results, list | tuple) else [results]
    return {f"output_{i}": value for i, value in enumerate(flat) if value is not None}


class ServingFunction(RestoredFunction):
    """A signature: it takes tensors, by the names of their TensorSpecs too, and gives a dict."""

    def __init__(self, name: str, traces: list[Trace], inputs: list[str]) -> None:
        super().__init__(name, traces)
        self._inputs = inputs

    @property
    def structured_input_signature(self) -> tuple[tuple[()], dict[str, TensorSpec]]:
        pairs = zip(self._inputs, self._traces[0].function.input_signature, strict=True)
        return (), {name: TensorSpec.from_spec(spec, name) for name, spec in pairs}

    @property
    def structured_outputs(self) -> dict[str, Any]:
        specs = _by_name(self._traces[0].function.output_signature).items()
        return {
            name: TensorSpec.from_spec(x, name) if isinstance(x, plait.TensorSpec) else x
            for name, x in specs
        }

    def __call__(self, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
        rest = self._inputs[len(args) :]
        if len(args) > len(self._inputs) or kwargs.keys() != set(rest):
            raise errors._SignatureError(f"{self._name} takes the tensors {self._inputs}.")
        first = self._traces[0]
        call = first.parameters.bind_partial()
        call.arguments.update(stored_nest.fill(first.pattern, [*args, *map(kwargs.get, rest)]))
        return _by_name(super().__call__(*call.args, **call.kwargs))


class RestoredObject(Module):
    """Has the variables, parts and functions of the object that was saved, but not its class."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if "__call__" not in vars(self):
            raise TypeError("This object was saved with no `__call__` that is a tf.function.")
        return vars(self)["__call__"](*args, **kwargs)


def _member(folder: str, name: str) -> str:
    if name != os.path.basename(name):
        raise ValueError(f"it names {name!r}, which is outside its folder")
    return os.path.join(folder, name)


def _objects(nodes: list[archive.Node], notes: dict[str, Any]) -> list[Any]:
    numbers = {node: str(number) for number, node in enumerate(nodes)}
    made: dict[archive.Node, Any] = {}

    def make(node: archive.Node) -> Any:
        if node in made:
            return made[node]
        note = notes.get(numbers[node], {})
        if node.value is not None:
            made[node] = Variable(node.value, bool(note["trainable"]), name=note["name"] or None)
        elif "keys" in note:
            made[node] = {}
            made[node].update({k: make(node.parts[str(k)]) for k in note["keys"]})
        elif "length" in note:
            if note["length"] > _MOST_ITEMS:
                raise ValueError(f"it has a list of over {_MOST_ITEMS:,} items")
            made[node] = items = [None] * note["length"]
            for name, part in node.parts.items():
                items[int(name)] = make(part)
        else:
            made[node] = RestoredObject()
            vars(made[node]).update({name: make(part) for name, part in node.parts.items()})
        return made[node]

    return list(map(make, nodes))


def _trace(folder: str, entry: dict[str, Any], made: list[Any]) -> Trace:
    function = LoadedFunction(_member(folder, entry["file"]))
    function._share([made[number].__plait_variable__() for number in entry["variables"]])
    slots: list[int] = []
    pattern = stored_nest.decoded(entry["pattern"], slots)
    if type(pattern) is not dict or sorted(slots) != [*range(len(function.input_signature))]:
        raise ValueError(f"its arguments do not suit {entry['file']}")
    parameters = [
        inspect.Parameter(
            each["name"],
            each["kind"],
            default=each.get("default", OMITTED) if each["optional"] else inspect.Parameter.empty,
        )
        for each in entry["parameters"]
    ]
    return Trace(function, inspect.Signature(parameters), pattern)


def _restored(folder: str, manifest: dict[str, Any]) -> Any:
    if manifest["version"] != VERSION:
        raise ValueError(f"it has version {manifest['version']}, and this plait reads {VERSION}")
    made = _objects(archive.read(_member(folder, manifest["variables"])), manifest["objects"])
    traces = [_trace(folder, entry, made) for entry in manifest["traces"]]
    for each in manifest["functions"]:
        function = RestoredFunction(each["name"], [traces[i] for i in each["traces"]])
        vars(made[each["owner"]])[each["name"]] = function
    root = made[manifest["root"]]
    vars(root)["signatures"] = MappingProxyType(
        {
            name: ServingFunction(name, [traces[i] for i in each["traces"]], each["inputs"])
            for name, each in manifest["signatures"].items()
        }
    )
    return root


def load(export_dir: PathLike, tags: Any = None, options: Any = None) -> Any:
    """Reads a folder that `plait.tf.saved_model.save` wrote. It runs no code from it."""
    folder = os.fspath(export_dir)
    path = os.path.join(folder, MANIFEST)
    if not os.path.isfile(path):
        kinds = ("saved_model.pb", "saved_model.pbtxt")
        if folder.endswith(kinds) or any(os.path.exists(os.path.join(folder, x)) for x in kinds):
            raise ValueError(
                f"{folder} is in TensorFlow's SavedModel format, which plait does not read. Where "
                "TensorFlow is installed, save a Keras model with model.save('model.keras'), and "
                "load that with tf.keras.models.load_model. For a tf.Module, save a "
                "tf.train.Checkpoint of it there, and restore that into the same class here: the "
                "error that this gives shows how to convert it."
            )
        raise FileNotFoundError(f"{folder} is no saved model: it has no {MANIFEST}.")
    try:
        with open(path, "rb") as file, _core.eager_scope():
            return _restored(folder, json.load(file))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ValueError(f"The saved model {folder} is damaged: {error!s}") from None
