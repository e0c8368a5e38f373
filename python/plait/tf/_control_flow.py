"""The constructs that take functions."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from typing_extensions import Self

import plait
from plait import _core, _nest
from plait._trace import callbacks
from plait._trace.convert import convert_if_tracing, runtime
from plait._trace.convert.staging import NO_SCOPE, snapshot_of
from plait._trace.session import Site
from plait.tf import _arrays

__all__ = ["TensorArray", "cond", "map_fn", "numpy_function", "py_function", "scan", "while_loop"]


class TensorArray(plait.TensorArray):
    """An element may be read any number of times, whatever `clear_after_read` says."""

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: None = None,
        flow: None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if size is None:
            raise ValueError("TensorArray: give a size. It may be 0, with dynamic_size=True.")
        super().__init__(dtype, size, bool(dynamic_size), element_shape)

    def split(self, value: Any, lengths: Any, name: str | None = None) -> Self:
        """Writes runs of the rows of `value`, from index 0 on."""
        for index, part in enumerate(_arrays.split(value, lengths)):
            self.write(index, part)
        return self

    def identity(self) -> Self:
        return self

    def mark_used(self) -> None:
        """It is there for TensorFlow's warning of a result that nothing uses."""

    def close(self, name: str | None = None) -> None:
        """Its memory is freed with it."""


def cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: str | None = None) -> Any:
    """Where a TensorArray is involved it is Python's own `if`, as the tracer converts it."""
    if not callable(true_fn) or not callable(false_fn):
        return plait.cond(pred, true_fn, false_fn)
    if not _core.is_tracing():
        result = (true_fn if plait.cond(pred, lambda: True, lambda: False) else false_fn)()
        if _has_array(_nest.flatten(result)[0]):
            return _as_tensors(result)
        return plait.cond(True, lambda: result, lambda: result)
    if not _has_array(snapshot_of(true_fn, false_fn)):
        return plait.cond(pred, true_fn, false_fn)
    file, line, *_ = Site.of_user()
    return runtime.choose(
        (file, line, 0, False),
        _core.as_operand(pred),
        lambda: _as_tensors(convert_if_tracing(true_fn)()),
        lambda: _as_tensors(convert_if_tracing(false_fn)()),
    )


def _has_array(values: Iterable[Any]) -> bool:
    return any(issubclass(type(x), plait.TensorArray) for x in values)


def _as_tensors(nest: Any) -> Any:
    leaves, structure = _nest.flatten(nest)
    return structure.unflatten(
        x if isinstance(x, plait.TensorArray) else _core.as_data(x) for x in leaves
    )


def _as_statement(test: Callable[[Any], Any], step: Callable[[Any], Any], state: Any) -> Any:
    """Python's own `while`, as the tracer converts it: its state may be more than tensors."""

    def iterate() -> None:
        nonlocal state
        state = step(state)

    state = _as_tensors(state)
    file, line, *_ = Site.of_user()
    runtime.while_((file, line, 0, True), lambda: test(state), iterate, NO_SCOPE, False)
    return state


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    test, iterate = convert_if_tracing(cond), convert_if_tracing(body)

    def continues(state: Any) -> Any:
        is_allowed = maximum_iterations is None or state[0] < maximum_iterations
        return plait.logical_and(test(*state[1]), is_allowed)

    def step(state: Any) -> Any:
        given = iterate(*state[1])
        return state[0] + 1, list(given) if isinstance(given, list | tuple) else [given]

    has_array = _has_array(_nest.flatten(loop_vars)[0])
    loop = _as_statement if has_array or shape_invariants is not None else plait.while_loop
    last = loop(continues, step, (0, list(loop_vars)))[1]
    if not back_prop:
        leaves, structure = _nest.flatten(last)
        last = structure.unflatten(
            plait.stop_gradient(x) if isinstance(x, plait.Tensor) else x for x in leaves
        )
    return tuple(last) if isinstance(loop_vars, tuple) else last


def map_fn(fn: Callable[[Any], Any], elems: Any, dtype: Any = None, **hints: Any) -> Any:
    """The results' dtypes are found by tracing, so `dtype` and the other hints are not needed."""
    return plait.scan(lambda _, row: (None, convert_if_tracing(fn)(row)), None, elems)[1]


def scan(
    fn: Callable[[Any, Any], Any],
    elems: Any,
    initializer: Any = None,
    *,
    reverse: bool = False,
    **hints: Any,
) -> Any:
    """The running results of `fn(accumulated, row)`, which start from the first row by default."""
    if initializer is not None:

        def step(total: Any, row: Any) -> tuple[Any, Any]:
            return (convert_if_tracing(fn)(total, row),) * 2

        return plait.scan(step, initializer, elems, reverse=reverse)[1]
    leaves, structure = _nest.flatten(elems)
    rows = [plait.flip(x, 0) if reverse else _core.as_operand(x) for x in leaves]
    first, rest = ([x[index] for x in rows] for index in (0, slice(1, None)))
    later = _nest.flatten(scan(fn, structure.unflatten(rest), structure.unflatten(first)))[0]
    whole = [plait.concatenate([x[None], y]) for x, y in zip(first, later, strict=True)]
    return structure.unflatten(plait.flip(x, 0) if reverse else x for x in whole)


def _call_back(
    op: str, func: Any, inp: Any, types: Any, convert: Callable[[Any], Any] | None
) -> Any:
    """Without `func` or `inp` it is a decorator. `convert` gives what `func` sees of a tensor."""
    if types is None:
        raise TypeError(f"{op}: give Tout, the dtype of each result.")
    if func is None:
        return functools.partial(_call_back, op, inp=None, types=types, convert=convert)
    if inp is None:
        return functools.wraps(func)(lambda *args: _call_back(op, func, args, types, convert))
    is_one = not isinstance(types, list | tuple)
    specs = [types] if is_one else list(types)

    def flat(inputs: list[plait.Tensor]) -> Sequence[Any]:
        given = func(*(inputs if convert is None else map(convert, inputs)))
        if not specs:
            return []
        # For one result, a list of several numbers is that tensor.
        is_listed = isinstance(given, list | tuple) and (len(specs) > 1 or not is_one)
        return given if is_listed else [given]

    results = callbacks.call_back(op, flat, func, specs, inp, is_differentiable=convert is None)
    return results[0] if is_one else results


def _as_numpy(x: plait.Tensor) -> Any:
    array = np.asarray(x)
    if array.dtype.hasobject:
        texts = [text.encode("utf-8", "surrogateescape") for text in array.ravel().tolist()]
        array = np.array(texts, object).reshape(array.shape)
    return array[()]


def py_function(func: Any = None, inp: Any = None, Tout: Any = None, name: Any = None) -> Any:
    """`plait.callback`."""
    return _call_back("py_function", func, inp, Tout, None)


def numpy_function(
    func: Any = None, inp: Any = None, Tout: Any = None, stateful: bool = True, name: Any = None
) -> Any:
    """As `py_function`, but `func` is given NumPy arrays, and no gradient flows through it."""
    return _call_back("numpy_function", func, inp, Tout, _as_numpy)
