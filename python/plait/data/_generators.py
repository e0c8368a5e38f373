"""What a Python generator yields, as flat lists of tensors."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from plait import _core
from plait._nest import flatten
from plait._trace import callbacks
from plait._trace.signature import TensorSpec
from plait.data._structure import Structure, split, split_like
from plait.data._warnings import warn


def signature_of(signature: Any, types: Any, shapes: Any) -> tuple[list[TensorSpec], Structure]:
    if signature is None and types is not None and shapes is not None:
        dtypes, structure = split(types)
        sizes = split_like("from_generator: output_shapes", structure, shapes)
        return list(map(TensorSpec, sizes, dtypes)), structure
    specs, structure = split(tuple(signature) if type(signature) is list else signature)
    if not specs or not all(isinstance(spec, TensorSpec) for spec in specs):
        raise TypeError(
            "from_generator: output_signature must be a nest of plait.TensorSpec, "
            f"not {signature!r}."
        )
    return specs, structure


def with_ranks(
    make: Callable[[], Iterable[Any]], types: Any
) -> tuple[Callable[[], Iterable[Any]], Any]:
    """Shapes with the ranks of the first element, and a `make` whose first pass still has that."""
    structure, rest = split(types)[1], iter(make())
    if not (first := list(itertools.islice(rest, 1))):
        raise ValueError("from_generator: it gives no element, so it needs an output_signature.")
    leaves = split_like("from_generator: element 0", structure, first[0])
    begun = [itertools.chain(first, rest)]
    shapes: Any = [[None] * np.ndim(x) for x in leaves]
    return lambda: begun.pop() if begun else make(), structure.unflatten(shapes)


def _as_specified(value: Any, spec: TensorSpec) -> Any:
    """Python's numbers convert from their exact values. C++ checks and converts all else."""
    if isinstance(value, np.ndarray | np.generic | _core.Tensor):
        x = _core.as_data(value)
        if x.dtype != spec.dtype and {x.dtype.kind, spec.dtype.kind} <= set("iu") and x.size:
            # This raises where a conversion would wrap around.
            _core.as_data([int(x.min()), int(x.max())], spec.dtype)
        return x
    leaves = flatten(value)[0]
    loses_fraction = spec.dtype.kind in "biu" and any(isinstance(x, float) for x in leaves)
    is_other_kind = any(isinstance(x, str | bytes) != (spec.dtype.kind == "O") for x in leaves[:1])
    return _core.as_data(value, None if loses_fraction or is_other_kind else spec.dtype)


def _one_at_a_time(items: Iterator[Any], lock: Any) -> Iterator[Any]:
    """A probe's thread that reads ahead may outlast the probe."""
    while True:
        with lock:
            taken = list(itertools.islice(items, 1))
        if not taken:
            return
        yield taken[0]


def flattened(
    make: Callable[..., Iterable[Any]], specs: list[TensorSpec], structure: Structure
) -> Callable[..., Iterator[list[Any]]]:
    has_yielded = False
    # One that an `interleave` makes is opened for each of its elements.
    is_nested = _core.is_tracing()
    # A pass that a probe began is the next one too, since a generator may not start afresh.
    probed: list[Iterator[Any]] = []

    def elements(traced: tuple[_core.Tensor, ...]) -> Iterator[Any]:
        given = probed.pop() if probed else iter(make(*traced))
        if callbacks.is_probing() and not is_nested:
            lock = threading.Lock()
            given, again = (_one_at_a_time(copy, lock) for copy in itertools.tee(given))
            probed.append(again)
        return given

    def start(*traced: _core.Tensor) -> Iterator[list[Any]]:
        nonlocal has_yielded
        index = -1
        for index, element in enumerate(elements(traced)):
            has_yielded = True
            leaves = split_like(f"from_generator: element {index}", structure, element)
            yield list(map(_as_specified, leaves, specs))
        if index < 0 and has_yielded and not traced:
            warn(
                "from_generator: this pass is empty, though an earlier one was not. The function "
                "must make a new generator each time that it is called."
            )

    return start


def _with_text(kind: type, x: Any) -> Any:
    """A string, or a list or an array of them, with each as a `kind`. Anything else as it is."""
    if type(x) is str:
        return kind(x)
    is_array = type(x) is np.ndarray and x.dtype.hasobject
    items = x.ravel() if is_array else x if type(x) in (list, tuple) else ()
    if kind is str or set(map(type, items)) != {str}:
        return x
    texts = map(kind, items)
    return np.fromiter(texts, object).reshape(x.shape) if is_array else type(x)(texts)


def with_arguments(
    generator: Callable[..., Iterable[Any]], args: Iterable[Any]
) -> tuple[Callable[..., Iterable[Any]], list[_core.Tensor]]:
    """A function of the values of the traced ones among `args`, and those. It passes them on as
    NumPy's arrays."""
    # Asked now, since the generator may be called on a thread that has no frame of the user's.
    text = type(_core.numpy_for_user(""))

    fixed = list(args)
    places = [i for i, x in enumerate(fixed) if isinstance(x, _core.Tensor) and not x._is_concrete]

    def make(*values: _core.Tensor) -> Iterable[Any]:
        given = {place: x.numpy()[()] for place, x in zip(places, values, strict=True)}
        return generator(*(_with_text(text, given.get(i, x)) for i, x in enumerate(fixed)))

    return make, [fixed[i] for i in places]
