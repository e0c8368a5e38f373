"""Concrete functions: a `tf.function` with the types of its tensors, and its other arguments."""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import plait
from plait import _core
from plait._export.stored_nest import PLAIN, Slot
from plait._memory import with_stand_ins
from plait._nest import flatten, flatten_around
from plait._trace import attempts
from plait._trace.signature import Signature, as_array
from plait.tf import errors
from plait.tf._shapes import TensorShape, TensorSpec

# What a free size is while tracing. It is unlikely to equal any other.
EXAMPLE_SIZE = 83


def _is_spec(value: Any) -> bool:
    return isinstance(value, plait.TensorSpec)


def _is_tensor(value: Any) -> bool:
    return isinstance(value, _core.Tensor | np.ndarray | np.generic)


def checked(name: str, value: Any, spec: TensorSpec, checks_sizes: bool = True) -> Any:
    """As in TensorFlow, an array or a number converts to the dtype, and a tensor must have it."""
    x = as_array(value, spec)
    if (
        x.dtype != spec.dtype
        and type(x) is np.ndarray
        and np.can_cast(x.dtype, spec.dtype, "same_kind")
    ):
        are_integers = x.dtype.kind in "iu" and spec.dtype.kind in "iu"
        x = (_core.convert_exactly if are_integers else _core.as_data)(x, spec.dtype)
    shape = [n if type(n) is int and checks_sizes else None for n in x.shape]
    if not TensorShape(spec.shape).is_compatible_with(shape) or (
        _core.as_operand(x).dtype != spec.dtype and x.dtype != spec.dtype
    ):
        raise errors._SignatureError(f"{name}: expected {spec}, not {x.dtype}{tuple(x.shape)}.")
    return x


def _differs(size: Any, wanted: int | None) -> bool:
    return wanted is not None and type(size) is int and size != wanted


class CheckedSignature(Signature):
    """Takes TensorSpecs of unknown rank too, and refuses a call with TensorFlow's error."""

    def __init__(self, name: str, specs: Sequence[Any]) -> None:
        super().__init__(name, specs)
        self.specs = list(map(TensorSpec.from_spec, self.specs))
        self.has_ranks = all(spec.shape.rank is not None for spec in self.specs)

    def _convert(self, value: Any, spec: TensorSpec) -> Any:
        if not self.has_ranks:
            return checked(self._name, value, spec)
        x = as_array(value, spec)
        shape, wanted = x.shape, spec.shape
        # The extension compares the dtypes, and any symbolic size.
        if len(shape) != len(wanted) or any(map(_differs, shape, wanted)):
            raise errors._SignatureError(
                f"{self._name}: an argument has the shape {shape}, but its input_signature says "
                f"{wanted}."
            )
        return x


class Node(NamedTuple):
    name: str
    op: str
    input: list[str]


class FunctionGraph(NamedTuple):
    """The ops of a trace, under plait's names for them. It is only to be read."""

    name: str
    node: list[Node]

    def as_graph_def(self) -> "FunctionGraph":
        return self

    def get_operations(self) -> list[Node]:
        return list(self.node)

    def __str__(self) -> str:
        return "\n".join(f"{each.name} = {each.op}({', '.join(each.input)})" for each in self.node)


def _nodes(view: dict[str, Any]) -> Iterator[Node]:
    names = {value: f"input_{i}" for i, value in enumerate(view["inputs"])}
    yield from (Node(name, "Placeholder", []) for name in list(names.values()))
    for number, node in enumerate(view["nodes"]):
        op = node["opcode"] if node["primitive"] == "Elementwise" else node["primitive"]
        name = f"{op.lower()}_{number}"
        yield Node(name, op, [names[value] for value in node["inputs"]])
        names |= {value: f"{name}:{i}" if i else name for i, value in enumerate(node["outputs"])}


