"""Computes Keras's symbolic tensors from the values of their sources."""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import keras

import plait


class Gradients(keras.Operation):  # type: ignore[misc]
    """It has no `call`: `Nodes` differentiates what it has computed so far."""

    def __init__(self, variables: Sequence[Any]) -> None:
        super().__init__()
        self.sources = variables

    def compute_output_spec(self, targets: Any) -> list[Any]:
        return [
            keras.KerasTensor(x.shape, keras.backend.standardize_dtype(x.dtype))
            for x in self.sources
        ]


def moving_statistics(operation: Any) -> Iterator[tuple[Any, list[Any]]]:
    """The layers within an operation that have them, each with those variables."""
    for layer in operation._flatten_layers() if isinstance(operation, keras.Layer) else ():
        if isinstance(layer, keras.layers.BatchNormalization) and layer.built:
            yield layer, [layer.moving_mean, layer.moving_variance]


def _node_of(x: Any) -> Any:
    """None for a source."""
    operation, index, _ = getattr(x, "_computed_by", getattr(x, "_keras_history", (None,) * 3))
    node = None if operation is None else operation._inbound_nodes[index]
    return None if node is None or node.is_input else node


class Nodes:
    """Those that compute `targets`, each after the ones that it needs."""

    def __init__(self, targets: Sequence[Any], fed: Collection[int]) -> None:
        """`fed` has the ids of tensors that are sources whatever computes them."""
        self._targets = targets
        self.sources: list[Any] = []
        self.ordered: list[Any] = []
        seen: set[int] = set()
        # A deep model would pass the limit on recursion.
        pending = list(reversed(targets))
        while pending:
            item = pending.pop()
            if not isinstance(item, keras.KerasTensor):
                self.ordered.append(item)
                continue
            node = None if id(item) in fed else _node_of(item)
            if id(node or item) in seen:
                continue
            seen.add(id(node or item))
            if node is None:
                self.sources.append(item)
            else:
                pending += [node, *reversed(node.input_tensors)]

    def constants(self) -> Iterator[plait.Tensor]:
        for node in self.ordered:
            arguments = node.arguments.args, node.arguments.kwargs
            nests = keras.tree.flatten((arguments, getattr(node.operation, "arguments", None)))
            yield from (x for x in nests if isinstance(x, plait.Tensor))

    def evaluate(self, sources: Sequence[Any], *, training: bool) -> list[Any]:
        values = dict(zip(map(id, self.sources), sources, strict=True))
        tape = plait.GradientTape()
        has_gradients = any(isinstance(node.operation, Gradients) for node in self.ordered)
        with tape if has_gradients else contextlib.nullcontext():
            for node in self.ordered:
                args, kwargs = node.arguments.fill_in(values)
                if isinstance(node.operation, Gradients):
                    results = tape.gradient(args, node.operation.sources)
                elif isinstance(node.operation, keras.Layer) and training:
                    # One whose `call` does not take it still passes it on to the layers within.
                    results = node.operation(*args, **{**kwargs, "training": True})
                else:
                    results = node.operation(*args, **kwargs)
                for x, value in zip(node.outputs, keras.tree.flatten(results), strict=True):
                    values.setdefault(id(x), value)
        return [values[id(x)] for x in self._targets]
