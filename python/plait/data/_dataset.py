"""`Dataset`: nests and Python's functions around the pipelines of C++."""

import functools
import itertools
import sys
import weakref
from collections import abc
from collections.abc import Callable, Iterable
from typing import Any, Concatenate, ParamSpec, SupportsIndex

import numpy as np
import optree

from plait import _core
from plait._nest import flatten
from plait._trace import callbacks
from plait._trace.signature import TensorSpec
from plait.data import _tensorflow
from plait.data._iterator import Iterator
from plait.data._mapping import MappedFunction
from plait.data._structure import Structure, split, split_like, to_tensors
from plait.data._warnings import warn, warn_if_discarded

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2

_P = ParamSpec("_P")
_LEAF = split(0)[1]


def _for_cpp(callback: Callable[..., Any]) -> Callable[..., Any]:
    """The garbage collector cannot see into C++, so a cycle through it would never be freed. The
    dataset holds the callback instead, unless only a trace will hold the dataset."""
    return callback if _core.is_tracing() else weakref.proxy(callback)


def _step(
    method: Callable[Concatenate["Dataset", _P], "Dataset"],
) -> Callable[Concatenate["Dataset", _P], "Dataset"]:
    @functools.wraps(method)
    def checked(self: "Dataset", /, *args: _P.args, **kwargs: _P.kwargs) -> "Dataset":
        result = method(self, *args, **kwargs)
        warn_if_discarded(method.__name__, sys._getframe(1))
        return result

    return checked


