"""Gradients of nests of tensors and variables."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from typing_extensions import Self

from plait import _core
from plait._nest import flatten
from plait._trace.convert import convert_if_tracing
from plait._trace.gradient_rules import call_to_differentiate, check_rules, count_rules
from plait._trace.session import current_session


def _refuse(reason: str) -> NoReturn:
    error = _core.TracingError(reason)
    if session := current_session():
        session.fail(error)
    raise error


class _Branches:
    """Where in a trace a tape records. To it, a branch or a loop within that is a single op."""

    def __init__(self) -> None:
        self._home = self._own = _core.branch_id()
        self._visited: set[int] = set()

    def start(self) -> None:
        self._own = _core.branch_id()
        if self._own not in (0, self._home):
            self._visited.add(self._own)

    def stop(self) -> None:
        self._own = self._home

    @property
    def is_further_in(self) -> bool:
        return _core.branch_id() not in (0, self._own)

    def check_is_own(self, act: str) -> None:
        if self.is_further_in:
            _refuse(f"a branch or a loop {act} a tape that was made outside it.")

    def check_all_is_in_reach(self) -> None:
        if self._visited and _core.is_tracing() and _core.branch_id() not in self._visited:
            _refuse("a tape is used outside the branch or the loop in which it recorded.")


class GradientTape:
    """Records the ops on watched tensors and on trainable variables, inside a `with` block.

    Every tape can give gradients any number of times, whatever `persistent` says.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._tape = _core.Tape(bool(watch_accessed_variables))
        self._is_open = False
        self._step = _core.in_step()
        self._branches = _Branches()
        self._first_rule = count_rules()

    def __enter__(self) -> Self:
        self._tape.start()
        self._branches.start()
        self._step.__enter__()
        self._is_open = True
        return self

    def __exit__(self, *error: object) -> None:
        self._tape.stop()
        self._branches.stop()
        self._step.__exit__()
        self._is_open = False

    @contextlib.contextmanager
    def stop_recording(self) -> Iterator[None]:
        """Ops under it are constants to this tape."""
        if not self._is_open:
            raise RuntimeError("stop_recording: the tape is not recording.")
        self._branches.check_is_own("pauses")
        self._tape.stop()
        self._is_open = False
        try:
            yield
        finally:
            self._tape.start()
            self._is_open = True

    def reset(self) -> None:
        """Forgets all that was recorded and watched."""
        self._branches.check_is_own("resets")
        self._tape.reset()

    def watched_variables(self) -> tuple[_core.Variable, ...]:
        """The variables that were read while watched, in that order."""
        return tuple(self._tape.watched_variables())

    def watch(self, sources: Any) -> None:
        """Follows a tensor or a variable, or each in a nest, from here on."""
        self._branches.check_is_own("adds a source to")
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
        with _core.in_step():
            return structure.unflatten(self._tape.gradient(targets, leaves, weights))

    def jacobian(self, target: Any, sources: Any, *, vectorize: bool = True) -> Any:
        """As `gradient`, for each element of the tensor `target`, whose axes come first.

        Without `vectorize` the elements are differentiated in turn, which needs less memory.
        """
        leaves, structure = flatten(sources)
        return structure.unflatten(self._tape.jacobian(self._read(target), leaves, vectorize))

    def batch_jacobian(self, target: Any, source: Any, *, vectorize: bool = True) -> Any:
        """The Jacobian of each row of `target` for the same row of `source`, on which alone it may
        depend."""
        return self._tape.batch_jacobian(self._read(target), source, vectorize)

    def _read(self, target: Any) -> Any:
        """A target that is a variable depends on itself, so the tape must see it being read."""
        self._branches.check_all_is_in_reach()
        check_rules(self._first_rule)
        if self._is_open and self._branches.is_further_in:
            # Only what the tape has seen depends on itself.
            x = _core.as_operand(target)
            if self._tape.gradient([x], [x], [])[0] is None:
                _refuse("a branch or a loop computes the target of a tape that is open around it.")
        if self._is_open or isinstance(target, _core.Tensor):
            return target
        self._tape.start()
        try:
            return _core.as_operand(target)
        finally:
            self._tape.stop()


class _Chosen:
    """The arguments of a call that are differentiated."""

    def __init__(self, op: str, argnums: int | Sequence[int], args: tuple[Any, ...]) -> None:
        self._is_one = isinstance(argnums, int)
        self._positions = (argnums,) if isinstance(argnums, int) else tuple(argnums)
        self._args, count = args, len(args)
        if len({i % count for i in self._positions if -count <= i < count}) != len(self._positions):
            raise ValueError(f"{op}: argnums {argnums} are not distinct ones of {count} arguments.")
        self.leaves, self._structure = flatten(tuple(args[i] for i in self._positions))

    def replaced_by(self, leaves: list[Any]) -> list[Any]:
        """All the arguments."""
        arguments = list(self._args)
        chosen: Any = self._structure.unflatten(leaves)
        for i, argument in zip(self._positions, chosen, strict=True):
            arguments[i] = argument
        return arguments

    def nested(self, leaves: list[Any]) -> Any:
        chosen: Any = self._structure.unflatten(leaves)
        return chosen[0] if self._is_one else chosen


def value_and_grad(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives the scalar `fn(*args)`, and its gradient for the arguments `argnums`.

    Each gradient is nested like its argument. If `has_aux`, `fn` returns `(scalar, anything)`,
    and that pair is the value.
    """
    if not callable(fn):
        raise TypeError(f"grad: expected a callable, not {type(fn).__name__}.")

    @functools.wraps(fn, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        chosen = _Chosen("grad", argnums, args)
        aux = None

        def scalar(inputs: list[_core.Tensor]) -> Any:
            nonlocal aux
            result = call_to_differentiate(
                convert_if_tracing(fn), *chosen.replaced_by(inputs), **kwargs
            )
            if has_aux:
                if not isinstance(result, tuple | list) or len(result) != 2:
                    raise TypeError("grad: with has_aux, the function must return a pair.")
                result, aux = result
            return result

        value, flat = _core.value_and_grad(scalar, chosen.leaves)
        return (value, aux) if has_aux else value, chosen.nested(flat)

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


def jacobian(fn: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """A function that gives the derivative of each element of `fn(*args)` for each element of the
    arguments `argnums`.

    It is nested like the result, and then like the arguments. The result's axes come first.
    """
    if not callable(fn):
        raise TypeError(f"jacobian: expected a callable, not {type(fn).__name__}.")

    @functools.wraps(fn, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        chosen = _Chosen("jacobian", argnums, args)
        nestings = []

        def flat(inputs: list[_core.Tensor]) -> list[Any]:
            results, nesting = flatten(
                call_to_differentiate(convert_if_tracing(fn), *chosen.replaced_by(inputs), **kwargs)
            )
            nestings.append(nesting)
            return results

        blocks = _core.jacobian(flat, chosen.leaves)
        return nestings[0].unflatten(map(chosen.nested, blocks))

    return differentiated


def hessian(fn: Callable[..., Any], argnums: int | Sequence[int] = 0) -> Callable[..., Any]:
    """The Jacobian of the Jacobian of `fn`."""
    return jacobian(jacobian(fn, argnums), argnums)
