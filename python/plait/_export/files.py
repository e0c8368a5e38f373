"""From Python's nests to the flat lists that an exported file holds, and back."""

import contextlib
import functools
import importlib.util
import inspect
import operator
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from plait import _core, _hooks
from plait._export import stored_nest
from plait._export.stored_nest import Slot
from plait._nest import flatten_call, flatten_fully
from plait._trace import attempts
from plait._trace.arguments import Arguments
from plait._trace.convert import convert_if_tracing
from plait._trace.function import Function, _BoundFunction
from plait._trace.session import current_session
from plait._trace.signature import Signature, TensorSpec, as_array
from plait._trace.tracebacks import without_internals
from plait._variables import is_variable

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]


class LoadedFunction:
    """A function from `plait.load`. It is compiled on its first call."""

    def __init__(self, path: Path) -> None:
        self._name = os.path.basename(os.fsdecode(path))
        self._stored = _core.StoredFunction(os.fsencode(path))
        self._specs = [TensorSpec(shape, dtype) for _, shape, dtype in self._stored.arguments()]
        self._results = [TensorSpec(shape, dtype) for _, shape, dtype in self._stored.results()]
        self._takes, self._gives = stored_nest.parse(
            os.fsdecode(path), self._stored.nesting(), len(self._specs), len(self._results)
        )
        self._variables = tuple(self._stored.variables())

    def _share(self, variables: list[_core.Variable]) -> None:
        """From now on it uses these in place of the file's own."""
        self._stored = self._stored.with_variables(variables)
        self._variables = tuple(variables)

    @property
    def input_signature(self) -> list[Any]:
        """A TensorSpec, or a nest of them, for each argument."""
        return list(stored_nest.fill(self._takes, self._specs))

    @property
    def output_signature(self) -> Any:
        """A TensorSpec in the place of each tensor that a call gives."""
        return stored_nest.fill(self._gives, self._results)

    @property
    def variables(self) -> tuple[_core.Variable, ...]:
        """Calls read these, and those of a training step assign them. The file does not change."""
        return self._variables

    def __call__(self, /, *args: Any) -> Any:
        values: list[Any] = [None] * len(self._specs)
        if not stored_nest.match(self._takes, args, values):
            raise TypeError(
                f"{self._name}: the arguments must be nested as {self.input_signature}, "
                f"not as {flatten_call(list(args))[1]}."
            )
        results = self._stored(list(map(as_array, values, self._specs)))
        return stored_nest.fill(self._gives, results)

    def __repr__(self) -> str:
        return f"<LoadedFunction {self._name}: {self.input_signature} -> {self.output_signature}>"


def load(path: Path) -> LoadedFunction:
    """Reads and verifies a file that `plait.export` wrote. It runs no code from the file."""
    return LoadedFunction(path)


def export(
    fn: Callable[..., Any],
    path: Path,
    input_signature: Sequence[Any] | None = None,
    *,
    example_sizes: int | Sequence[int] = 83,
    format: Literal["plait", "onnx"] = "plait",
    opset_version: int | None = None,
) -> None:
    """Traces a function or a Keras model, and writes its graph and its variables to `path`.

    `input_signature` has a TensorSpec, or a nest of them, for each argument. By default it is the
    model's, or that given to `plait.function`. Each None in it may be any size in a call. While
    tracing it is `example_sizes`, which is one size for all or one for each. Nothing runs, and a
    failure leaves an old file unchanged.

    `format` is "plait", which `plait.load` reads, or "onnx". `opset_version` is ONNX's, and 20 by
    default.
    """
    if not callable(fn):
        raise TypeError(f"export: expected a function or a Keras model, not {type(fn).__name__}.")
    save = _saver(format, os.fsencode(path), opset_version)
    sizes = _as_sizes(example_sizes)
    fn, (*preferred, last) = _with_signatures(fn, input_signature)
    try:
        for specs in preferred:
            with contextlib.suppress(ValueError):
                return save(_trace(fn, specs, sizes, format))
        save(_trace(fn, last, sizes, format))
    except Exception as error:
        error.__traceback__ = without_internals(error.__traceback__)
        raise


class _Traced(NamedTuple):
    call: Any
    sizes: list[int]
    specs: list[TensorSpec]
    argument_names: list[str]
    result_names: list[str]
    nesting: str