class Dataset:
    """A sequence of elements, each a nest of tuples and dicts of tensors. It never changes: each
    method gives a new one. Start with one of the static methods."""

    def __init__(self, core: _core.data.Dataset, structure: Structure, *owned: object) -> None:
        if not isinstance(core, _core.data.Dataset):
            raise TypeError("Dataset: make one with Dataset.from_tensor_slices or its like.")
        self._core, self._structure, self._owned = core, structure, owned
        self._specs = [TensorSpec(shape, dtype) for shape, dtype in core.specs()]
        if message := core.warning():
            warn(message)

    def _then(self, core: _core.data.Dataset) -> "Dataset":
        return Dataset(core, self._structure, self)

    @staticmethod
    def from_tensors(tensors: Any) -> "Dataset":
        """A dataset of the one element `tensors`."""
        leaves, structure = split(tensors)
        return Dataset(_core.data.from_tensors(to_tensors("from_tensors", leaves)), structure)

    @staticmethod
    def from_tensor_slices(tensors: Any) -> "Dataset":
        """The rows of a nest of arrays, which are copied."""
        leaves, structure = split(tensors)
        core = _core.data.from_tensor_slices(to_tensors("from_tensor_slices", leaves))
        return Dataset(core, structure)

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]],
        output_types: Any = None,
        output_shapes: Any = None,
        args: Iterable[Any] | None = None,
        output_signature: Any = None,
    ) -> "Dataset":
        """What `generator(*args)` yields, which is called for each pass. `output_signature` is a
        nest of TensorSpecs; `output_types` with `output_shapes` is its older spelling."""
        if not callable(generator):
            raise TypeError(
                "from_generator: pass the function that makes the generator, without calling it, "
                f"not a {type(generator).__name__}."
            )
        specs, structure = _signature(output_signature, output_types, output_shapes)
        return _generated(functools.partial(generator, *(args or ())), specs, structure)

    @staticmethod
    def from_tf(dataset: Any) -> "Dataset":
        """The elements of a `tf.data.Dataset`, which TensorFlow goes on producing."""
        if not _tensorflow.is_dataset(dataset):
            raise TypeError(f"from_tf: expected a tf.data.Dataset, not {type(dataset).__name__}.")
        theirs, structure = split(dataset.element_spec)
        specs = [_tensorflow.spec_from(spec) for spec in theirs]
        return _generated(dataset.as_numpy_iterator, specs, structure, int(dataset.cardinality()))

    @staticmethod
    def range(*bounds: SupportsIndex, output_type: Any = "int64") -> "Dataset":
        """As Python's `range`."""
        if not 1 <= len(bounds) <= 3:
            raise TypeError(f"range: takes 1 to 3 integers, not {len(bounds)}.")
        given: list[Any] = [0, bounds[0], 1] if len(bounds) == 1 else [*bounds, 1][:3]
        numbers = Dataset(_core.data.range(*given), _LEAF)
        dtype = _core.as_dtype(output_type)
        return numbers if dtype == "int64" else numbers.map(lambda x: x.astype(dtype), seed=0)

    @staticmethod
    def zip(*datasets: Any) -> "Dataset":
        """Joins the elements of several datasets, or of one nest of them, until the first ends."""
        nest = datasets[0] if len(datasets) == 1 else datasets
        parts, outer = split(tuple(nest) if type(nest) is list else nest)
        for part in parts:
            if not isinstance(part, Dataset):
                advice = " Adopt it with Dataset.from_tf." if _tensorflow.is_dataset(part) else ""
                raise TypeError(
                    f"zip: expected plait's datasets, not {type(part).__name__}.{advice}"
                )
        structure = split(outer.unflatten([part.element_spec for part in parts]))[1]
        return Dataset(_core.data.zip([part._core for part in parts]), structure, parts)

    @_step
    def map(
        self,
        map_func: Callable[..., Any],
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        *,
        seed: int | None = None,
    ) -> "Dataset":
        """Applies a function, which is traced now. A tuple's items are its arguments. The order is
        always kept. `seed` governs the random numbers that have no seed of their own."""
        function = MappedFunction("map", map_func, self._structure, self._specs, seed, self)
        calls = 1 if num_parallel_calls is None else num_parallel_calls
        core = self._core.map(_for_cpp(function), seed is not None, calls)
        return Dataset(core, function.structure, self, function)

    @_step
    def filter(self, predicate: Callable[..., Any], *, seed: int | None = None) -> "Dataset":
        """The elements for which a function, traced as in `map`, gives a true bool scalar."""
        function = MappedFunction("filter", predicate, self._structure, self._specs, seed, self)
        core = self._core.filter(_for_cpp(function), seed is not None)
        return Dataset(core, self._structure, self, function)

    @_step
    def shuffle(
        self, buffer_size: Any, seed: Any = None, reshuffle_each_iteration: bool = True
    ) -> "Dataset":
        """Draws each element from a buffer of the next `buffer_size`."""
        return self._then(self._core.shuffle(buffer_size, seed, reshuffle_each_iteration))

    @_step
    def repeat(self, count: Any = None) -> "Dataset":
        """Goes through the elements `count` times, or without end."""
        return self._then(self._core.repeat(-1 if count is None else count))

    @_step
    def take(self, count: Any) -> "Dataset":
        """The first `count` elements; all for -1."""
        return self._then(self._core.take(count))

    @_step
    def skip(self, count: Any) -> "Dataset":
        """All but the first `count` elements; none for -1."""
        return self._then(self._core.skip(count))

    @_step
    def shard(self, num_shards: Any, index: Any) -> "Dataset":
        """The elements whose position is `index`, modulo `num_shards`."""
        return self._then(self._core.shard(num_shards, index))

    @_step
    def enumerate(self, start: Any = 0) -> "Dataset":
        """Pairs of an int64 count and an element."""
        return Dataset(self._core.enumerate(start), split((0, self.element_spec))[1], self)

    @_step
    def batch(self, batch_size: Any, drop_remainder: bool = False) -> "Dataset":
        """Stacks consecutive elements. The last batch may be smaller, unless it is dropped."""
        return self._then(self._core.batch(batch_size, drop_remainder))

    @_step
    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
    ) -> "Dataset":
        """As `batch`, with each tensor padded to a shape, in which None or -1 is the largest size
        in the batch. `padding_values` is one scalar or a nest of them; the default is 0 or ""."""
        shapes = values = [None] * len(self._specs)
        if padded_shapes is not None:
            shapes = split_like("padded_batch: padded_shapes", self._structure, padded_shapes)
            shapes = [[shape] if isinstance(shape, int) else shape for shape in shapes]
        if split(padding_values)[1].is_leaf():
            values = [padding_values] * len(self._specs)
        elif padding_values is not None:
            values = split_like("padded_batch: padding_values", self._structure, padding_values)
        return self._then(self._core.padded_batch(batch_size, shapes, values, drop_remainder))

    @_step
    def unbatch(self) -> "Dataset":
        """The rows of each element, one by one."""
        return self._then(self._core.unbatch(UNKNOWN_CARDINALITY))

    @_step
    def cache(self, filename: str = "") -> "Dataset":
        """Keeps the first whole pass in memory, and gives later passes from there."""
        if filename:
            raise NotImplementedError("cache: plait caches only in memory. Leave out the file.")
        return self._then(self._core.cache())

    @_step
    def prefetch(self, buffer_size: int = AUTOTUNE) -> "Dataset":
        """Makes up to `buffer_size` elements ahead, on another thread."""
        return self._then(self._core.prefetch(buffer_size))

    @property
    def element_spec(self) -> Any:
        """A nest of TensorSpecs, like the elements."""
        specs: Any = self._specs
        return self._structure.unflatten(specs)

    def cardinality(self) -> _core.Tensor:
        """The length, INFINITE_CARDINALITY or UNKNOWN_CARDINALITY, as an int64 scalar."""
        return _core.as_data(self._core.cardinality(), "int64")

    def __len__(self) -> int:
        length = self._core.cardinality()
        if length < 0:
            why = "endless" if length == INFINITE_CARDINALITY else "of unknown length"
            raise TypeError(f"len: the dataset is {why}.")
        return length

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator:
        return Iterator(self._core.iterate(), self._structure, self._specs, self)

    __plait_stream__ = __iter__

    def as_numpy_iterator(self) -> abc.Iterator[Any]:
        """The elements as NumPy's arrays and scalars, and `str` for a scalar string."""
        return map(_as_numpy, self)

    def __repr__(self) -> str:
        return f"<Dataset element_spec={self.element_spec}>"

    def __deepcopy__(self, memo: object) -> "Dataset":
        return self

    def __reduce__(self) -> Any:
        raise TypeError("a Dataset cannot be pickled. Build it in the process that uses it.")


