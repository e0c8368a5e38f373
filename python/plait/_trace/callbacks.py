"""`plait.callback`: Python code that a traced function runs on every call.

A trace needs the rank of each result, and must know that the code uses no variable. So each
callback is seen to run once, in an eager call, before it is traced.
"""

import collections
import contextlib
import functools
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, NoReturn

import numpy as np

from plait import _core
from plait._dtypes import is_float
from plait._nest import flatten, flatten_around
from plait._trace import effects
from plait._trace.closures import Labels, guard_closure, noting_changes
from plait._trace.session import Site, current_session
from plait._trace.signature import TensorSpec

Tensors = list[_core.Tensor]
_USES_VARIABLES = "its callback uses a variable, which is to be passed as an argument"


class _Result(NamedTuple):
    dtype: np.dtype[Any]
    # None where it is to be seen.
    shape: tuple[Any, ...] | None


class _Sighting(NamedTuple):
    shapes: list[tuple[int, ...]]
    # Why the callback cannot be traced, if it cannot.
    obstacle: str = ""
    arguments: Sequence[tuple[int, ...]] = ()

    def usual_sizes(self, seen: tuple[int, ...], inputs: Tensors) -> tuple[int, ...]:
        """A size of 1 would be assumed to broadcast. So if an argument had it too, the result is
        taken to follow that argument."""
        now = {
            axis: _core.seen_size(size)
            for x, shape in zip(inputs, self.arguments, strict=False)
            for axis, size in enumerate(x.shape)
            if shape[axis] == 1 and type(size) is _core.Dim
        }
        return tuple(now.get(axis, 1) if size == 1 else size for axis, size in enumerate(seen))


class CallbackError(_core.TracingError):
    """No unrolling can help: the call is to run eagerly."""


class UnseenCallbackError(CallbackError):
    """The function is to run eagerly once, and then be traced again."""

    key: Hashable
    needs_shapes: bool


def _fail(error: CallbackError) -> NoReturn:
    """It ends the attempt, even if the user's code catches it."""
    if session := current_session():
        session.fail(error)
    raise error


def _fail_as_unseen(message: str, key: Hashable, needs_shapes: bool) -> NoReturn:
    error = UnseenCallbackError(message)
    error.key, error.needs_shapes = key, needs_shapes
    _fail(error)


class _Local(threading.local):
    def __init__(self) -> None:
        # The innermost is last.
        self.open: list[Sightings] = []


_local = _Local()
# One for each open `probing`, on any thread, since a pipeline has threads of its own.
_probes: list[object] = []


def is_probing() -> bool:
    return bool(_probes)


@contextlib.contextmanager
def probing() -> Iterator[None]:
    """For a look at a pipeline's first element, which is to leave no mark. What callbacks give
    meanwhile is kept, and stands in for their next calls with the same arguments."""
    journal = _core.Journal()
    _probes.append(probe := object())
    try:
        with journal, effects.muted():
            try:
                yield
            finally:
                journal.restore()
    finally:
        _probes.remove(probe)


def _contents(x: _core.Tensor) -> Hashable:
    array = x.numpy()
    return x.shape, tuple(np.ravel(array)) if array.dtype.hasobject else array.tobytes()


class Sightings:
    """What the callbacks of one traced function were seen to do."""

    def __init__(self, *, is_pipeline: bool = False) -> None:
        """A pipeline's function has no eager call to fall back on, and runs beside the program
        that owns the variables in any case."""
        self.is_pipeline = is_pipeline
        self.seen: dict[Hashable, _Sighting] = {}
        self.changed: dict[Hashable, Labels] = {}
        # Each with the last probe that it has served.
        self._kept = collections.defaultdict[Hashable, list[tuple[Tensors, object]]](list)

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        _local.open.append(self)
        try:
            yield
        finally:
            _local.open.pop()

    def watching(self, key: Hashable, fn: Callable[..., Any]) -> AbstractContextManager[None]:
        """Around a run of `fn`. Only the first is watched, since that takes time."""
        if self.is_pipeline or key in self.changed:
            return contextlib.nullcontext()
        return noting_changes(fn, self.changed.setdefault(key, set()))

    def note(self, key: Hashable, inputs: Tensors, results: Tensors, uses_variables: bool) -> None:
        shapes = [x.shape for x in results]
        before = self.seen.setdefault(key, _Sighting(shapes, "", [x.shape for x in inputs]))
        if uses_variables and not self.is_pipeline:
            self.seen[key] = _Sighting(shapes, _USES_VARIABLES)
        elif list(map(len, shapes)) != list(map(len, before.shapes)) and before.shapes:
            self.seen[key] = _Sighting(shapes, "its callback's results differ in rank")

    def give_up_on(self, error: UnseenCallbackError) -> None:
        """For a callback that the eager call did not reach. Its results are taken for scalars."""
        self.seen.setdefault(error.key, _Sighting([]))

    def once(self, key: Hashable, inputs: Tensors, run: Callable[[], Tensors]) -> Tensors:
        """`run()`, unless a probe has done that already."""
        probe = _probes[-1] if _probes and self.is_pipeline else None
        if not (self._kept or probe):
            return run()
        call = key, *map(_contents, inputs)
        kept = self._kept[call]
        index = next((i for i, entry in enumerate(kept) if entry[1] is not probe), len(kept))
        results = kept.pop(index)[0] if index < len(kept) else run()
        if probe:
            kept.insert(index, (results, probe))
        elif not kept:
            del self._kept[call]
        return results


