"""Branches and loops that are single nodes of a traced function, on nests of tensors."""

from collections.abc import Callable
from typing import Any, SupportsIndex

import optree

from plait import _core
from plait._nest import flatten
from plait._trace.convert import convert
from plait._trace.convert.staging import without_changes
from plait._typing import TensorLike


def _body(op: str, fn: Callable[..., Any]) -> Callable[..., Any]:
    return without_changes(op, convert(fn)) if _core.is_tracing() else fn


def cond(pred: TensorLike, true_fn: Callable[[], Any], false_fn: Callable[[], Any]) -> Any:
    """The result of one of the two functions, as tensors.

    If `pred` is traced, both are traced, and they must give the same nest of shapes and dtypes, or
    None. They may use any tensor in scope, assign variables, and be differentiated.
    """
    structures: list[optree.PyTreeSpec] = []

    def run(branch: Callable[[], Any]) -> list[Any]:
        leaves, structure = flatten(_body("cond", branch)())
        structures.append(structure)
        if structure != structures[0]:
            raise ValueError(f"cond: one branch gives {structures[0]} and the other {structure}.")
        return leaves

    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("cond: each branch must be a function that takes no arguments.")
    results = _core.cond(pred, lambda: run(true_fn), lambda: run(false_fn))
    return structures[0].unflatten(results)


def _stepper(op: str, structure: optree.PyTreeSpec) -> Callable[[Any], list[Any]]:
    """Flattens the state that a body gives, which must be nested as the first was."""

    def flatten_state(state: Any) -> list[Any]:
        leaves, given = flatten(state)
        if given != structure:
            raise ValueError(
                f"{op}: the state enters the body as {structure} and leaves as {given}."
            )
        return leaves

    return flatten_state


def while_loop(cond_fn: Callable[[Any], Any], body_fn: Callable[[Any], Any], state: Any) -> Any:
    """Replaces `state`, a nest of tensors, by `body_fn(state)` while `cond_fn(state)` holds.

    Its shapes and dtypes may not change. In a traced function the body is traced once.
    """
    leaves, structure = flatten(state)
    cond_fn, body_fn = _body("while_loop", cond_fn), _body("while_loop", body_fn)
    flat = _stepper("while_loop", structure)
    return structure.unflatten(
        _core.while_loop(
            lambda now: cond_fn(structure.unflatten(now)),
            lambda now: flat(body_fn(structure.unflatten(now))),
            leaves,
        )
    )


def fori_loop(
    lower: TensorLike, upper: TensorLike, body_fn: Callable[[Any, Any], Any], state: Any
) -> Any:
    """Replaces `state` by `body_fn(i, state)` for each integer i with lower <= i < upper."""
    leaves, structure = flatten(state)
    body_fn = _body("fori_loop", body_fn)
    flat = _stepper("fori_loop", structure)

    def step(index: _core.Tensor, now: list[_core.Tensor]) -> list[Any]:
        return flat(body_fn(index, structure.unflatten(now)))

    return structure.unflatten(_core.fori_loop(lower, upper, step, leaves))


def scan(
    body_fn: Callable[[Any, Any], tuple[Any, Any]],
    state: Any,
    xs: Any = None,
    length: SupportsIndex | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Calls `state, y = body_fn(state, x)` for each row x of the nest `xs`, or `length` times.

    Returns the last state, and the ys stacked in the order of the rows.
    """
    leaves, structure = flatten(state)
    sequences, rows_structure = flatten(xs)
    body_fn = _body("scan", body_fn)
    flat = _stepper("scan", structure)
    results: list[optree.PyTreeSpec] = []

    def step(now: list[_core.Tensor], rows: list[_core.Tensor]) -> tuple[list[Any], list[Any]]:
        following, y = body_fn(structure.unflatten(now), rows_structure.unflatten(rows))
        if not results:
            results.append(flatten(y)[1])
        return flat(following), _stepper("scan", results[0])(y)

    last, ys = _core.scan(step, leaves, sequences, length, reverse)
    return structure.unflatten(last), results[0].unflatten(ys)
