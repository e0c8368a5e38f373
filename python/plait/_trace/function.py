"""`plait.function`: from Python's arguments and results to the flat lists that a trace takes."""

import copy
import functools
import threading
import types
import warnings
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, overload

from plait import _core, _phases
from plait._memory import Memory, with_stand_ins
from plait._nest import flatten
from plait._trace import attempts, callbacks, explain, fallback, verify
from plait._trace.arguments import Arguments
from plait._trace.convert import convert_if_tracing
from plait._trace.session import Site
from plait._trace.signature import Signature
from plait._trace.state import Watch
from plait._trace.tracebacks import hide_internals

SymbolicAxes = Sequence[Sequence[int]]

# Past this many kinds of call the oldest is dropped, so that memory levels off.
_MOST_KEYS = 64
# Errors that are no part of what a function means.
_FAILURES = (MemoryError, _core.DeviceError, RecursionError)


class Function:
    """A function that is traced and compiled on its first call. See `plait.function`."""

    # A subclass's last step on the results, which becomes part of each trace.
    _finish: Callable[[Any], Any] | None = None

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        input_signature: Sequence[Any] | None = None,
        jit_compile: bool = True,
        strict: bool = False,
        share_leading_axis: bool = False,
        symbolic_axes: SymbolicAxes | Callable[..., SymbolicAxes] | None = None,
        compile_options: Mapping[str, int] | None = None,
    ) -> None:
        """`symbolic_axes` has an entry for each tensor among the flattened arguments. If it is
        callable, it is given the arguments of the first call of each structure."""
        if not callable(fn):
            raise TypeError(f"function: expected a callable, not {type(fn).__name__}.")
        functools.update_wrapper(self, fn, updated=())
        self._fn = fn
        self._name: str = getattr(fn, "__name__", type(fn).__name__)
        self._signature = (
            None if input_signature is None else Signature(self._name, input_signature)
        )
        self._jit_compile = bool(jit_compile)
        self._strict = bool(strict)
        self._share_leading_axis = share_leading_axis
        self._symbolic_axes = symbolic_axes or ()
        self._compile_options = _core.CompileOptions()
        for option, value in (compile_options or {}).items():
            setattr(self._compile_options, option, value)
        self._forget_traces()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Function":
        """A copy of a method's instance needs traces of its own."""
        result = memo[id(self)] = copy.copy(self)
        result._forget_traces()
        result._fn = result.__dict__["__wrapped__"] = copy.deepcopy(self._fn, memo)
        return result

    def _forget_traces(self) -> None:
        # The newest is last.
        self._caches: dict[tuple[Hashable, ...], _core.TraceCache] = {}
        # The same caches, by the keys of `_core.sort_plain`, which cost less to make.
        self._by_plain_key: dict[bytes, _core.TraceCache] = {}
        self._unstaged: dict[Site, str] = {}
        # The kinds of call that run eagerly.
        self._refusals: dict[tuple[Hashable, ...], fallback.Refusal] = {}
        self._may_catch = self._has_effects = False
        self._sightings = callbacks.Sightings()
        # Sites that Python could run, on whose numbers a size in some trace depends.
        self._sizing: set[Site] = set()
        self._tracing = threading.RLock()
        self._methods: dict[int, Function] = {}
        self._trace_count = 0

    @property
    def trace_count(self) -> int:
        """How many times the function has been traced."""
        return self._trace_count

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._signature is not None:
            args, kwargs = self._signature.apply(self._fn, args, kwargs)
        if _core.must_inline():
            return self._call_inline(args, kwargs)
        try:
            found = _core.call_plain(self._by_plain_key, args, kwargs)
            if type(found) is tuple:
                results, note = found
            else:
                results, note = self._call_by_full_key(args, kwargs, found)
        except Exception as error:
            hide_internals(error)
            if not self._may_run_again(error):
                raise
            failure = error
        else:
            if note is None:
                return results
            return results[0] if note.outputs.is_one_tensor else note.outputs.join(results)
        return fallback.instead_of(failure, self._eager_call(args, kwargs))

    def _may_run_again(self, error: Exception) -> bool:
        """Whether the program raised what the function itself might catch, and did nothing else."""
        is_programs = not vars(error).pop("_plait_final", False) and not isinstance(
            error, _FAILURES
        )
        if is_programs and isinstance(error, _core.TracingError):
            return self._give_up_guess(error)
        return is_programs and self._may_catch and not self._has_effects and not self._strict

    def _give_up_guess(self, error: Exception) -> bool:
        """A run has broken what its trace assumed of a size. Tells whether to run it eagerly."""
        if self._sightings.seen:
            return False
        with self._tracing:
            if self._sizing:
                self._unstaged |= dict.fromkeys(self._sizing, str(error).rstrip("."))
                self._sizing, self._caches, self._by_plain_key = set(), {}, {}
                return True
        if not self._strict:
            fallback.Refusal(str(error).rstrip("."), *Site.of_user()[:2]).warn(self._name)
        return not self._strict

    def _call_on_slices(self, first: Any, whole: Any) -> tuple[Any, int]:
        """Calls on `first`, a nest of the first rows of the arrays in `whole`, and perhaps on some
        further slices of that length. Gives the last result, and the number of calls."""
        failed: list[int] = []
        try:
            outcome = _core.call_on_slices(self._by_plain_key, (first,), (whole,), failed)
        except Exception as error:
            hide_internals(error)
            if not (failed and self._may_run_again(error)):
                raise
            failure = error
        else:
            if outcome is None:
                return self(first), 1
            (results, note), calls = outcome
            return note.outputs.join(results), calls
        rows, (index,) = len(flatten(first)[0][0]), failed
        leaves, structure = flatten(whole)
        batch = structure.unflatten([leaf[index * rows : (index + 1) * rows] for leaf in leaves])
        return fallback.instead_of(failure, self._eager_call((batch,), {})), index + 1

    def _call_by_full_key(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], plain_key: bytes | None
    ) -> tuple[Any, attempts.Note | None]:
        """Gives the flat results and their note, or the whole result and None."""
        arguments = self._arguments(args, kwargs)
        cache = None if plain_key else self._caches.get(arguments.key())
        if outcome := cache and cache.call(arguments.tensors, arguments.numbers):
            return outcome
        try:
            refusal = self._refusals.get(arguments.key()) if self._refusals else None
            if refusal is not None and not refusal.may_retry:
                with self._sightings.open():
                    return refusal.run(self._eager_call(args, kwargs)), None
            try:
                call, verification = self._prepare(arguments, args, kwargs, plain_key)
            except attempts.UntraceableError as untraceable:
                failure = untraceable.args[0]
            else:
                failure = None
                self._refusals.pop(arguments.key(), None)
            if failure is not None:
                is_first = isinstance(failure, callbacks.UnseenCallbackError)
                run = self._see_callbacks if is_first else self._fall_back
                with self._sightings.open():
                    return run(failure, arguments, self._eager_call(args, kwargs)), None
            if verification is not None:
                return verification.run(lambda: self._run_or_repeat(call, args, kwargs)), None
        except Exception as error:
            # It did not come from a program, so an eager call has nothing to add.
            vars(error)["_plait_final"] = True
            raise
        return call.run()

    def _run_or_repeat(
        self, call: _core.Call, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        """As `__call__` does."""
        try:
            results, note = call.run()
        except Exception as error:
            if not self._may_run_again(error):
                raise
            return fallback.instead_of(error, self._eager_call(args, kwargs))
        return note.outputs.join(results)

    def _see_callbacks(self, error: Any, arguments: Arguments, eager: Callable[[], Any]) -> Any:
        """Runs eagerly, so that the next call can be traced. If this one does not reach the
        callback, calls stay eager until one does."""
        result = eager()
        if not error.needs_shapes:
            self._sightings.give_up_on(error)
        if error.key not in self._sightings.seen:
            refusal = fallback.Refusal.of(error)
            refusal.is_over = lambda: error.key in self._sightings.seen
            refusal.warn(self._name)
            self._remember(arguments, refusal)
        return result

    def _remember(self, arguments: Arguments, refusal: fallback.Refusal) -> None:
        older = list(self._refusals.items())[1 - _MOST_KEYS :]
        self._refusals = dict([*older, (arguments.key(), refusal)])

    def _fall_back(self, error: Exception, arguments: Arguments, eager: Callable[[], Any]) -> Any:
        if self._strict:
            raise error
        refusal = fallback.Refusal.of(error, self._refusals.get(arguments.key()))
        # Otherwise it may be a plain mistake, which is known only once the eager call has run.
        is_certain = isinstance(error, _core.TracingError)
        if is_certain and refusal.retries == 0:
            refusal.warn(self._name)
        result = refusal.run(eager if is_certain else lambda: fallback.instead_of(error, eager))
        if not is_certain and refusal.retries == 0:
            refusal.warn(self._name)
        self._remember(arguments, refusal)
        return result

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
        return Arguments(args, kwargs, bare=self._signature is not None)

    def _call_inline(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        args, kwargs = self._with_tensors(args, kwargs)
        return convert_if_tracing(self._fn)(*args, **kwargs)

    def _with_tensors(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """`(args, kwargs)`, with tensors where a trace would have them."""
        arguments = self._arguments(args, kwargs)
        tensors = arguments.tensors
        if self._signature is not None:
            return arguments.rebuild(self._new_cache(()).conform(tensors), arguments.numbers)
        if all(type(x) is _core.Tensor for x in tensors):
            return args, kwargs
        operands = [x if type(x) is _core.Tensor else _core.as_operand(x) for x in tensors]
        return arguments.rebuild(operands, arguments.numbers)

    def _eager_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], Any]:
        if self._signature is not None:
            args, kwargs = self._signature.apply(self._fn, args, kwargs)
        args, kwargs = self._with_tensors(args, kwargs)
        return functools.partial(self._fn, *args, **kwargs)

    def _with_jit_compile(self, jit_compile: bool) -> "Function":
        """The same function, with no traces yet."""
        result = copy.copy(self)
        result._forget_traces()
        result._jit_compile = jit_compile
        return result

    def memory(self, /, *args: Any, **kwargs: Any) -> Memory:
        """The bytes that a call would need at its peak. It traces if it must, and runs nothing.

        A TensorSpec may stand for any tensor, so the sizes asked about need not fit in memory.
        """
        if _core.must_inline():
            raise TypeError(f"{self._name}.memory: call it outside traced functions and tapes.")
        args, kwargs = with_stand_ins((args, kwargs))
        if self._signature is not None:
            args, kwargs = self._signature.apply(self._fn, args, kwargs)
        try:
            call, _ = self._prepare(self._arguments(args, kwargs), args, kwargs, None)
        except attempts.UntraceableError as untraceable:
            raise untraceable.args[0] from None
        return Memory.from_core(call.memory())

    def _prepare(
        self,
        arguments: Arguments,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        plain_key: bytes | None,
    ) -> tuple[_core.Call, verify.Verification | None]:
        """Traces the function, unless another thread has done so meanwhile."""
        with self._tracing:
            key = arguments.key()
            cache = self._caches.get(key)
            if cache is None:
                axes = self._symbolic_axes
                cache = self._new_cache(axes(*args, **kwargs) if callable(axes) else axes)
            if call := cache.find(arguments.tensors, arguments.numbers):
                self._index(plain_key, cache)
                return call, None
            with _phases.TRACING, self._sightings.open():
                watch = Watch(self._fn, arguments.others(self._fn))
                call = attempts.trace(
                    self._fn,
                    cache,
                    arguments,
                    number=self._trace_count + 1,
                    reason=self._reason_to_trace(cache, arguments),
                    unstaged=self._unstaged,
                    watch=watch,
                    finish=self._finish,
                )
                trace = explain.Trace(*cache.describe(1)[0])
            self._trace_count += 1
            self._sizing |= trace.note.sizing
            self._may_catch |= trace.note.may_catch
            self._has_effects |= trace.note.has_effects or _core.distributed.size() > 1
            older = [entry for entry in self._caches.items() if entry[1] is not cache]
            self._caches = dict([*older[1 - _MOST_KEYS :], (key, cache)])
            self._index(plain_key, cache)
        _phases.note_trace(_phases.NewTrace(trace.note.number, trace.note.reason, trace.report))
        explain.warn_of(self._name, trace)
        return call, self._verification(watch, trace.note, args, kwargs) if verify.is_on() else None

    def _verification(
        self, watch: Watch, note: attempts.Note, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> verify.Verification | None:
        if note.reads_data:
            warnings.warn(
                f"{self._name} is not verified, since a dataset cannot be read twice, nor a "
                "callback repeated.",
                RuntimeWarning,
                stacklevel=5,
            )
        if note.reads_data or note.spent:
            # The next call of a spent trace makes another, which is verified.
            return None
        # An eager call from before the trace would make other variables than it did.
        rewind = (lambda: None) if watch.has_made_variables else watch.start.undo
        op_by_op = functools.partial(self._with_jit_compile(False), *args, **kwargs)
        eager = self._eager_call(args, kwargs)
        return verify.Verification(self._name, watch.snapshot(), rewind, eager, op_by_op)

    def _index(self, plain_key: bytes | None, cache: _core.TraceCache) -> None:
        kept = set(self._caches.values())
        index = {key: known for key, known in self._by_plain_key.items() if known in kept}
        self._by_plain_key = index | {plain_key: cache} if plain_key else index

    def _reason_to_trace(self, cache: _core.TraceCache, arguments: Arguments) -> str:
        if not self._caches:
            return "it was the first call"
        if newest := cache.describe(1):
            reason = cache.mismatch(arguments.tensors, arguments.numbers)
            return reason or explain.Trace(*newest[0]).note.refusal
        return arguments.describe_change(self._fn, next(reversed(self._caches)))

    def explain(self) -> str:
        """Each kept trace: why it was made, what it cost, what it relies on, and its loops."""
        caches = self._caches.values()
        traces = [explain.Trace(*entry) for cache in caches for entry in cache.describe()]
        causes = [refusal.cause for refusal in self._refusals.values()]
        return explain.explain(self._name, self._trace_count, traces, causes)

    def _new_cache(self, symbolic_axes: SymbolicAxes) -> _core.TraceCache:
        return _core.TraceCache(
            self._name,
            self._signature and self._signature.specs,
            self._jit_compile,
            self._share_leading_axis,
            symbolic_axes,
            self._compile_options,
            next(iter(self._caches.values()), None),
        )

    def _graph_text(self) -> str:
        """The graph of the newest trace, after the compiler's passes."""
        newest = next(reversed(self._caches.values()), None)
        return explain.Trace(*newest.describe(1)[0]).graph if newest else ""

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        method = self._methods.get(id(instance))
        return _BoundFunction(method or self._bind(instance), instance)

    def _bind(self, instance: object) -> "Function":
        """Each instance has traces of its own, which last as long as it does."""
        try:
            reference = weakref.ref(instance)
        except TypeError:
            raise TypeError(
                f"{self._name}: a traced method needs a class that allows weak references. "
                f"Add '__weakref__' to the __slots__ of {type(instance).__name__}."
            ) from None
        fn = self._fn
        method = object.__new__(type(self))
        method.__dict__.update(self.__dict__)
        method._forget_traces()
        method._fn = functools.partial(
            functools.wraps(fn)(
                lambda _, /, *args, **kwargs: convert_if_tracing(fn)(reference(), *args, **kwargs)
            ),
            None,
        )
        weakref.finalize(instance, self._methods.pop, id(instance), None)
        return self._methods.setdefault(id(instance), method)


class _BoundFunction:
    """A traced method, which keeps its instance alive as a bound method does."""

    def __init__(self, function: Function, instance: object) -> None:
        self._function = function
        self.__self__ = instance
        self.__doc__ = function.__doc__

    @property
    def __call__(self) -> Function:
        # A method here would add a frame to each call, traceback and warning.
        return self._function

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        """Keras reads the signature of a layer's `call` from this, and expects no `self` in it."""
        return types.MethodType(vars(self._function)["__wrapped__"], self.__self__)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_function"), name)


@overload
def function(
    fn: Callable[..., Any],
    *,
    input_signature: Sequence[Any] | None = ...,
    jit_compile: bool = ...,
    strict: bool = ...,
) -> Function: ...


@overload
def function(
    *, input_signature: Sequence[Any] | None = ..., jit_compile: bool = ..., strict: bool = ...
) -> Callable[[Callable[..., Any]], Function]: ...


def function(
    fn: Callable[..., Any] | None = None,
    *,
    input_signature: Sequence[Any] | None = None,
    jit_compile: bool = True,
    strict: bool = False,
) -> Any:
    """Traces `fn` on its first call, and runs the compiled trace on the calls that it is right for.

    The leading axis of each tensor argument may change without a new trace. `input_signature` has
    a TensorSpec, or a nest of them, for each argument; arguments are checked against it and
    converted to its dtypes. With `jit_compile=False` the trace runs op by op.

    A call that cannot be traced runs eagerly, with an EagerWarning that names the line. With
    `strict=True` it raises instead.
    """
    make = functools.partial(
        Function, input_signature=input_signature, jit_compile=jit_compile, strict=strict
    )
    return make if fn is None else make(fn)
