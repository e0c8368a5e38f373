"""Graphs, their sources, and the operations that a session runs for their effects."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from typing_extensions import Self

from plait import _core
from plait._dtypes import name_of
from plait._nest import flatten


class Graph:
    """It holds no nodes, which are Keras's: only what a session must know beside them."""

    def __init__(self) -> None:
        # By id, the variables that a session has changed, each with its value before that.
        self.initial: dict[int, tuple[Any, np.ndarray[Any, Any]]] = {}

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        outer, _local.graph = _local.graph, self
        try:
            yield self
        finally:
            _local.graph = outer

    def finalize(self) -> None:
        """There is nothing to freeze."""

    def remember_initial(self, variables: Sequence[Any]) -> None:
        for variable in variables:
            if id(variable) not in self.initial:
                self.initial[id(variable)] = variable, np.array(variable.value)

    def initialize(self, variables: Sequence[Any] | None) -> None:
        """A variable has its first value from when it is made, until a session changes it."""
        for key in list(self.initial) if variables is None else map(id, variables):
            if key in self.initial:
                variable, value = self.initial[key]
                variable.assign(value)


class _Local(threading.local):
    graph: Graph | None = None


_local = _Local()


def get_default_graph() -> Graph:
    if _local.graph is None:
        _local.graph = Graph()
    return _local.graph


def reset_default_graph() -> None:
    _local.graph = Graph()


def disable_eager_execution() -> None:
    """Sessions work without it, and ops on concrete tensors run at once with it."""


def is_symbolic(x: Any) -> bool:
    return isinstance(x, keras.KerasTensor)


@dataclass(frozen=True, eq=False)
class Operation:
    """What a session runs without fetching a value."""

    # The tensors to compute, and what to do with their values in the compiled function.
    inputs: Sequence[Any] = ()
    act: Callable[[list[Any]], None] | None = None
    changes: Sequence[Any] = ()
    # Whether layers are to behave as in training.
    trains: bool = False
    # The layers whose moving statistics it lets change.
    updates: Sequence[Any] = ()
    # What it does in Python, before the function runs.
    prepare: Callable[[Graph], None] | None = None
    parts: Sequence["Operation"] = ()

    @property
    def only_computes(self) -> bool:
        return not (self.act or self.trains or self.prepare or self.parts)

    def all_parts(self) -> Iterator["Operation"]:
        yield self
        for part in self.parts:
            yield from part.all_parts()


def group(*inputs: Any, name: str | None = None) -> Operation:
    """Eager tensors and assignments among `inputs` have run already."""
    leaves = flatten(inputs)[0]
    return Operation(
        [x for x in leaves if is_symbolic(x) or isinstance(x, _core.Tensor)],
        parts=[x for x in leaves if isinstance(x, Operation)],
    )


def no_op(name: str | None = None) -> Operation:
    return Operation()


def variables_initializer(var_list: Sequence[Any] | None, name: str | None = None) -> Operation:
    return Operation(prepare=lambda graph: graph.initialize(var_list))


def global_variables_initializer() -> Operation:
    return variables_initializer(None)


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Any:
    if shape is None:
        raise ValueError("placeholder: give a shape, with None for each size that may vary.")
    return keras.Input(batch_shape=tuple(shape), dtype=name_of(_core.as_dtype(dtype)), name=name)


class DatasetIterator:
    """Gives symbolic tensors, for which each run that needs them takes one element."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self._restart()

    def _restart(self, graph: Graph | None = None) -> None:
        self._elements: Iterator[Any] | None = None

    @property
    def initializer(self) -> Operation:
        return Operation(prepare=self._restart)

    def get_next(self, name: str | None = None) -> Any:
        specs, structure = flatten(self._dataset.element_spec)
        tensors = [placeholder(spec.dtype, spec.shape) for spec in specs]

        def take() -> list[Any]:
            self._elements = self._elements or iter(self._dataset)
            return flatten(next(self._elements))[0]

        for index, x in enumerate(tensors):
            x._taken_by = take, index
        return structure.unflatten(tensors)
