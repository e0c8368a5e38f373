"""`keras.ops.vectorize`: a loop over the axes that a function does not take itself."""

import functools
import math
import re
from collections.abc import Callable, Collection
from typing import Any

from keras.src import tree

import plait
from keras_plait.src.conversion import convert_to_tensor
from keras_plait.src.ops import control_flow

_OPERAND = r"\((?:\w+(?:,\w+)*)?\)"
_SIGNATURE = re.compile(rf"{_OPERAND}(?:,{_OPERAND})*->{_OPERAND}(?:,{_OPERAND})*")


def _input_axes(signature: str) -> list[list[str]]:
    compact = signature.replace(" ", "")
    if not _SIGNATURE.fullmatch(compact):
        raise ValueError(f"vectorize: {signature!r} is not a signature like '(m,n),(n)->(m)'.")
    inputs = re.findall(_OPERAND, compact.partition("->")[0])
    return [re.findall(r"\w+", operand) for operand in inputs]


def _split_shapes(tensors: list[plait.Tensor], axes: list[list[str]]) -> tuple[Any, list[Any]]:
    """The shape to loop over, and what the function sees of each tensor."""
    if len(axes) != len(tensors):
        raise TypeError(f"vectorize: expected {len(axes)} arguments, not {len(tensors)}.")
    sizes: dict[str, Any] = {}
    outer, inner = plait.zeros((), "bool"), []
    for x, names in zip(tensors, axes, strict=True):
        cut = x.ndim - len(names)
        named = zip(names, x.shape[cut:], strict=False)
        if cut < 0 or any(sizes.setdefault(name, size) != size for name, size in named):
            raise ValueError(f"vectorize: the shape {x.shape} does not suit the axes {names}.")
        outer = outer | plait.zeros(x.shape[:cut], "bool")
        inner.append(x.shape[cut:])
    return outer.shape, inner


def vectorize(
    pyfunc: Callable[..., Any],
    *,
    excluded: Collection[Any] | None = None,
    signature: str | None = None,
) -> Callable[..., Any]:
    given_axes = None if signature is None else _input_axes(signature)

    @functools.wraps(pyfunc, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        mapped = [i for i, x in enumerate(args) if x is not None and i not in (excluded or ())]
        tensors = [convert_to_tensor(args[i]) for i in mapped]
        outer, inner = _split_shapes(tensors, given_axes or [[]] * len(tensors))
        rows = [
            plait.broadcast_to(x, outer + shape).reshape((math.prod(outer), *shape))
            for x, shape in zip(tensors, inner, strict=True)
        ]

        def apply(row: list[plait.Tensor]) -> Any:
            chosen = dict(zip(mapped, row, strict=True))
            return pyfunc(*(chosen.get(i, x) for i, x in enumerate(args)), **kwargs)

        results = control_flow.vectorized_map(apply, rows)
        return tree.map_structure(lambda y: y.reshape(outer + y.shape[1:]), results)

    return call