def with_seen_rank(op: str, compute: Callable[[int | None], _core.Tensor]) -> _core.Tensor:
    """`compute(None)` eagerly, and in a trace `compute` of the rank that it had then."""
    key = _core.user_location(), op
    if not _core.is_tracing():
        result = compute(None)
        for sightings in _local.open:
            sightings.note(key, [], [result], False)
        return result
    if _local.open and (sighting := _local.open[-1].seen.get(key)) is not None:
        return compute(
            len(sighting.shapes[0]) if sighting.shapes and not sighting.obstacle else None
        )
    _fail_as_unseen(f"{op}: a traced function must know the number of axes. Pass rank=.", key, True)


def _as_result(op: str, value: Any, dtype: np.dtype[Any]) -> _core.Tensor:
    if value is None:
        raise TypeError(f"{op}: the function gave None for a result that is to be {dtype}.")
    x = _core.as_operand(value)
    if is_float(x.dtype) and dtype.kind in "biu":
        raise TypeError(f"{op}: the function gave {x.dtype} for a result that is to be {dtype}.")
    return _core.as_data(value, dtype)


class _Callback:
    def __init__(
        self,
        op: str,
        fn: Callable[[Tensors], Any],
        original: Callable[..., Any],
        wanted: list[_Result],
        given: Tensors,
    ) -> None:
        self._op, self._fn, self._original, self._wanted = op, fn, original, wanted
        # One line may call several functions. Converting one changes its name, but not its line.
        name = getattr(getattr(original, "__code__", None), "co_firstlineno", 0)
        kinds = tuple((x.dtype.kind, x.ndim) for x in given)
        self._key = _core.user_location(), name, kinds, tuple(result.dtype for result in wanted)
        self._owner = _local.open[-1] if _local.open else None

    def _results_of(self, inputs: Tensors) -> Tensors:
        values = self._fn(inputs)
        if len(values) != len(self._wanted):
            raise ValueError(
                f"{self._op}: the function gave {len(values)} results, not {len(self._wanted)}."
            )
        pairs = zip(values, self._wanted, strict=True)
        return [_as_result(self._op, value, result.dtype) for value, result in pairs]

    def run(self, inputs: Tensors, *, is_compiled: bool = False) -> Tensors:
        if self._owner is None:
            return self._results_of(inputs)
        journal = _core.Journal()
        with journal, self._owner.watching(self._key, self._original):
            run = functools.partial(self._results_of, inputs)
            results = self._owner.once(self._key, inputs, run)
            used = journal.take_used("cpu")
        uses_variables = used.weights + used.optimizer_state + used.host > 0
        # The program holds its variables' values until it ends, and so the two would disagree.
        if uses_variables and is_compiled and not self._owner.is_pipeline:
            raise RuntimeError(f"{self._op}: the function is compiled, and {_USES_VARIABLES}.")
        for sightings in _local.open:
            sightings.note(self._key, inputs, results, uses_variables)
        return results

    def _sighting(self) -> _Sighting:
        session, owner = current_session(), self._owner
        needs_shapes = any(result.shape is None for result in self._wanted)
        if owner is not None and (sighting := owner.seen.get(self._key)) is not None:
            if sighting.obstacle and session is not None:
                raise session.refuse_call(sighting.obstacle)
            return sighting
        if not needs_shapes and (owner is None or owner.is_pipeline):
            return _Sighting([])
        _fail_as_unseen(
            f"{self._op}: the shapes of its results are not known before it has run. State them, "
            "with a TensorSpec for each.",
            self._key,
            needs_shapes,
        )

    def bind(
        self, inputs: Tensors, run: Callable[[Tensors], Tensors], has_gradient: bool
    ) -> Tensors:
        sighting = self._sighting()
        shapes = [sighting.usual_sizes(seen, inputs) for seen in sighting.shapes]
        shapes = shapes or [()] * len(self._wanted)
        owner = self._owner or Sightings()
        if (session := current_session()) and not owner.is_pipeline:
            guard_closure(session, self._original, owner.changed.get(self._key, set()))
        results = [
            (dtype, (None,) * len(seen), seen) if shape is None else (dtype, shape, ())
            for (dtype, shape), seen in zip(self._wanted, shapes, strict=True)
        ]
        return _bind(run, results, inputs, has_gradient)


