"""Collects ONNX's nodes, in nested scopes, and gives each result a typed `Value`."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx

from plait._export.onnx.graph import Array, Node, Type
from plait._export.onnx.sizes import Factor, Shape, broadcast_shape

BOOL, INT32, INT64, UINT64 = map(np.dtype, ("bool", "int32", "int64", "uint64"))
FLOAT32, FLOAT64, STRING = map(np.dtype, ("float32", "float64", "object"))

_PREDICATES = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN"}


class Unsupported(Exception):
    """Its text completes "the function uses"."""


def _operator(op: str, reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        operands = (self, self.like(other))
        return self.builder.map(op, *(operands[::-1] if reflected else operands))

    return apply


@dataclasses.dataclass(eq=False)
class Value:
    """Its operators are ONNX's own, so they are for floats and integers of 32 bits or more."""

    builder: "Builder"
    name: str
    dtype: np.dtype[Any]
    shape: Shape
    # That of the scope which defines it.
    depth: int = 0
    # Its elements, if it is a constant.
    array: Array | None = None
    # The value that it is a reshape of, which is not one itself.
    source: "Value | None" = None
    # A traced node, with its operands, that gives these elements in some shape.
    origin: "tuple[Node, Sequence[Value]] | None" = None
    # Whether it follows from a window op, which ONNX runs with the channels first.
    is_image: bool = False

    @property
    def type(self) -> Type:
        return Type(self.dtype, self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def base(self) -> "Value":
        return self.source or self

    def made_by(self, kind: str) -> "tuple[Node, Sequence[Value]] | None":
        """Its origin, if that is this primitive or opcode."""
        if (origin := self.base.origin) is None:
            return None
        node = origin[0]
        actual = node.opcode if node.primitive == "Elementwise" else node.primitive
        return origin if actual == kind else None

    def is_number(self, number: float) -> bool:
        return self.array is not None and self.rank == 0 and bool(self.array == number)

    def like(self, other: Any) -> "Value":
        return other if isinstance(other, Value) else self.builder.constant(other, self.dtype)

    def map(self, op: str, *others: Any, **attributes: Any) -> "Value":
        return self.builder.map(op, self, *map(self.like, others), **attributes)

    __add__, __radd__ = _operator("Add"), _operator("Add", True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", True)
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__, __xor__ = _operator("And"), _operator("Or"), _operator("Xor")

    def equals(self, other: Any) -> "Value":
        return self.map("Equal", other)

    def __neg__(self) -> "Value":
        return self.map("Neg")

    def __abs__(self) -> "Value":
        return self.map("Abs")

    def __invert__(self) -> "Value":
        return self.map("Not")


class Operation(NamedTuple):
    op: str
    domain: str
    name: str
    # None stands for an optional input that is left out.
    inputs: Sequence[Value | None]
    outputs: Sequence[Value]
    attributes: dict[str, Any]


@dataclasses.dataclass(eq=False)
class Scope:
    """The main graph, a branch or a loop's body. It may read the values of those around it."""

    inputs: list[Value] = dataclasses.field(default_factory=list)
    operations: list[Operation] = dataclasses.field(default_factory=list)
    outputs: list[Value] = dataclasses.field(default_factory=list)
    known: dict[Any, list[Value]] = dataclasses.field(default_factory=dict)


class Builder:
    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.scopes = [Scope()]
        # The value of each symbol, as an int64 scalar.
        self.symbols: dict[Factor, Value] = {}
        # The layer and the line that are being translated.
        self.layer = ""
        self.location = ""
        self._constants: dict[Any, Value] = {}
        self._names: set[str] = set()
        self._numbers = itertools.count()
        self._hoists = False

    def unused_name(self, wanted: str) -> str:
        name = wanted = wanted.encode(errors="replace").decode()
        while not name or name in self._names:
            name = f"{wanted}_{next(self._numbers)}"
        self._names.add(name)
        return name

    def constant(self, elements: Any, dtype: Any = None, name: str = "") -> Value:
        array = np.asarray(elements, dtype)
        is_shared = not name and array.size <= 64 and array.dtype != STRING
        key = (array.dtype, array.shape, array.tobytes()) if is_shared else None
        if key in self._constants:
            return self._constants[key]
        name = self.unused_name(name or "constant")
        value = Value(self, name, array.dtype, array.shape, array=array)
        if is_shared:
            self._constants[key] = value
        return value

    def emit_all(
        self,
        op: str,
        inputs: Sequence[Value | None],
        types: Sequence[Type],
        label: str = "",
        **attributes: Any,
    ) -> list[Value]:
        """Adds a node, unless there is an equal one. A runtime's errors quote its `label`."""
        domain, _, op = op.rpartition(".")
        if not domain and not onnx.defs.has(op, self.opset):
            first = next(n for n in itertools.count(self.opset) if onnx.defs.has(op, n))
            self.need_opset(first, op)
        listed = ((key, tuple(x) if isinstance(x, list) else x) for key, x in attributes.items())
        key = (op, *inputs, *listed)
        for scope in self.scopes:
            if key in scope.known:
                return scope.known[key]
        depth = max(x.depth for x in inputs if x) if self._hoists else len(self.scopes) - 1
        stem = f"{self.layer}/{op}" if self.layer else op
        outputs = [Value(self, self.unused_name(stem), *type, depth) for type in types]
        name = self.unused_name(label) if label else outputs[0].name
        self.scopes[depth].operations.append(
            Operation(op, domain, name, inputs, outputs, attributes)
        )
        self.scopes[depth].known[key] = outputs
        return outputs

    def emit(
        self, op: str, inputs: Sequence[Value | None], dtype: Any, shape: Shape, **attributes: Any
    ) -> Value:
        return self.emit_all(op, inputs, [Type(dtype, shape)], **attributes)[0]

    def map(self, op: str, *inputs: Value, **attributes: Any) -> Value:
        """An elementwise op."""
        dtype = BOOL if op in _PREDICATES else inputs[-1].dtype
        shape = broadcast_shape(*(x.shape for x in inputs))
        return self.emit(op, inputs, dtype, shape, **attributes)

    def need_opset(self, version: int, what: str) -> None:
        if self.opset < version:
            raise Unsupported(f"{what}, which needs an opset_version of {version} or more.")

    @contextlib.contextmanager
    def hoisting(self) -> Iterator[None]:
        """Puts each node in the outermost scope that has its inputs, and so out of loops."""
        before, self._hoists = self._hoists, True
        try:
            yield
        finally:
            self._hoists = before

    def nested(self, types: Sequence[Type], body: Callable[..., Sequence[Value]]) -> Scope:
        """The scope that `body` fills, given a value for each of `types`."""
        depth = len(self.scopes)
        scope = Scope([Value(self, self.unused_name("given"), *type, depth) for type in types])
        self.scopes.append(scope)
        self.finish([(x, "result") for x in body(*scope.inputs)])
        return self.scopes.pop()

    def finish(self, results: Sequence[tuple[Value, str]]) -> None:
        """Each output of a graph must come from a node of its own in that graph."""
        scope = self.scopes[-1]
        for x, name in results:
            output = Value(self, self.unused_name(name), *x.type, len(self.scopes) - 1)
            scope.operations.append(Operation("Identity", "", output.name, [x], [output], {}))
            scope.outputs.append(output)

    def release_name(self, name: str) -> None:
        self._names.remove(name)
