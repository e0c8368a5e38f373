"""The constructs that take functions."""

from collections.abc import Callable, Sequence
from typing import Any

import plait
from plait import _nest
from plait._trace.convert import convert_if_tracing

__all__ = ["cond", "map_fn", "while_loop"]


def cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: str | None = None) -> Any:
    return plait.cond(pred, true_fn, false_fn)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    shape_invariants: None = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: str | None = None,
) -> Any:
    if shape_invariants is not None:
        raise NotImplementedError(
            "while_loop: a loop's shapes cannot change. Use plait.scan to stack what it gives."
        )
    test, turn = convert_if_tracing(cond), convert_if_tracing(body)

    def continues(state: Any) -> Any:
        is_allowed = maximum_iterations is None or state[0] < maximum_iterations
        return plait.logical_and(test(*state[1]), is_allowed)

    def step(state: Any) -> Any:
        given = turn(*state[1])
        return state[0] + 1, list(given) if isinstance(given, list | tuple) else [given]

    last = plait.while_loop(continues, step, (0, list(loop_vars)))[1]
    if not back_prop:
        leaves, structure = _nest.flatten(last)
        last = structure.unflatten(map(plait.stop_gradient, leaves))
    return tuple(last) if isinstance(loop_vars, tuple) else last


def map_fn(fn: Callable[[Any], Any], elems: Any, dtype: Any = None, **hints: Any) -> Any:
    """The results' dtypes are found by tracing, so `dtype` and the other hints are not needed."""
    return plait.scan(lambda _, row: (None, convert_if_tracing(fn)(row)), None, elems)[1]
