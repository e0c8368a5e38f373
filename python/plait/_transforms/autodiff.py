"""Gradients of nests of tensors and variables."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from typing_extensions import Self

from plait import _core
from plait._nest import flatten
from plait._trace.convert import convert_if_tracing


class GradientTape:
    """Records the ops on watched tensors and on trainable variables, inside a `with` block.

    Every tape can give gradients any number of times, whatever `persistent` says.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._tape = _core.Tape(bool(watch_accessed_variables))
        self._is_open = False

    def __enter__(self) -> Self:
        self._tape.start()
        self._is_open = True
        return self

    def __exit__(self, *error: object) -> None:
        self._tape.stop()
        self._is_open = False

    def watch(self, sources: Any) -> None:
        """Follows a tensor or a variable, or each in a nest, from here on."""
        for source in flatten(sources)[0]:
            self._tape.watch(source)

    def gradient(self, target: Any, sources: Any, output_gradients: Any = None) -> Any:
        """The gradient of the sum of `target`, in a nest like `sources`.

        It is None for a source that the target does not depend on. `output_gradients`, nested like
        `target`, weights the sum.
        """
        leaves, structure = flatten(sources)
        weights = flatten(output_gradients)[0]
        targets = [self._read(x) for x in flatten(target)[0]]
        return structure.unflatten(self._tape.gradient(targets, leaves, weights))

    def _read(self, target: Any) -> Any:
        """A target that is a variable depends on itself, so the tape must see it being read."""
        if self._is_open or isinstance(target, _core.Tensor):
            return target
        self._tape.start()
        try:
            return _core.as_operand(target)
        finally:
            self._tape.stop()


def value_and_grad(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives the scalar `fn(*args)`, and its gradient for the arguments `argnums`.

    Each gradient is nested like its argument. If `has_aux`, `fn` returns `(scalar, anything)`,
    and that pair is the value.
    """
    if not callable(fn):
        raise TypeError(f"grad: expected a callable, not {type(fn).__name__}.")
    positions = (argnums,) if isinstance(argnums, int) else tuple(argnums)

    @functools.wraps(fn, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        count = len(args)
        if len({i % count for i in positions if -count <= i < count}) != len(positions):
            raise ValueError(f"grad: argnums {argnums} are not distinct ones of {count} arguments.")
        leaves, structure = flatten(tuple(args[i] for i in positions))
        aux = None

        def scalar(inputs: list[_core.Tensor]) -> Any:
            nonlocal aux
            arguments = list(args)
            watched: Any = structure.unflatten(inputs)
            for i, argument in zip(positions, watched, strict=True):
                arguments[i] = argument
            result = convert_if_tracing(fn)(*arguments, **kwargs)
            if has_aux:
                if not isinstance(result, tuple | list) or len(result) != 2:
                    raise TypeError("grad: with has_aux, the function must return a pair.")
                result, aux = result
            return result

        value, flat = _core.value_and_grad(scalar, leaves)
        gradients: Any = structure.unflatten(flat)
        return (
            (value, aux) if has_aux else value,
            gradients[0] if isinstance(argnums, int) else gradients,
        )

    return differentiated


def grad(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """As `value_and_grad`, but it gives only the gradient, or `(gradient, aux)` if `has_aux`."""
    differentiated = value_and_grad(fn, argnums, has_aux)

    @functools.wraps(fn, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = differentiated(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient
