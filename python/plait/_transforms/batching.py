"""`plait.vmap`, on nests of tensors."""

import functools
import operator
import warnings
from collections.abc import Callable
from typing import Any

import optree

from plait import _core
from plait._nest import flatten, flatten_keeping_none
from plait._trace import attempts, fallback
from plait._trace.control_flow import scan
from plait._trace.convert import convert
from plait._trace.convert.staging import snapshot_of, without_changes


def _axes_of_leaves(name: str, axes: Any, nest: Any) -> list[int | None]:
    try:
        spread = optree.tree_map(
            lambda axis, part: [axis] * len(flatten(part)[0]), axes, nest, none_is_leaf=True
        )
    except ValueError as error:
        raise ValueError(f"vmap: {name} is not nested like what it describes: {error}") from None
    return [None if axis is None else operator.index(axis) for axis in flatten_keeping_none(spread)]


def _moved(x: Any, source: int, destination: int) -> Any:
    return x if source == destination else _core.moveaxis(x, source, destination)


def _eagerly(fn: Callable[..., Any], of_one: Callable[..., list[Any]], mapped: list[Any]) -> Any:
    """As `plait.function` does, it leaves to Python what no trace can be shown to be right for."""
    snapshot, is_tracing = snapshot_of(fn), False

    def traced(example: list[_core.Tensor]) -> list[Any]:
        nonlocal is_tracing
        if not (is_tracing := _core.is_tracing()):
            return of_one(fn, example)
        with attempts.outside_a_function():
            return of_one(without_changes("vmap", convert(fn)), example)

    try:
        return _core.vmap(traced, mapped)
    except Exception as error:
        if not is_tracing:
            raise
        has_built = snapshot.undo().has_built
        refusal = fallback.Refusal.of(error)
    results = scan(lambda _, example: (None, of_one(fn, example)), None, mapped)[1]
    if not has_built:
        text = f"vmap runs the examples in turn, which is right but slow: {refusal.cause}."
        warnings.warn_explicit(text, fallback.EagerWarning, refusal.file, refusal.line)
    return results


def vmap(fn: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """`fn`, which takes one example, as a function of a batch. Each op runs once for all of it.

    `in_axes` is the axis that tells the examples apart: one for all positional arguments, or one
    for each, or a nest of them. What has None, and each keyword, is given whole to every example.
    `out_axes` says likewise where the results have that axis.
    """
    if not callable(fn):
        raise TypeError(f"vmap: expected a callable, not {type(fn).__name__}.")

    @functools.wraps(fn, updated=())
    def batched(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = flatten(args)
        axes = _axes_of_leaves(
            "in_axes", tuple(in_axes) if type(in_axes) is list else in_axes, args
        )
        places = {i: axis for i, axis in enumerate(axes) if axis is not None}
        mapped = [_moved(leaves[i], axis, 0) for i, axis in places.items()]
        nestings: list[optree.PyTreeSpec] = []

        def of_one(body: Callable[..., Any], example: list[_core.Tensor]) -> list[Any]:
            own = dict(zip(places, example, strict=True))
            arguments: Any = structure.unflatten(own.get(i, x) for i, x in enumerate(leaves))
            results, nesting = flatten(body(*arguments, **kwargs))
            nestings.append(nesting)
            return results

        if _core.is_tracing():
            body = without_changes("vmap", convert(fn))
            stacked = _core.vmap(functools.partial(of_one, body), mapped)
        else:
            stacked = _eagerly(fn, of_one, mapped)
        targets = _axes_of_leaves("out_axes", out_axes, nestings[-1].unflatten(stacked))
        if None in targets:
            raise ValueError("vmap: each result has a batch axis, so out_axes cannot be None.")
        return nestings[-1].unflatten(map(_moved, stacked, [0] * len(stacked), targets))  # type: ignore[arg-type]

    return batched
