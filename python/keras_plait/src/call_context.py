"""What Keras passes to and from a `call` beside its arguments and results, for traced functions."""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from keras.src.backend import config
from keras.src.backend.common import global_state
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask

from keras_plait import context_arguments
from plait import Tensor
from plait._internal import Deferred, flatten_fully, state


def _context() -> object:
    held = global_state.GLOBAL_STATE_TRACKER.__dict__
    call, autocast = held.get("current_call_ctx"), held.get("autocast_scope")
    if call is None and autocast is None:
        return None
    values = {} if call is None else vars(call)
    return autocast and autocast.dtype, {k: v for k, v in values.items() if k != "entry_layer"}


def _tensors(nest: Any) -> list[Tensor]:
    return [leaf for leaf in flatten_fully(nest)[0] if isinstance(leaf, Tensor)]


def _masks(nest: Any) -> list[Any]:
    return [get_keras_mask(tensor) for tensor in _tensors(nest)]


def set_masks(nest: Any, masks: list[Any]) -> None:
    for tensor, mask in zip(_tensors(nest), masks, strict=True):
        if mask is not None:
            set_keras_mask(tensor, mask)


def _deliver(layers: list[weakref.ref[Any]], results: Any, losses: Any) -> Any:
    """Hands Keras the losses that came out of a trace beside its results."""
    for reference, added in zip(layers, losses, strict=True):
        if (layer := reference()) is not None:
            layer._losses.extend(added)
    return results


class _Local(threading.local):
    # While Keras calls a decorated `call`: each layer it has reached, and the losses that had.
    counts: dict[int, tuple[Any, int]] | None = None


_local = _Local()


def call_decorated(layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls, from outside any trace, a `call` that is a `plait.function`."""
    masks = _masks((args, kwargs))
    outer, _local.counts = _local.counts, {id(layer): (layer, len(layer._losses))}
    try:
        if any(mask is not None for mask in masks):
            return layer._call_with_masks((args, kwargs), masks)
        return layer.call(*args, **kwargs)
    finally:
        _local.counts = outer


def note_call(layer: Any) -> None:
    """For a layer that is about to be called in a trace."""
    if _local.counts is not None:
        _local.counts.setdefault(id(layer), (layer, len(layer._losses)))


def _roots() -> list[tuple[Any, str]]:
    """A layer that is given `training` leaves it in the context."""
    call = global_state.get_global_attribute("current_call_ctx")
    return [(call, "Keras's call context")] if call else []


@contextlib.contextmanager
def _watch_scan(depth: Callable[[], int]) -> Iterator[set[tuple[int, str]]]:
    """A recurrent layer gives its cell `training`, and so changes the context in a scan's body."""
    harmless: set[tuple[int, str]] = set()
    call = global_state.get_global_attribute("current_call_ctx")
    with context_arguments.recording(call, depth) as uses:
        yield harmless
    harmless.update((id(vars(call)), name) for name in uses.repeatable())


def _begin_attempt(watch: state.Watch) -> None:
    if _local.counts is not None:
        watch.undo.append(functools.partial(_collect, _local.counts, None))
        watch.on_return.append(functools.partial(_collect, _local.counts))


def _collect(counts: dict[int, tuple[Any, int]], results: Any) -> Any:
    layers, losses = [], []
    for layer, count in counts.values():
        if added := layer._losses[count:]:
            del layer._losses[count:]
            layers.append(weakref.ref(layer))
            losses.append(added)
    return Deferred(functools.partial(_deliver, layers), (results, losses)) if losses else results


_UNWATCHED = frozenset(
    {
        # What any call writes.
        *("_called", "_loss_ids", "_build_shapes_dict", "_storage", "entry_layer"),
        *("_inbound_nodes", "_outbound_nodes", "_parent_path", "_path"),
        # What is fixed once an object is made.
        *("_nodes", "_nodes_by_depth", "_inputs", "_outputs", "_inputs_struct"),
        *("_outputs_struct", "_call_signature", "call_signature_parameters"),
        *("_call_context_args", "_call_has_context_arg", "_trainable_variables_indices"),
        # What belongs to the loop around a step.
        *("history", "train_function", "test_function", "predict_function"),
    }
)

state.register(
    state.Library(
        packages=frozenset({"keras", "keras_hub", "keras_plait"}),
        ignored=_UNWATCHED
        | {"_losses", "_tracker", "stop_training", "stop_evaluating", "stop_predicting"},
        unwatched=_UNWATCHED,
        parts=frozenset({"_layers", "_operations", "call"}),
        settings=(config,),
        context=_context,
        roots=_roots,
        watch_scan=_watch_scan,
        begin_attempt=_begin_attempt,
    )
)