def _saver(format: str, path: bytes, opset_version: int | None) -> Callable[[_Traced], None]:
    if format == "plait":
        if opset_version is not None:
            raise ValueError('export: opset_version is only for format="onnx".')
        return lambda traced: _core.save(
            traced.call,
            path,
            traced.argument_names,
            traced.result_names,
            traced.sizes,
            traced.nesting,
        )
    if format != "onnx":
        raise ValueError(f'export: format must be "plait" or "onnx", not {format!r}.')
    if importlib.util.find_spec("onnx") is None:
        raise ModuleNotFoundError(
            'export: format="onnx" needs the onnx package. Run: pip install "plait[onnx]"',
            name="onnx",
        )
    from plait._export import onnx

    opset = onnx.checked_opset(opset_version)

    def save(traced: _Traced) -> None:
        names = list(map(_input_name, traced.specs, traced.argument_names))
        onnx.save(traced.call, os.fsdecode(path), names, traced.result_names, opset)

    return save


def _input_name(spec: TensorSpec, expression: str) -> str:
    """The name that Keras gave it, or `batch/image` for `batch['image']`."""
    return getattr(spec, "name", None) or re.sub(r"""\[['"]?(.*?)['"]?\]""", r"/\1", expression)


def _as_sizes(given: Any) -> list[int]:
    try:
        return [*map(operator.index, np.ravel(given))]
    except (TypeError, ValueError):
        raise TypeError(
            f"export: example_sizes must be an integer or a list of them, not {given!r}."
        ) from None


def _with_signatures(fn: Any, given: Sequence[Any] | None) -> tuple[Any, list[Sequence[Any]]]:
    """What to trace, and the signatures to try on it in turn."""
    keras = sys.modules.get("keras")
    if keras is not None and isinstance(fn, keras.Layer):
        if keras.backend.backend() != "plait" or _hooks.keras_backend is None:
            raise TypeError(
                f"export: this model runs on {keras.backend.backend()}. Save it as .keras, and "
                "load that with KERAS_BACKEND=plait."
            )
        exporting = _hooks.keras_backend.exporting()
        return exporting.inference(fn), exporting.signatures_of(fn) if given is None else [given]
    if given is not None:
        return fn, [given]
    if isinstance(fn, LoadedFunction):
        return fn, [fn.input_signature]
    if isinstance(fn, Function | _BoundFunction) and fn._signature is not None:
        return fn, [fn._signature.nested]
    if _needs_arguments(fn):
        raise TypeError(
            "export: pass input_signature, with a TensorSpec for each of the function's arguments."
        )
    return fn, [()]


def _needs_arguments(fn: Any) -> bool:
    try:
        parameters = inspect.signature(fn).parameters.values()
    except ValueError:
        # The extension's ops do not tell.
        return True
    return any(p.default is p.empty and p.kind != p.VAR_KEYWORD for p in parameters)


def _without_device(x: _core.Tensor) -> Any:
    """A tensor would tie the trace to the CPU, though its variables may lie on a GPU."""
    return x if x.dtype.hasobject else np.broadcast_to(np.zeros((), x.dtype), x.shape)


def _as_stored(result: Any, format: str) -> Any:
    """A file holds values: no variables, and none of a tensor's attributes, such as a mask."""
    if format == "onnx" and type(result) in (bool, int, float, str):
        return _core.as_data(result)
    if is_variable(result):
        return _core.as_operand(result)
    has_attributes = isinstance(result, _core.Tensor) and vars(result)
    return result.reshape(result.shape) if has_attributes else result


def _trace(fn: Any, specs: Sequence[Any], sizes: list[int], format: str) -> _Traced:
    def body(*args: Any) -> Any:
        session = current_session()
        assert session is not None
        session.has_recipe = False
        leaves, structure = flatten_fully(convert_if_tracing(fn)(*args))
        return structure.unflatten(_as_stored(leaf, format) for leaf in leaves)

    with contextlib.suppress(AttributeError):
        functools.update_wrapper(body, fn, updated=())
    Signature("export", specs)
    flat, takes = stored_nest.split(tuple(specs), TensorSpec)
    examples = [_without_device(x) for x in _core.stand_ins(flat, sizes)]
    arguments = Arguments(stored_nest.fill(takes, examples), {})
    cache = _core.TraceCache("export", flat, False, False, (), _core.CompileOptions())
    call = attempts.trace(body, cache, arguments, number=1, reason="an export", unstaged={})
    note = cache.describe(1)[0][0]
    if note.spent:
        raise ValueError(f"export: {note.spent}. Call the function once before exporting it.")
    if note.recipe.is_needed():
        raise NotImplementedError(
            "export: the function reads a dataset or needs Python on each call, which a file "
            "cannot hold. Do that outside the exported function."
        )
    gives = note.outputs.with_slots(Slot)
    names = arguments.names(fn), stored_nest.names(gives)
    return _Traced(call, sizes, flat, *names, stored_nest.to_json(takes, gives))
