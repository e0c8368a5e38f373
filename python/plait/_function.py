"""`plait.function`: from Python's arguments and results to the flat lists that a trace takes."""

import functools
import warnings
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, overload

from plait import _core
from plait._keys import key_maker
from plait._nest import Template, flatten, flatten_with_orders
from plait._signature import Signature

SymbolicAxes = Sequence[Sequence[int]]

# Past this many kinds of call the oldest is dropped, so that memory levels off.
_MOST_KEYS = 64
_TRACES_BEFORE_WARNING = 32


class _Result:
    """How to rebuild what a function returned from the tensors that its trace gives."""

    __slots__ = ("_sizes", "_template")

    def __init__(self, template: Template, sizes: list[int]) -> None:
        self._template = template
        self._sizes = sizes

    @classmethod
    def split(cls, result: Any) -> tuple[list[Any], "_Result"]:
        leaves, structure = flatten(result)
        holes = [i for i, leaf in enumerate(leaves) if isinstance(leaf, _core.Tensor | _core.Dim)]
        outputs = [leaves[hole] for hole in holes]
        sizes = [i for i, output in enumerate(outputs) if isinstance(output, _core.Dim)]
        return outputs, cls(Template(structure, leaves, holes), sizes)

    def join(self, outputs: list[Any]) -> Any:
        for i in self._sizes:
            outputs[i] = int(outputs[i])
        return self._template.fill(outputs)


class Function:
    """A function that is traced and compiled on its first call. See `plait.function`."""

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        input_signature: Sequence[Any] | None = None,
        jit_compile: bool = True,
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
        self._share_leading_axis = share_leading_axis
        self._symbolic_axes = symbolic_axes or ()
        self._compile_options = _core.CompileOptions()
        for option, value in (compile_options or {}).items():
            setattr(self._compile_options, option, value)
        self._forget_traces()

    def _forget_traces(self) -> None:
        self._caches: dict[Hashable, _core.TraceCache] = {}
        self._newest: _core.TraceCache | None = None
        self._methods: dict[int, Function] = {}
        self._trace_count = 0

    @property
    def trace_count(self) -> int:
        """How many times the function has been traced."""
        return self._trace_count

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._signature is not None:
            args, kwargs = self._signature.apply(self._fn, args, kwargs)
        leaves, structure, orders = flatten_with_orders((args, kwargs))
        holes, tensors = [], []
        keys: list[Hashable] = [structure, *orders]
        for i, leaf in enumerate(leaves):
            kind: type = type(leaf)
            make_key = key_maker(kind)
            if make_key is None:
                holes.append(i)
                tensors.append(leaf)
            else:
                keys += i, make_key(leaf)
        if _core.must_inline():
            return self._run_body(Template(structure, leaves, holes), self._conform(tensors))

        def trace(traced: list[_core.Tensor]) -> tuple[list[Any], _Result]:
            result = self._run_body(Template(structure, leaves, holes), traced)
            self._count_trace(cache)
            return _Result.split(result)

        cache = self._cache_for(tuple(keys), args, kwargs)
        outputs, note = cache.call(tensors, trace)
        return note.join(outputs)

    def _run_body(self, arguments: Template, tensors: list[_core.Tensor]) -> Any:
        args, kwargs = arguments.fill(tensors)
        return self._fn(*args, **kwargs)

    def _conform(self, values: list[Any]) -> list[_core.Tensor]:
        if self._signature is not None:
            return self._new_cache(()).conform(values)
        return [x if isinstance(x, _core.Tensor) else _core.as_operand(x) for x in values]

    def _new_cache(self, symbolic_axes: SymbolicAxes) -> _core.TraceCache:
        return _core.TraceCache(
            self._name,
            self._signature and self._signature.specs,
            self._jit_compile,
            self._share_leading_axis,
            symbolic_axes,
            self._compile_options,
        )

    def _cache_for(
        self, key: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> _core.TraceCache:
        try:
            cache = self._caches.get(key)
        except TypeError as error:
            raise TypeError(
                f"{self._name}: an argument that is no tensor must be hashable ({error})."
            ) from None
        if cache is None:
            axes = self._symbolic_axes
            cache = self._new_cache(axes(*args, **kwargs) if callable(axes) else axes)
            cache = self._caches.setdefault(key, cache)
            for oldest in list(self._caches)[:-_MOST_KEYS]:
                self._caches.pop(oldest, None)
        return cache

    def _count_trace(self, cache: _core.TraceCache) -> None:
        self._newest = cache
        self._trace_count += 1
        if self._trace_count == _TRACES_BEFORE_WARNING:
            warnings.warn(
                f"{self._name} has been traced {self._trace_count} times. Pass the numbers that "
                "change as tensors, and do not use a size that changes as a Python integer.",
                RuntimeWarning,
                stacklevel=4,
            )

    def _graph_text(self) -> str:
        """The graph of the newest trace, after the compiler's passes."""
        return self._newest.graph_text() if self._newest else ""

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
        method = object.__new__(Function)
        method.__dict__.update(self.__dict__)
        method._forget_traces()
        method._fn = functools.partial(
            functools.wraps(fn)(lambda _, /, *args, **kwargs: fn(reference(), *args, **kwargs)),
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

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_function"), name)


@overload
def function(
    fn: Callable[..., Any], *, input_signature: Sequence[Any] | None = ..., jit_compile: bool = ...
) -> Function: ...


@overload
def function(
    *, input_signature: Sequence[Any] | None = ..., jit_compile: bool = ...
) -> Callable[[Callable[..., Any]], Function]: ...


def function(
    fn: Callable[..., Any] | None = None,
    *,
    input_signature: Sequence[Any] | None = None,
    jit_compile: bool = True,
) -> Any:
    """Traces `fn` on its first call, and runs the compiled trace on the calls that it is right for.

    The leading axis of each tensor argument may change without a new trace. `input_signature` has
    a TensorSpec, or a nest of them, for each argument; arguments are checked against it and
    converted to its dtypes. With `jit_compile=False` the trace runs op by op.
    """
    make = functools.partial(Function, input_signature=input_signature, jit_compile=jit_compile)
    return make if fn is None else make(fn)