def _as_numpy(element: Any) -> Any:
    tensors, structure = optree.tree_flatten(element, namespace="plait")
    return structure.unflatten([_core.numpy_for_user(x.numpy()[()]) for x in tensors])


def _signature(signature: Any, types: Any, shapes: Any) -> tuple[list[TensorSpec], Structure]:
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


def _generated(
    make: Callable[[], Iterable[Any]],
    specs: list[TensorSpec],
    structure: Structure,
    length: int = UNKNOWN_CARDINALITY,
) -> Dataset:
    has_yielded = False
    # A pass that a probe began is the next one too, since a generator may not start afresh.
    probed: list[abc.Iterator[Any]] = []

    def elements() -> abc.Iterator[Any]:
        given = probed.pop() if probed else iter(make())
        if callbacks.is_probing():
            given, again = itertools.tee(given)
            probed.append(again)
        return given

    def start() -> abc.Iterator[list[Any]]:
        nonlocal has_yielded
        index = -1
        for index, element in enumerate(elements()):
            has_yielded = True
            leaves = split_like(f"from_generator: element {index}", structure, element)
            yield list(map(_as_specified, leaves, specs))
        if index < 0 and has_yielded:
            warn(
                "from_generator: this pass is empty, though an earlier one was not. The function "
                "must make a new generator each time that it is called."
            )

    return from_flat_generator(start, specs, structure, length)


def from_flat_generator(
    start: Callable[[], Iterable[list[Any]]],
    specs: list[TensorSpec],
    structure: Structure,
    length: int = UNKNOWN_CARDINALITY,
) -> Dataset:
    return Dataset(_core.data.from_generator(_for_cpp(start), specs, length), structure, start)