def _refuse_gradient(site: Site, reason: str) -> NoReturn:
    error = CallbackError(f"at {site}, {reason}.")
    vars(error)["site"] = site
    _fail(error)


def _bind(
    run: Callable[[Tensors], Tensors], results: list[Any], inputs: Tensors, has_gradient: bool
) -> Tensors:
    if session := current_session():
        session.has_effects = session.reads_data = session.has_callbacks = True
    site = Site.of_user()

    def before_replay() -> None:
        if has_gradient:
            _refuse_gradient(site, "a gradient flows through a callback in a loop or a branch")

    return _core.callback(run, results, inputs, before_replay)


def _bind_with_gradient(call: _Callback, inputs: Tensors) -> Tensors:
    """Each run keeps a tape, from which a second callback gives the gradient."""
    last, site = threading.local(), Site.of_user()
    floats = [i for i, x in enumerate(inputs) if is_float(x.dtype)]

    def forward(given: Tensors) -> Tensors:
        def of_floats(watched: Tensors) -> Tensors:
            own = dict(zip(floats, watched, strict=True))
            return call.run([own.get(i, x) for i, x in enumerate(given)], is_compiled=True)

        results, last.pull_back = _core.vjp(of_floats, [given[i] for i in floats])
        return results

    def pull_back(upstream: Tensors) -> Tensors:
        results = [(inputs[i].dtype, inputs[i].shape, ()) for i in floats]
        # The graph must show all that the slopes depend on.
        operands, count = [*upstream, *(inputs[i] for i in floats)], len(upstream)
        slopes = _bind(lambda given: last.pull_back(given[:count]), results, operands, True)
        # A branch would trace the rule at once, and refuses by itself when it is differentiated.
        if _core.is_in_branch():
            return slopes
        return _core.with_gradient(
            slopes,
            operands,
            lambda _: _refuse_gradient(site, "a callback's gradient is differentiated again"),
        )

    return _core.with_gradient(
        call.bind(inputs, forward, True), [inputs[i] for i in floats], pull_back
    )


def call_back(
    op: str,
    fn: Callable[[Tensors], Sequence[Any]],
    original: Callable[..., Any],
    specs: Sequence[Any],
    operands: Sequence[Any],
    *,
    is_differentiable: bool,
) -> Tensors:
    """`callback`, on flat lists. `original` is the user's function, which `fn` calls."""
    wanted = [
        _Result(x.dtype, x.shape) if isinstance(x, TensorSpec) else _Result(_core.as_dtype(x), None)
        for x in specs
    ]
    inputs = [_core.as_data(x) for x in map(_core.as_operand, operands)]
    call = _Callback(op, fn, original, wanted, inputs)
    if _core.is_tracing():
        gives_floats = any(is_float(result.dtype) for result in wanted)
        has_gradient = is_differentiable and gives_floats and any(is_float(x.dtype) for x in inputs)
        if has_gradient and _core.is_taping():
            return _bind_with_gradient(call, inputs)
        return call.bind(inputs, functools.partial(call.run, is_compiled=True), has_gradient)
    results = call.run(inputs)
    for index, (x, (_, shape)) in enumerate(zip(results, wanted, strict=True)):
        sizes = zip(shape or (), x.shape, strict=False)
        if shape is not None and (
            len(shape) != x.ndim or any(a not in (None, b) for a, b in sizes)
        ):
            raise ValueError(f"{op}: result {index} has the shape {x.shape}, not {shape}.")
    return results if is_differentiable else list(map(_core.stop_gradient, results))


def callback(fn: Callable[..., Any], result_specs: Any, *args: Any) -> Any:
    """Calls `fn(*args)` eagerly: now, or in a traced function on every call, in program order.

    The arguments are nests of tensors. `result_specs` is nested like the result, with a TensorSpec
    or just a dtype for each tensor. Gradients flow through the plait ops in `fn` to its arguments.
    """
    if not callable(fn):
        raise TypeError(f"callback: expected a callable, not {type(fn).__name__}.")
    leaves, structure = flatten(args)
    specs, nesting = flatten_around(TensorSpec, result_specs)

    def flat(inputs: Tensors) -> list[Any]:
        arguments: Any = structure.unflatten(inputs)
        returned = fn(*arguments)
        return nesting.flatten_up_to(returned) if specs else []

    return nesting.unflatten(call_back("callback", flat, fn, specs, leaves, is_differentiable=True))
