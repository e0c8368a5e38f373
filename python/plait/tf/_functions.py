"""`tf.function` and its defaults."""

import copy
import enum
import inspect
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

import plait
from plait import _core
from plait._nest import flatten_around
from plait._trace.convert.source import rewritten_text
from plait._trace.function import Function
from plait._trace.numbers import Number
from plait._variables import is_variable
from plait.tf import _seeds
from plait.tf._concrete import CheckedSignature, ConcreteFunction
from plait.tf._shapes import TensorShape
from plait.tf._sizes import Sizes

_PLAIN_RESULTS = (int, float, Number, _core.Dim, np.ndarray, np.generic)
# Their sizes are not results of their own.
_VECTORS: Any = (Sizes, TensorShape)
_MOST_REMEMBERED = 32


class _Defaults:
    jit = True
    run_eagerly = False
    # The functions and models that were given no `jit_compile`.
    followers: ClassVar[weakref.WeakSet[Any]] = weakref.WeakSet()


def set_jit(enabled: bool | str) -> None:
    """The default of `jit_compile` for functions and models, also for those that exist already."""
    if enabled not in (True, False, "autoclustering", ""):
        raise ValueError(f"set_jit: expected a bool or 'autoclustering', not {enabled!r}.")
    before, _Defaults.jit = _Defaults.jit, bool(enabled)
    for follower in list(_Defaults.followers) if before != _Defaults.jit else ():
        if isinstance(follower, Function):
            follower._jit_compile = _Defaults.jit
            follower._forget_traces()
        elif follower.jit_compile == before and not follower.run_eagerly:
            follower.jit_compile = _Defaults.jit


def get_jit() -> str:
    return "autoclustering" if _Defaults.jit else ""


def follow_default(follower: Any) -> bool:
    """Gives the default of `jit_compile`, and from now on keeps that of `follower` in step."""
    _Defaults.followers.add(follower)
    return _Defaults.jit


def stop_following(follower: Any) -> None:
    _Defaults.followers.discard(follower)


def run_functions_eagerly(run_eagerly: bool) -> None:
    """While it is set, a `tf.function` only calls its Python function."""
    _Defaults.run_eagerly = bool(run_eagerly)


def functions_run_eagerly() -> bool:
    return _Defaults.run_eagerly


def as_tensors(results: Any) -> Any:
    """Numbers, arrays and variables, as the tensors that TensorFlow's functions give for them."""
    if type(results) is _core.Tensor or results is None:
        return results
    leaves, structure = flatten_around(_VECTORS, results)
    wanted = [isinstance(x, _PLAIN_RESULTS) or is_variable(x) for x in leaves]
    wanted = [w and not isinstance(x, enum.Enum) for x, w in zip(leaves, wanted, strict=True)]
    if not any(wanted):
        return results
    pairs = zip(leaves, wanted, strict=True)
    return structure.unflatten(_as_tensor(x) if is_wanted else x for x, is_wanted in pairs)


