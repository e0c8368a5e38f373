"""What a checkpoint needs to know of Keras's objects."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras.src.layers.preprocessing.index_lookup import IndexLookup
from keras.src.models import Functional, Sequential
from keras.src.optimizers.base_optimizer import BaseOptimizer

KINDS = (keras.Layer, keras.Metric, BaseOptimizer, keras.random.SeedGenerator)

# The lists in which Keras gathers what it finds in attributes, and what `add_weight` makes.
_WEIGHTS = ("_trainable_variables", "_non_trainable_variables", "_variables")
_BOOKKEEPING = frozenset(
    {
        *_WEIGHTS,
        *("_layers", "_metrics", "_seed_generators", "_tracker", "_functional", "_operations"),
        *("_operations_by_depth", "_nodes_by_depth", "_inbound_nodes", "_outbound_nodes"),
        *("_compile_loss", "_compile_metrics", "_loss_tracker", "_losses", "_losses_override"),
        *("history", "_compile_config", "_build_shapes_dict"),
    }
)


def _held_by(value: Any) -> Iterator[int]:
    yield id(value)
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _held_by(part)


def _public_name(owner: Any, name: str) -> str:
    """A Dense layer's `_kernel` is known as its `kernel`."""
    is_shown = isinstance(getattr(type(owner), name[1:], None), property)
    return name[1:] if name.startswith("_") and is_shown else name


def parts_of(owner: Any) -> dict[str, Any]:
    """Its attributes by name. Only what has no name goes by position, which a change can shift."""
    attributes = vars(owner)
    parts = {_public_name(owner, k): v for k, v in attributes.items() if k not in _BOOKKEEPING}
    named = set(_held_by(parts))
    if isinstance(owner, Functional | Sequential):
        # A Sequential gains an InputLayer when it is built.
        layers = [x for x in owner.layers if not isinstance(x, keras.layers.InputLayer)]
    else:
        layers = [x for x in attributes.get("_layers", ()) if id(x) not in named]
    # An optimizer's `_trainable_variables` are the model's.
    lists = ("_variables",) if isinstance(owner, BaseOptimizer) else _WEIGHTS
    weights = [x for name in lists for x in attributes.get(name, ()) if id(x) not in named]
    return parts | {k: v for k, v in (("_layers", layers), ("_weights", weights)) if v}


def attributes_behind(name: str) -> tuple[str, ...]:
    """Those whose change may give an object the part of this name."""
    return _WEIGHTS if name == "_weights" else (name, f"_{name}")


class _Vocabulary:
    """What a lookup layer has learnt is in no variable."""

    def __init__(self, layer: Any) -> None:
        self._layer = layer

    def _save_state(self) -> dict[str, Any]:
        layer = self._layer
        if layer.lookup_table is None or not layer.lookup_table.size():
            return {}
        words = layer.get_vocabulary()
        state = {"vocabulary": np.array(words, object if isinstance(words[-1], str) else "int64")}
        if layer.output_mode == "tf_idf":
            state["idf_weights"] = np.asarray(layer.idf_weights_const)[: len(words)]
        return state

    def _restore_state(self, state: dict[str, Any]) -> None:
        if state:
            self._layer.set_vocabulary(state["vocabulary"].tolist(), state.get("idf_weights"))


class _Boundaries:
    def __init__(self, layer: Any) -> None:
        self._layer = layer

    def _save_state(self) -> dict[str, Any]:
        found = self._layer.bin_boundaries
        return {} if found is None else {"boundaries": np.asarray(found, "float64")}

    def _restore_state(self, state: dict[str, Any]) -> None:
        if state:
            self._layer.bin_boundaries = state["boundaries"].tolist()


def state_holder(owner: Any) -> Any:
    if isinstance(owner, IndexLookup):
        return _Vocabulary(owner)
    return _Boundaries(owner) if isinstance(owner, keras.layers.Discretization) else None


def after_restoring(owner: Any) -> None:
    if isinstance(owner, keras.layers.Normalization):
        # It computes with copies of its variables.
        owner.finalize_state()
