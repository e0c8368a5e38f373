"""The traced graph as the translator reads it. src/ir/primitive.h says what each node means."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from plait._export.onnx.sizes import Shape, Size, read_size

Array = np.ndarray[Any, np.dtype[Any]]


class Type(NamedTuple):
    dtype: np.dtype[Any]
    shape: Shape


@dataclasses.dataclass(frozen=True, eq=False)
class Node:
    primitive: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    # Those of the outputs.
    types: tuple[Type, ...]
    opcode: str
    combiner: str
    axes: tuple[int, ...]
    starts: Shape
    steps: tuple[int, ...]
    graphs: tuple["Graph", ...]
    state: int
    sequences: int
    reverse: bool
    # A constant, with a size of 1 along each axis that only repeats it; or a callee's data.
    array: Array | None = None
    window: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    dilations: tuple[int, ...] = ()
    callee: str = ""
    settings: str = ""
    location: str = ""
    layer: str = ""

    @property
    def shape(self) -> Shape:
        return self.types[0].shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.types[0].dtype


class Graph(NamedTuple):
    inputs: tuple[int, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]


class Guard(NamedTuple):
    size: Size
    # "zero", "nonzero" or "nonnegative".
    relation: str
    text: str
    location: str


class Trace(NamedTuple):
    # It takes the arguments and then the variables.
    graph: Graph
    # Each size is a number, or a symbol of its own.
    arguments: list[Type]
    variables: list[tuple[str, Array]]
    # Each is the position of an output, and that of the input which it is assigned to.
    updates: list[tuple[int, int]]
    guards: list[Guard]


def _read_type(dtype: np.dtype[Any], shape: Any) -> Type:
    return Type(dtype, tuple(map(read_size, shape)))


def _read_graph(view: dict[str, Any]) -> Graph:
    def read_node(fields: dict[str, Any]) -> Node:
        fields["types"] = tuple(_read_type(*view["types"][x]) for x in fields["outputs"])
        fields["starts"] = tuple(map(read_size, fields["starts"]))
        fields["graphs"] = tuple(map(_read_graph, fields["graphs"]))
        return Node(**fields)

    return Graph(view["inputs"], tuple(map(read_node, view["nodes"])), view["outputs"])


def read_trace(view: dict[str, Any]) -> Trace:
    """From what `_core._view_trace` gives."""
    return Trace(
        _read_graph(view["graph"]),
        [_read_type(*argument) for argument in view["arguments"]],
        list(view["variables"]),
        list(view["updates"]),
        [Guard(read_size(size), *rest) for size, *rest in view["guards"]],
    )
