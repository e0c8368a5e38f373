"""Runs a model's `train_step`, `test_step` or `predict_step` as a traced function."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.trainers.data_adapters.data_adapter_utils import unpack_x_y_sample_weight

import plait
from keras_plait.src import placement
from keras_plait.src.conversion import convert_to_tensor, default_dtype
from keras_plait.src.logits import without_attributes
from plait import _core
from plait._internal import Function, convert_if_tracing, flatten, phases, state

MODES = ("eager", "graph", "jit")


def _open_axes(arrays: Any, declared: Any) -> Iterator[list[int]]:
    """For each of `arrays`, the axes after the first that its Keras tensor leaves as None."""
    leaves = flatten(arrays)[0]
    shapes = [tensor.shape for tensor in tree.flatten(declared)]
    if len(shapes) != len(leaves):
        shapes = [()] * len(leaves)
    for leaf, shape in zip(leaves, shapes, strict=True):
        yield [axis for axis in range(1, min(np.ndim(leaf), len(shape))) if shape[axis] is None]


def _symbolic_axes(model: Any, data: Any) -> list[list[int]]:
    functional = getattr(model, "_functional", None) or model
    inputs = getattr(functional, "_inputs_struct", [])
    outputs = getattr(functional, "_outputs_struct", [])
    x, y, weights = unpack_x_y_sample_weight(data)
    return [*_open_axes(x, inputs), *_open_axes(y, outputs), *_open_axes(weights, outputs)]


def spec_of(leaf: Any) -> plait.TensorSpec:
    if isinstance(leaf, plait.Tensor | plait.TensorSpec):
        return plait.TensorSpec(leaf.shape, leaf.dtype)
    array = np.asarray(leaf)
    return plait.TensorSpec(array.shape, default_dtype(array.dtype))


def _as_result(value: Any) -> Any:
    """A variable is reported by its value at the end of the step."""
    if isinstance(value, (str, int, float)):
        return value
    return without_attributes(convert_to_tensor(value))


class Step:
    """Calls `body(data)`, where `data` is any nest of arrays, as the model's settings say, or in
    the `mode` given. `is_awaited` says that each result is read at once."""

    def __init__(
        self,
        model: Any,
        body: Callable[[Any], Any],
        *,
        build_first: bool = False,
        mode: str | None = None,
        is_awaited: bool = False,
    ) -> None:
        self._model = model
        self._body = body
        self._build_first = build_first
        self._mode = mode
        self._is_awaited = is_awaited
        self._functions: dict[bool, Function] = {}
        self._eagerly: Callable[[Any], Any] | None = None

    def __call__(self, data: Any) -> Any:
        model = self._model
        # The usual case calls no other method, since each shows in a small model's prediction.
        if self._mode is None and not model.run_eagerly:
            return (self._functions.get(bool(model.jit_compile)) or self.function_for(data))(data)
        if self._is_eager():
            return (self._eagerly or self._make_eager(data))(data)
        return self.function_for(data)(data)

    def on_slices(self, chunk: Any, rows: int) -> Iterator[tuple[Any, int]]:
        """Runs on each `rows` of `chunk` in turn. After one or more, it gives the last result and
        their number."""
        leaves, structure = flatten(chunk)
        while len(leaves[0]):
            first = structure.unflatten([leaf[:rows] for leaf in leaves])
            if self._is_eager():
                result, calls = self(first), 1
            else:
                rest = structure.unflatten(leaves)
                result, calls = self.function_for(first)._call_on_slices(first, rest)
            leaves = [leaf[calls * rows :] for leaf in leaves]
            yield result, calls

    def _is_eager(self) -> bool:
        return self._mode == "eager" if self._mode else bool(self._model.run_eagerly)

    def function_for(self, data: Any) -> Function:
        jit_compile = self._mode == "jit" if self._mode else bool(self._model.jit_compile)
        function = self._functions.get(jit_compile)
        if function is None:
            if self._build_first:
                self.build(data)
            function = self._functions[jit_compile] = placement.function_on(
                self._place(data),
                functools.wraps(self._body)(lambda batch: self._run(batch)),
                jit_compile=jit_compile,
                share_leading_axis=True,
                compile_options={"waits_at_end": self._is_awaited},
                symbolic_axes=functools.partial(_symbolic_axes, self._model),
            )
        return function

    def build(self, data: Any) -> None:
        """Makes whatever the body builds on first use. It computes and assigns nothing."""
        leaves, structure = flatten(data)

        def rehearse(tensors: list[plait.Tensor]) -> list[plait.Tensor]:
            convert_if_tracing(self._body)(structure.unflatten(tensors))
            return []

        placement.gather_state(self._model)
        # A body that cannot be traced runs eagerly, and builds the rest as it goes.
        untraceable = contextlib.suppress(_core.TracingError)
        with phases.TRACING, placement.building(self._model), untraceable:
            _core.infer_specs(rehearse, [spec_of(leaf) for leaf in leaves])

    def _place(self, data: Any) -> str | None:
        """Brings the model's state together before the first call. Gives the device to name."""
        if placement.scoped_device() not in (None, placement.device_of(self._model)):
            # The first call would make the optimizer's variables on the scope's device.
            self.build(data)
        placement.gather_state(self._model)
        return placement.scope_for(self._model)

    def _make_eager(self, data: Any) -> Callable[[Any], Any]:
        device = self._place(data)

        def run(batch: Any) -> Any:
            leaves, structure = flatten(batch)
            return self._run(structure.unflatten(map(_core.as_operand, leaves)))

        def run_on_device(batch: Any) -> Any:
            with placement.unless_scoped(device):
                return run(batch)

        self._eagerly = run_on_device if device else run
        return self._eagerly

    def _run(self, data: Any) -> Any:
        if watch := state.current():
            watch.add_root(self._model, "model")
        results = convert_if_tracing(self._body)(data)
        return tree.map_structure(_as_result, results, none_is_leaf=False)
