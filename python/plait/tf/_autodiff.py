"""`tf.GradientTape`, and the transforms."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any

import plait
from plait import _core, _nest
from plait._dtypes import is_float
from plait._trace.convert import convert_if_tracing

__all__ = ["GradientTape", "custom_gradient", "recompute_grad", "vectorized_map"]


def _wants_zeros(unconnected_gradients: str) -> bool:
    if unconnected_gradients not in ("none", "zero"):
        raise ValueError(
            f"unconnected_gradients is 'none' or 'zero', not {unconnected_gradients!r}."
        )
    return unconnected_gradients == "zero"


def _has_no_slope(x: Any) -> bool:
    return hasattr(x, "dtype") and not is_float(_core.as_dtype(x.dtype))


def _or_zeros(slope: Any, leading: Any, source: Any) -> Any:
    return plait.zeros((*leading, *source.shape), source.dtype) if slope is None else slope


class GradientTape(plait.GradientTape):
    """`plait.GradientTape`, with `unconnected_gradients`. An integer's gradient is None."""

    def watch(self, sources: Any = None, tensor: Any = None) -> None:
        for x in _nest.flatten((tensor, sources))[0]:
            if _has_no_slope(x):
                warnings.warn(f"watch: only floats have gradients, not {x.dtype}.", stacklevel=2)
            else:
                super().watch(x)

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: str = "none",
    ) -> Any:
        fills = _wants_zeros(unconnected_gradients)
        leaves, structure = _nest.flatten(sources)
        targets = _nest.flatten(target)[0]
        if targets and all(map(_has_no_slope, targets)):
            targets, output_gradients = [], None
        found = super().gradient(targets, leaves, output_gradients)
        if fills:
            found = [_or_zeros(slope, (), x) for slope, x in zip(found, leaves, strict=True)]
        return structure.unflatten(found)

    def jacobian(
        self,
        target: Any,
        sources: Any,
        unconnected_gradients: str = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
        *,
        vectorize: bool = True,
    ) -> Any:
        fills = _wants_zeros(unconnected_gradients)
        leaves, structure = _nest.flatten(sources)
        found = super().jacobian(target, leaves, vectorize=vectorize and experimental_use_pfor)
        if fills:
            found = [_or_zeros(y, target.shape, x) for y, x in zip(found, leaves, strict=True)]
        return structure.unflatten(found)

    def batch_jacobian(
        self,
        target: Any,
        source: Any,
        unconnected_gradients: str = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
        *,
        vectorize: bool = True,
    ) -> Any:
        """As in TensorFlow, it is zeros even for a source that is not connected."""
        _wants_zeros(unconnected_gradients)
        found = super().batch_jacobian(
            target, source, vectorize=vectorize and experimental_use_pfor
        )
        shape = (*target.shape, *source.shape[1:])
        return plait.zeros(shape, source.dtype) if found is None else found


def _takes_variables(rule: Callable[..., Any]) -> bool:
    parameters = inspect.signature(rule).parameters
    return "variables" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def custom_gradient(f: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """As `plait.custom_gradient`, but the rule takes each result's gradient as an argument. If `f`
    reads trainable variables, the rule takes them as `variables`, and gives their gradients too."""
    if f is None:
        return custom_gradient

    @functools.wraps(f)
    def call(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = _nest.flatten(args)
        inputs = [_core.as_operand(x) if hasattr(x, "dtype") else x for x in leaves]
        arguments: Any = structure.unflatten(inputs)
        with plait.GradientTape() as tape:
            result, rule = convert_if_tracing(f)(*arguments, **kwargs)
        variables = list(tape.watched_variables())
        if variables and not _takes_variables(rule):
            raise TypeError(
                "custom_gradient: the function reads variables, so its rule must take the keyword "
                "`variables`, and give their gradients second."
            )

        def pull_back(upstream: Any) -> Any:
            run = functools.partial(convert_if_tracing(rule), *_nest.flatten(upstream)[0])
            own, others = run(variables=variables) if variables else (run(), [])
            found = _nest.flatten_keeping_none(own)
            # A method's rule gives nothing for `self`.
            given = [x for x in inputs if _is_data(x)]
            if len(found) != len(given):
                raise ValueError(
                    f"custom_gradient: the rule gave {len(found)} gradients, not {len(given)}."
                )
            return found, list(others)

        data = [x for x in inputs if _is_data(x)]
        return plait.custom_gradient(lambda *_: (result, pull_back))(data, variables)

    return call


def _is_data(x: Any) -> bool:
    return isinstance(x, _core.Tensor | int | float)


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    return plait.remat(f)


def vectorized_map(
    fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True, warn: bool = True
) -> Any:
    """`plait.vmap`. A tensor with one row goes with every row of the others."""
    leaves, structure = _nest.flatten(elems)
    tensors = list(map(_core.as_operand, leaves))
    sizes = [x.shape[0] for x in tensors if x.ndim > 0]
    if longer := [size for size in sizes if type(size) is not int or size != 1]:
        tensors = [
            plait.broadcast_to(x, (longer[0], *x.shape[1:])) if x.ndim > 0 else x for x in tensors
        ]
    return plait.vmap(fn)(structure.unflatten(tensors))
