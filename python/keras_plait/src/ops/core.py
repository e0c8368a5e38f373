"""The ops of `keras.ops` that are neither NumPy's nor a neural network's."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.backend.common import KerasTensor, StatelessScope, SymbolicScope

import plait
from keras_plait.src.conversion import cast as cast
from keras_plait.src.conversion import convert_to_tensor as convert_to_tensor
from keras_plait.src.conversion import on_tensor
from keras_plait.src.logits import without_logits
from keras_plait.src.ops.control_flow import fori_loop as fori_loop
from keras_plait.src.ops.control_flow import map as map
from keras_plait.src.ops.control_flow import scan as scan
from keras_plait.src.ops.control_flow import switch as switch
from keras_plait.src.ops.control_flow import vectorized_map as vectorized_map
from keras_plait.src.ops.control_flow import while_loop as while_loop
from keras_plait.src.unsupported import missing_from, refuse
from plait import Tensor, _core
from plait._internal import convert_if_tracing

__getattr__ = missing_from("keras.ops")

cond = plait.cond
custom_gradient = plait.custom_gradient
remat = plait.remat
scatter_update = on_tensor(plait.scatter_update)
stop_gradient = on_tensor(plait.stop_gradient)


def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor)


def convert_to_numpy(x: Any) -> np.ndarray:
    return x.numpy() if isinstance(x, Tensor) else np.array(x)


def shape(x: Any) -> tuple[Any, ...]:
    return tuple(x.shape)


def unstack(x: Any, num: int | None = None, axis: int = 0) -> list[Tensor]:
    slices = plait.unstack(convert_to_tensor(x), axis)
    if num not in (None, len(slices)):
        raise ValueError(f"unstack: axis {axis} has {len(slices)} slices, not {num}.")
    return slices


def slice(inputs: Any, start_indices: Any, shape: Any) -> Tensor:
    """A size of -1 takes the rest of its axis."""
    x = convert_to_tensor(inputs)
    rows = zip(shape, x.shape, start_indices, strict=True)
    sizes = [length - start if size == -1 else size for size, length, start in rows]
    return plait.dynamic_slice(x, list(start_indices), sizes)


def slice_update(inputs: Any, start_indices: Any, updates: Any) -> Tensor:
    return plait.dynamic_update_slice(convert_to_tensor(inputs), updates, list(start_indices))


def scatter(indices: Any, values: Any, shape: Any) -> Tensor:
    updates = convert_to_tensor(values)
    return plait.scatter_update(plait.zeros(shape, updates.dtype), indices, updates, "add")


def associative_scan(
    f: Callable[[Any, Any], Any], elems: Any, reverse: bool = False, axis: int = 0
) -> Any:
    return plait.associative_scan(f, tree.map_structure(convert_to_tensor, elems), reverse, axis)


def grad(f: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    def total(*args: Any, **kwargs: Any) -> Tensor:
        return plait.sum(convert_if_tracing(f)(*args, **kwargs))

    differentiated = plait.grad(total, argnums)
    positions = [argnums] if isinstance(argnums, int) else argnums

    def gradient(*args: Any, **kwargs: Any) -> Any:
        arguments = list(args)
        for position in positions:
            # A crossentropy of these must not go round them, to their logits.
            arguments[position] = tree.map_structure(
                lambda x: without_logits(convert_to_tensor(x)), args[position]
            )
        return differentiated(*arguments, **kwargs)

    return gradient


def compute_output_spec(fn: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Traces `fn` with tensors in place of Keras tensors, and runs nothing."""
    # A layer that is built in a trace passes that trace's tensors, which another trace cannot use.
    leaves = [
        _describe(leaf) if isinstance(leaf, Tensor) and not leaf._is_concrete else leaf
        for leaf in tree.flatten((args, kwargs))
    ]
    symbolic = [leaf for leaf in leaves if isinstance(leaf, KerasTensor)]
    results = None

    def body(tensors: list[Tensor]) -> list[Tensor]:
        nonlocal results
        supply = iter(tensors)
        filled = [next(supply) if isinstance(leaf, KerasTensor) else leaf for leaf in leaves]
        traced_args, traced_kwargs = tree.pack_sequence_as((args, kwargs), filled)
        results = tree.map_structure(
            _describe, convert_if_tracing(fn)(*traced_args, **traced_kwargs)
        )
        return []

    with StatelessScope(), SymbolicScope():
        _core.infer_specs(body, symbolic)
    return results


def _describe(x: Any) -> Any:
    return KerasTensor(x.shape, x.dtype) if is_tensor(x) else x


@contextlib.contextmanager
def device_scope(device_name: str) -> Iterator[None]:
    if device_name.lower().partition(":")[0] not in ("cpu", "gpu", "cuda"):
        refuse(f"the device {device_name!r}, only 'cpu:0' and GPUs such as 'gpu:0'")
    with plait.device(device_name):
        yield
