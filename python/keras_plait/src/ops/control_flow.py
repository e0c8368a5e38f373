"""The loops and branches of `keras.ops`, each of which is one node of a traced function."""

from collections.abc import Callable, Sequence
from typing import Any

from keras.src import tree

import plait
from keras_plait.src.conversion import convert_to_tensor, operand
from plait._internal import convert_if_tracing


def _operands(nest: Any) -> Any:
    return tree.map_structure(operand, nest, none_is_leaf=False)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    maximum_iterations: Any = None,
) -> Any:
    is_sequence = isinstance(loop_vars, tuple | list)

    def continues(state: tuple[Any, Any]) -> Any:
        flag = convert_if_tracing(cond)(*state[0])
        if maximum_iterations is None:
            return flag
        return plait.logical_and(flag, state[1] < operand(maximum_iterations))

    def iterate(state: tuple[Any, Any]) -> tuple[Any, Any]:
        values = convert_if_tracing(body)(*state[0])
        count = None if maximum_iterations is None else state[1] + 1
        return tuple(values) if is_sequence else (values,), count

    first = _operands(tuple(loop_vars) if is_sequence else (loop_vars,))
    last, _ = plait.while_loop(
        continues, iterate, (first, None if maximum_iterations is None else 0)
    )
    return last if is_sequence else last[0]


def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any) -> Any:
    return plait.fori_loop(operand(lower), operand(upper), body_fun, _operands(init_val))


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: Any = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[Any, Any]:
    """`unroll` is a hint that changes no result, and plait has no use for it."""
    # Keras's tests fix the wording.
    if not callable(f):
        raise TypeError(f"scan: `f` should be a callable. It is {f!r}.")
    if not isinstance(unroll, bool) and (not isinstance(unroll, int) or unroll < 1):
        raise ValueError(
            f"scan: `unroll` must be an positive integer or boolean. It is {unroll!r}."
        )
    if xs is None and length is None:
        raise ValueError("scan: there are no `xs` to scan over and no `length`.")
    return plait.scan(f, _operands(init), _operands(xs), length, reverse)


def map(f: Callable[[Any], Any], xs: Any) -> Any:
    return plait.scan(lambda _, x: (None, convert_if_tracing(f)(x)), None, _operands(xs))[1]


def vectorized_map(function: Callable[[Any], Any], elements: Any) -> Any:
    return plait.vmap(function)(_operands(elements))


def switch(index: Any, branches: Sequence[Callable[..., Any]], *operands: Any) -> Any:
    """An index out of range takes the nearest branch."""
    if not branches:
        raise ValueError("switch: there must be at least one branch.")
    chosen, values = convert_to_tensor(index), _operands(operands)
    if chosen.dtype.kind not in "iu":
        raise TypeError(f"switch: the index must be an integer, not {chosen.dtype}.")

    def among(first: int, end: int) -> Any:
        if end - first == 1:
            return convert_if_tracing(branches[first])(*values)
        middle = (first + end) // 2
        return plait.cond(chosen < middle, lambda: among(first, middle), lambda: among(middle, end))

    return among(0, len(branches))