def _result_specs(view: dict[str, Any], specs: list[TensorSpec]) -> list[TensorSpec]:
    """plait leaves open more sizes than the TensorSpecs do, so those are put back."""
    fixed = {}
    for value, spec in zip(view["inputs"], specs, strict=False):
        for terms, size in zip(view["types"][value][1], spec.shape, strict=False):
            if len(terms) == 1 and len(terms[0][1]) == 1 and size is not None:
                fixed[terms[0][1][0]] = size

    def size_of(terms: Any) -> int | None:
        if any(factor not in fixed for _, factors in terms for factor in factors):
            return None
        return int(sum(scale * math.prod(fixed[f] for f in factors) for scale, factors in terms))

    types = (view["types"][value] for value in view["outputs"])
    return [TensorSpec(list(map(size_of, shape)), dtype) for dtype, shape in types]


def _map_leaves(function: Callable[[Any], Any], nest: Any, kind: Any = plait.TensorSpec) -> Any:
    leaves, structure = flatten_around(kind, nest)
    return structure.unflatten(map(function, leaves))


def parameters_of(fn: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(fn)
    except (TypeError, ValueError):
        return inspect.signature(lambda *args, **kwargs: None)


class ConcreteFunction:
    """A call needs only the tensors. Any other argument that it gives must be the bound one."""

    def __init__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        def described(value: Any) -> Any:
            if _is_spec(value):
                return TensorSpec.from_spec(value)
            return TensorSpec(np.shape(value), value.dtype) if _is_tensor(value) else value

        self._function = function
        self._parameters = parameters_of(function._fn)
        self._bound = self._parameters.bind(*args, **kwargs)
        self._bound.arguments = _map_leaves(described, dict(self._bound.arguments))
        # Whether the sizes are only those of one call, whose trace serves for other batches too.
        self._is_example = False
        self._view: dict[str, Any] | None = None
        self._results: Any = None
        self._why_untraced = "it has not been traced"

    @classmethod
    def seen_in_call(cls, function: Any, args: Any, kwargs: Any) -> "ConcreteFunction | None":
        """None if a file could not hold its arguments, which are then not kept alive either."""
        leaves = flatten_around(plait.TensorSpec, (args, kwargs))[0]
        if function._signature or not all(_is_tensor(x) or type(x) in PLAIN for x in leaves):
            return None
        try:
            # NumPy's default float takes that of the function's other operands.
            args, kwargs = _map_leaves(
                lambda x: (
                    TensorSpec(x.shape, "float32")
                    if type(x) is np.ndarray and x.dtype == "float64"
                    else x
                ),
                (args, kwargs),
            )
            made = cls(function, args, kwargs)
        except TypeError:
            return None
        made._is_example = True
        return made

    @classmethod
    def traced(cls, function: Any, args: Any, kwargs: Any) -> "ConcreteFunction":
        if function._signature is not None and not args and not kwargs:
            args = tuple(function._signature.nested)
        made = cls(function, args, kwargs)
        made._trace()
        return made

    def _specs(self) -> list[TensorSpec]:
        leaves = flatten_around(TensorSpec, self.structured_input_signature)[0]
        return list(filter(_is_spec, leaves))

    def _key(self) -> str:
        return f"{self._is_example} {self.structured_input_signature}"

    def _trace(self) -> None:
        def example(x: Any) -> Any:
            if not _is_spec(x):
                return x
            return plait.TensorSpec([EXAMPLE_SIZE if n is None else n for n in x.shape], x.dtype)

        function = self._function
        if any(spec.shape.rank is None for spec in self._specs()):
            self._why_untraced = "plait traces only for known ranks"
            return
        if _core.must_inline():
            self._why_untraced = "it was made in a trace or under a tape"
            return
        args, kwargs = with_stand_ins(_map_leaves(example, self.structured_input_signature))
        # As tensors they keep a float64, which NumPy's would give up to the other operands.
        args, kwargs = _map_leaves(
            lambda x: _core.as_data(x) if type(x) is np.ndarray and x.dtype == "float64" else x,
            (args, kwargs),
        )
        if function._signature is not None:
            args, kwargs = function._signature.apply(function._fn, args, kwargs)
        arguments, known = function._arguments(args, kwargs), set(function._concrete)
        try:
            call, _ = function._prepare(arguments, args, kwargs, None)
        except attempts.UntraceableError as untraceable:
            if not isinstance(untraceable.args[0], _core.TracingError):
                raise untraceable.args[0] from None
            self._why_untraced = f"it runs eagerly: {untraceable.args[0]}"
            return
        for key in set(function._concrete) - known:
            del function._concrete[key]
        self._view, note = _core._view_graph(call)
        specs = _result_specs(self._view, self._specs())
        slots = note.outputs.with_slots(Slot)
        self._results = _map_leaves(lambda x: specs[x.index] if type(x) is Slot else x, slots)

    def _traced_view(self) -> dict[str, Any]:
        if self._view is None and self._is_example:
            self._trace()
        if self._view is None:
            raise ValueError(f"{self.name} has no graph, since {self._why_untraced.rstrip('.')}.")
        return self._view

    @property
    def name(self) -> str:
        return str(self._function._name)

    @property
    def structured_input_signature(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self._bound.args, self._bound.kwargs

    @property
    def structured_outputs(self) -> Any:
        self._traced_view()
        return self._results

    @property
    def output_shapes(self) -> Any:
        return _map_leaves(lambda x: getattr(x, "shape", x), self.structured_outputs)

    @property
    def output_dtypes(self) -> Any:
        return _map_leaves(lambda x: getattr(x, "dtype", x), self.structured_outputs)

    @property
    def graph(self) -> FunctionGraph:
        return FunctionGraph(self.name, list(_nodes(self._traced_view())))

    @property
    def function_type(self) -> inspect.Signature:
        """Its parameters and its result, annotated with TensorSpecs and bound values."""
        given = self._bound.arguments
        parameters = [
            p.replace(annotation=given.get(p.name, p.default), default=p.empty)
            for p in self._parameters.parameters.values()
        ]
        results = inspect.Signature.empty if self._view is None else self._results
        return inspect.Signature(parameters, return_annotation=results)

    @property
    def inference_fn(self) -> Callable[..., Any]:
        """Takes the tensors alone, in a row."""

        def call(*tensors: Any) -> Any:
            if len(tensors) != len(self._specs()):
                raise TypeError(f"{self.name} takes {len(self._specs())} tensors.")
            supply = iter(tensors)
            nests = self.structured_input_signature
            args, kwargs = _map_leaves(lambda x: next(supply) if _is_spec(x) else x, nests)
            return self(*args, **kwargs)

        return call

    def pretty_printed_signature(self, verbose: bool = True) -> str:
        return f"{self.name}{self.function_type}"

    def __repr__(self) -> str:
        return f"<ConcreteFunction {self.pretty_printed_signature()}>"

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_function"), name)

    def _filled(self, name: str, bound: Any, given: Any) -> Any:
        leaves, structure = flatten_around(TensorSpec, bound)
        if not any(map(_is_spec, leaves)):
            if given is not bound and (any(map(_is_tensor, flatten(given)[0])) or given != bound):
                raise errors._SignatureError(
                    f"{self.name} was made for {name}={bound!r}, and cannot take {given!r}."
                )
            return bound
        if _is_spec(bound):
            return checked(f"{self.name}: {name}", given, bound, checks_sizes=False)
        try:
            parts = structure.flatten_up_to(given)
        except ValueError:
            raise errors._SignatureError(
                f"{self.name}: {name} must be nested as {bound}."
            ) from None
        pairs = zip(leaves, parts, strict=True)
        return structure.unflatten(self._filled(name, *pair) for pair in pairs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        bound = self._bound.arguments
        free = [k for k, v in bound.items() if any(map(_is_spec, flatten_around(TensorSpec, v)[0]))]
        call = self._parameters.bind_partial(*args, **kwargs)
        given = dict(call.arguments)
        if not kwargs and len(args) == len(free) == len(given) and given.keys() != set(free):
            # The tensors alone, though a bound argument comes before one of them.
            given = dict(zip(free, args, strict=True))
        if missing := [name for name in free if name not in given]:
            raise errors._SignatureError(f"{self.name} needs {', '.join(missing)}.")
        defaults = {name: p.default for name, p in self._parameters.parameters.items()}
        filled = {k: self._filled(k, bound.get(k, defaults[k]), v) for k, v in given.items()}
        call.arguments = {name: filled.get(name, value) for name, value in bound.items()}
        return self._function(*call.args, **call.kwargs)
