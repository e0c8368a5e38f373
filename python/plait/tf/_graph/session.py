"""`tf.compat.v1.Session`."""

import contextlib
import enum
import types
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from typing_extensions import Self

import plait
from plait import _core
from plait._nest import flatten
from plait.tf import _functions
from plait.tf._graph import evaluation
from plait.tf._graph.graph import Graph, Operation, get_default_graph, is_symbolic

Take = Callable[[], list[Any]]

_RAN_ONCE = (
    "Session: a {} was computed once from a variable or a random op, when the graph was built. "
    "Only what depends on a placeholder or a dataset runs in a session. For anything else, use "
    "tf.function."
)


class OptimizerOptions(enum.IntEnum):
    """The levels of `global_jit_level`."""

    OFF = -1
    DEFAULT = 0
    ON_1 = 1
    ON_2 = 2


class ConfigProto:
    """Of a session's options, only the level of JIT has an effect."""

    def __init__(self, **options: Any) -> None:
        levels = types.SimpleNamespace(global_jit_level=OptimizerOptions.DEFAULT)
        self.graph_options = types.SimpleNamespace(optimizer_options=levels)
        self.gpu_options = types.SimpleNamespace()
        vars(self).update(options)


def _fed_value(x: Any, value: Any) -> _core.Tensor:
    given = _core.as_data(value, x.dtype)
    sizes = zip(x.shape, given.shape, strict=False)
    if given.ndim != len(x.shape) or any(own not in (None, size) for own, size in sizes):
        raise ValueError(f"Session: cannot feed {given.shape} to {x.name}, which is {x.shape}.")
    return given


class Step:
    """One compiled function, for a list of fetches and the tensors that are fed."""

    def __init__(self, session: "Session", fetches: list[Any], fed: list[Any]) -> None:
        self._graph, self._fetches = session.graph, fetches
        wholes = [x for x in fetches if isinstance(x, Operation)]
        # One that is in two groups still runs once.
        self._parts = list(dict.fromkeys(part for whole in wholes for part in whole.all_parts()))
        wanted = [*fetches, *(x for part in self._parts for x in part.inputs)]
        self._targets = list({id(x): x for x in wanted if is_symbolic(x)}.values())
        self._nodes = evaluation.Nodes(self._targets, set(map(id, fed)))
        self._check(wanted, fed)
        self._takes = {x._taken_by[0] for x in self._nodes.sources if not any(x is y for y in fed)}
        self._function = _functions.function(self._compute, jit_compile=session.jit_compile)
        self._graph.remember_initial([x for part in self._parts for x in part.changes])

    def _check(self, wanted: list[Any], fed: list[Any]) -> None:
        for x in (*wanted, *self._nodes.constants()):
            if isinstance(x, _core.Tensor) and _core.is_stateful(x):
                raise ValueError(_RAN_ONCE.format(f"{x.dtype}{x.shape}"))
            if not isinstance(x, Operation) and not hasattr(x, "dtype"):
                raise TypeError(f"Session: cannot fetch a {type(x).__name__}.")
        for x in self._nodes.sources:
            if not hasattr(x, "_taken_by") and not any(x is y for y in fed):
                raise ValueError(f"Session: feed a value to {x.name}, {x.dtype}{x.shape}.")

    def _compute(self, sources: list[_core.Tensor]) -> list[Any]:
        """Every tensor is computed before any variable is trained."""
        updated = {id(layer) for part in self._parts for layer in part.updates}
        frozen = [
            (variable, variable.value)
            for node in self._nodes.ordered
            for layer, statistics in evaluation.moving_statistics(node.operation)
            for variable in (() if id(layer) in updated else statistics)
        ]
        training = any(part.trains for part in self._parts)
        results = self._nodes.evaluate(sources, training=training)
        values = dict(zip(map(id, self._targets), results, strict=True))
        for variable, value in frozen if training else ():
            variable.assign(value)
        for part in self._parts:
            if part.act is not None:
                part.act([values.get(id(x), x) for x in part.inputs])
        # What an operation only has to compute is returned too, or it would be dropped as unused.
        shown = {id(x) for part in self._parts if not part.changes for x in part.inputs}
        shown.update(map(id, self._fetches))
        return [value if key in shown else None for key, value in values.items()]

    def converted(self, feed: Mapping[Any, Any]) -> dict[int, _core.Tensor]:
        return {id(x): _fed_value(x, value) for x, value in feed.items()}

    def sources(self, given: Mapping[int, Any], take: Callable[[Take], list[Any]]) -> list[Any]:
        batches = {each: take(each) for each in self._takes}
        return [
            given[id(x)] if id(x) in given else batches[x._taken_by[0]][x._taken_by[1]]
            for x in self._nodes.sources
        ]

    def prepare(self) -> None:
        for part in self._parts:
            if part.prepare is not None:
                part.prepare(self._graph)

    @property
    def does_work(self) -> bool:
        return bool(self._targets)

    def run(self, sources: list[Any]) -> list[Any]:
        """The values of the fetches, as tensors, variables and None."""
        results = self._function(sources) if self._targets else []
        values = dict(zip(map(id, self._targets), results, strict=True))
        return [None if isinstance(x, Operation) else values.get(id(x), x) for x in self._fetches]


class Session:
    def __init__(
        self, target: str = "", graph: Graph | None = None, config: ConfigProto | None = None
    ) -> None:
        if target:
            raise NotImplementedError("Session: it runs in this process, and so takes no target.")
        self.graph = graph or get_default_graph()
        level = (config or ConfigProto()).graph_options.optimizer_options.global_jit_level
        self.jit_compile = None if level == OptimizerOptions.DEFAULT else level > 0
        self._steps: dict[Hashable, Step] | None = {}
        self._entered = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._entered.enter_context(self.graph.as_default())
        return self

    def __exit__(self, *error: object) -> None:
        self._entered.close()
        self.close()

    def close(self) -> None:
        self._steps = None

    def _step(self, fetches: list[Any], feed: Mapping[Any, Any]) -> Step:
        if self._steps is None:
            raise RuntimeError("Session: this one has been closed.")
        if not all(map(is_symbolic, feed)):
            raise TypeError("Session: the keys of feed_dict are symbolic tensors.")
        # `x.op` is a new operation each time, which stands for x.
        plain = (x.inputs if isinstance(x, Operation) and x.only_computes else [x] for x in fetches)
        ids = tuple(tuple(map(id, x)) for x in plain)
        key = tuple(map(type, fetches)), ids, frozenset(map(id, feed))
        step = self._steps.get(key) or Step(self, fetches, list(feed))
        if step.does_work:
            self._steps[key] = step
        return step

    def run(self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> Any:
        """A nest like `fetches`, with an array for each tensor or variable, and None for the rest.

        Layers behave as in training if an optimizer's step or a model's updates are among them.
        """
        leaves, structure = flatten(fetches)
        step = self._step(leaves, feed_dict or {})
        step.prepare()
        values = step.run(step.sources(step.converted(feed_dict or {}), lambda take: take()))
        return structure.unflatten(
            None if x is None else plait.asarray(x).numpy()[()] for x in values
        )