def _as_tensor(value: Any) -> Any:
    """What no tensor can hold stays as it is."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "biuf":
        return value
    if type(value) is int and not -(2**63) <= value < 2**64:
        return value
    return plait.asarray(value)


class TFFunction(Function):
    _finish = staticmethod(as_tensors)

    def __init__(self, fn: Callable[..., Any], input_signature: Any, **options: Any) -> None:
        super().__init__(fn, **options)
        if input_signature is not None:
            self._signature = CheckedSignature(self._name, input_signature)

    def _forget_traces(self) -> None:
        super()._forget_traces()
        # A method's copy starts with none. Otherwise they outlast the traces.
        if vars(self).get("_owner") != id(self):
            self._owner = id(self)
            self._op_seeds = _seeds.FunctionStreams()
            # The kinds of call that `tf.saved_model.save` keeps.
            self._concrete: dict[str, ConcreteFunction] = {}

    @property
    def __call__(self) -> Callable[..., Any]:
        # A method here would add a frame to each call, traceback and warning.
        return self._run_eagerly if _Defaults.run_eagerly else super().__call__

    def _run_eagerly(self, /, *args: Any, **kwargs: Any) -> Any:
        return super()._call_inline(args, kwargs)

    def _call_inline(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if _core.is_tracing():
            # A size must stay one, so that the caller can still make a shape of it.
            return super()._call_inline(args, kwargs)
        # A model may only ever be called under a tape. Later calls are spared the cost.
        if not self._concrete:
            self._note_call(args, kwargs)
        with self._op_seeds.in_use():
            return as_tensors(super()._call_inline(args, kwargs))

    def _eager_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[], Any]:
        call = super()._eager_call(args, kwargs)

        def run() -> Any:
            with self._op_seeds.in_use():
                return as_tensors(call())

        return run

    def _prepare(self, arguments: Any, args: Any, kwargs: Any, plain_key: bytes | None) -> Any:
        with self._op_seeds.in_use():
            prepared = super()._prepare(arguments, args, kwargs, plain_key)
        self._note_call(args, kwargs)
        return prepared

    def _note_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if len(self._concrete) < _MOST_REMEMBERED and (
            seen := ConcreteFunction.seen_in_call(self, args, kwargs)
        ):
            self._concrete.setdefault(seen._key(), seen)

    def _new_cache(self, symbolic_axes: Any) -> _core.TraceCache:
        if getattr(self._signature, "has_ranks", True):
            return super()._new_cache(symbolic_axes)
        # The extension takes only signatures with ranks. `CheckedSignature` has done its work.
        free = copy.copy(self)
        free._signature = None
        return free._new_cache(symbolic_axes)

    @property
    def python_function(self) -> Callable[..., Any]:
        return self._fn

    @property
    def input_signature(self) -> tuple[Any, ...] | None:
        return None if self._signature is None else tuple(self._signature.nested)

    def experimental_get_tracing_count(self) -> int:
        return self.trace_count

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """Traces it for these tensors or TensorSpecs, and binds the other arguments."""
        made = ConcreteFunction.traced(self, args, kwargs)
        self._concrete[made._key()] = made
        return made

    def pretty_printed_concrete_signatures(self, verbose: bool = True) -> str:
        return "\n\n".join(each.pretty_printed_signature() for each in self._concrete.values())


def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[Any] | None = None,
    autograph: bool = True,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    experimental_implements: Any = None,
    experimental_autograph_options: Any = None,
    experimental_attributes: Any = None,
    experimental_relax_shapes: bool | None = None,
    experimental_compile: bool | None = None,
    experimental_follow_type_hints: bool | None = None,
) -> Any:
    """`plait.function`. Sizes are always relaxed and control flow is always converted, so only
    `input_signature`, `jit_compile` and its old name `experimental_compile` have an effect."""
    explicit = experimental_compile if jit_compile is None else jit_compile

    def make(fn: Callable[..., Any]) -> TFFunction:
        made = TFFunction(fn, input_signature, jit_compile=bool(explicit))
        if explicit is None:
            made._jit_compile = follow_default(made)
        return made

    return make if func is None else make(func)


def _print_to(stream: Any) -> Any:
    if stream is None or stream is sys.stderr:
        return _Standard("stderr")
    if stream is sys.stdout:
        return None
    if isinstance(stream, str) or not hasattr(stream, "write"):
        raise TypeError(f"print: output_stream must be an open file, not {stream!r}.")
    return stream


class _Standard:
    """A stream of `sys`, as it is when the text is written."""

    def __init__(self, name: str) -> None:
        self._name = name

    def write(self, text: str) -> None:
        getattr(sys, self._name).write(text)


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> None:
    """`plait.print`, to standard error by default. NumPy's print options stand for `summarize`."""
    plait.print(*inputs, sep=sep, end=end, file=_print_to(output_stream))


def init_scope() -> _core.eager_scope:
    """In a traced function, its block runs at once, while tracing."""
    return _core.eager_scope()


def to_code(entity: Callable[..., Any], recursive: bool = True) -> str:
    """The source of a function, as plait rewrites it for tracing."""
    fn = inspect.unwrap(entity)
    if (text := rewritten_text(getattr(fn, "__func__", fn))) is None:
        raise ValueError(f"to_code: the source of {entity!r} is not at hand.")
    return text


def do_not_convert(func: Any = None) -> Any:
    """Gives the function itself: converting never changes what a function does."""
    return do_not_convert if func is None else func


class TraceType:
    """A base for scripts' own trace types. plait asks them nothing: a trace is used again for as
    long as all that it read from its arguments is unchanged."""
