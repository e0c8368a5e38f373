"""`tf.function` and its defaults."""

import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import plait
from plait._trace.function import Function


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


class TFFunction(Function):
    @property
    def __call__(self) -> Callable[..., Any]:
        # A method here would add a frame to each call, traceback and warning.
        return self._run_eagerly if _Defaults.run_eagerly else super().__call__

    def _run_eagerly(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call_inline(args, kwargs)

    @property
    def python_function(self) -> Callable[..., Any]:
        return self._fn

    def experimental_get_tracing_count(self) -> int:
        return self.trace_count

    def get_concrete_function(self, *args: Any, **kwargs: Any) -> "TFFunction":
        """The function itself, which is traced on its first call."""
        return self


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
        made = TFFunction(fn, input_signature=input_signature, jit_compile=bool(explicit))
        if explicit is None:
            made._jit_compile = follow_default(made)
        return made

    return make if func is None else make(func)


class TensorShape(tuple[int | None, ...]):
    """A tuple of sizes, as a tensor's shape is."""

    @property
    def rank(self) -> int:
        return len(self)

    def as_list(self) -> list[int | None]:
        return list(self)


class TensorSpec(plait.TensorSpec):
    """A shape and a dtype. A size of None may be anything, but the rank must be known."""

    def __init__(self, shape: Any, dtype: Any = "float32", name: str | None = None) -> None:
        if shape is None:
            raise ValueError(
                "TensorSpec: plait needs the rank. Give None for each size, as in [None, None], "
                "or leave out the input_signature: new sizes cause no new trace."
            )
        super().__init__(shape, dtype)
        object.__setattr__(self, "name", name)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, plait.TensorSpec):
            return NotImplemented
        return (self.shape, self.dtype) == (other.shape, other.dtype)

    __hash__ = plait.TensorSpec.__hash__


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
