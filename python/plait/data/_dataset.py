"""`Dataset`: nests and Python's functions around the pipelines of C++."""

import functools
import operator
import random
import sys
import weakref
from collections import abc
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Concatenate, ParamSpec, SupportsIndex

from plait import _core
from plait._trace.signature import TensorSpec
from plait.data import _captures, _generators, _paths, _resampling, _scanning, _tensorflow, _windows
from plait.data._draws import random_key
from plait.data._iterator import Iterator
from plait.data._mapping import DatasetFunction, MappedFunction, applied
from plait.data._structure import LEAF, Structure, split, split_like, to_numpy, to_tensors
from plait.data._warnings import warn, warn_if_discarded

AUTOTUNE = -1
INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2

_P = ParamSpec("_P")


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
    method gives a new one. Start with one of the static methods. A `name` is taken as tf.data takes
    it, and changes nothing."""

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
    def from_tensors(tensors: Any, name: str | None = None) -> "Dataset":
        """A dataset of the one element `tensors`."""
        leaves, structure = split(tensors)
        return Dataset(_core.data.from_tensors(to_tensors("from_tensors", leaves)), structure)

    @staticmethod
    def from_tensor_slices(tensors: Any, name: str | None = None) -> "Dataset":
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
        name: str | None = None,
    ) -> "Dataset":
        """What `generator(*args)` yields, which is called for each pass. `output_signature` is a
        nest of TensorSpecs; `output_types` with `output_shapes` is its older spelling. Without the
        shapes, the first element is made now, and gives the ranks."""
        if not callable(generator):
            raise TypeError(
                "from_generator: pass the function that makes the generator, without calling it, "
                f"not a {type(generator).__name__}."
            )
        make, traced = _generators.with_arguments(generator, () if args is None else args)
        if output_types is not None and output_shapes is None and not _core.is_tracing():
            make, output_shapes = _generators.with_ranks(make, output_types)
        specs, structure = _generators.signature_of(output_signature, output_types, output_shapes)
        start = _generators.flattened(make, specs, structure)
        return from_flat_generator(start, specs, structure, arguments=traced)

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: Any = None, name: str | None = None
    ) -> "Dataset":
        """The paths that match one or more patterns: in a new order on each pass, or sorted."""
        paths = sorted(_paths.required(file_pattern))
        dataset = Dataset.from_tensor_slices(paths)
        return dataset.shuffle(len(paths), seed) if shuffle is None or shuffle else dataset

    @staticmethod
    def from_tf(dataset: Any) -> "Dataset":
        """The elements of a `tf.data.Dataset`, which TensorFlow goes on producing."""
        if not _tensorflow.is_dataset(dataset):
            raise TypeError(f"from_tf: expected a tf.data.Dataset, not {type(dataset).__name__}.")
        theirs, structure = split(dataset.element_spec)
        specs = [_tensorflow.spec_from(spec) for spec in theirs]
        return generated_dataset(
            dataset.as_numpy_iterator, specs, structure, int(dataset.cardinality())
        )

    @staticmethod
    def range(
        *bounds: SupportsIndex, output_type: Any = "int64", name: str | None = None
    ) -> "Dataset":
        """As Python's `range`."""
        if not 1 <= len(bounds) <= 3:
            raise TypeError(f"range: takes 1 to 3 integers, not {len(bounds)}.")
        given: list[Any] = [0, bounds[0], 1] if len(bounds) == 1 else [*bounds, 1][:3]
        numbers = Dataset(_core.data.range(*given), LEAF)
        dtype = _core.as_dtype(output_type)
        return numbers if dtype == "int64" else numbers.map(lambda x: x.astype(dtype), seed=0)

    @staticmethod
    def counter(
        start: Any = 0, step: Any = 1, dtype: Any = "int64", name: str | None = None
    ) -> "Dataset":
        """Counts without end."""
        first, by = _core.asarray(start, dtype), _core.asarray(step, dtype)
        return Dataset.from_tensors(by).repeat().scan(first, lambda now, by: (now + by, now))

    @staticmethod
    def random(
        seed: int | None = None,
        rerandomize_each_iteration: bool | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """Random int64 scalars below 2**32, without end."""
        key = _core.as_data(random.getrandbits(62) if seed is None else seed, "int64")

        def draw(count: _core.Tensor) -> _core.Tensor:
            own = random_key() if rerandomize_each_iteration else _core.stack([key, count])
            return _core.random.randint(own, (), 0, 2**32, "int64")

        return Dataset.counter().map(draw, seed=seed)

    @staticmethod
    def sample_from_datasets(
        datasets: Iterable["Dataset"],
        weights: Any = None,
        seed: int | None = None,
        stop_on_empty_dataset: bool = False,
        rerandomize_each_iteration: bool | None = None,
    ) -> "Dataset":
        """Takes each element from a dataset that is drawn by `weights`, or evenly."""
        parts = _with_same_structure("sample_from_datasets", datasets)
        key: Any = None if seed is None else operator.index(seed) % 2**64
        core = _core.data.sample_from(
            [part._core for part in parts],
            [] if weights is None else _core.as_data(weights, "float64").tolist(),
            key,
            bool(stop_on_empty_dataset),
            bool(rerandomize_each_iteration),
        )
        return _joined(core, parts)

    @staticmethod
    def choose_from_datasets(
        datasets: Iterable["Dataset"], choice_dataset: "Dataset", stop_on_empty_dataset: bool = True
    ) -> "Dataset":
        """Takes each element from the dataset whose position the next int64 choice is."""
        parts = _with_same_structure("choose_from_datasets", datasets)
        cores, stops = [part._core for part in parts], bool(stop_on_empty_dataset)
        core = _core.data.choose_from(cores, choice_dataset._core, stops)
        return _joined(core, parts, choice_dataset)

    @staticmethod
    def zip(*args: Any, datasets: Any = None, name: str | None = None) -> "Dataset":
        """Joins the elements of several datasets, or of one nest of them, until the first ends."""
        nest = args[0] if len(args) == 1 else args or datasets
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
        synchronous: bool | None = None,
        use_unbounded_threadpool: bool = False,
        name: str | None = None,
        *,
        seed: int | None = None,
    ) -> "Dataset":
        """Applies a function, which is traced now. A tuple's items are its arguments. The order is
        always kept. `seed` governs the random numbers that have no seed of their own."""
        if lifted := self._with_captures(map_func):
            return lifted[0].map(lifted[1], num_parallel_calls, seed=seed)
        function = MappedFunction("map", map_func, self._structure, self._specs, seed, self)
        calls = 1 if num_parallel_calls is None else num_parallel_calls
        core = self._core.map(_for_cpp(function), seed is not None, calls)
        return Dataset(core, function.structure, self, function)

    def _with_captures(self, fn: Any) -> tuple["Dataset", Callable[..., Any]] | None:
        """If `fn` uses traced tensors from outside: pairs of them and each element, and `fn` for
        such pairs."""
        if not (found := _captures.captured(fn)):
            return None
        pairs = Dataset.zip(Dataset.from_tensors(tuple(found.values())).repeat(), self)
        return pairs, lambda given, x: applied(_captures.rebound(fn, list(found), given), x)

    def _filtered(self, op: str, predicate: Any, seed: int | None) -> "Dataset":
        if lifted := self._with_captures(predicate):
            return lifted[0]._filtered(op, lifted[1], seed).map(lambda _, x: x, seed=0)
        function = MappedFunction(op, predicate, self._structure, self._specs, seed, self)
        core = self._core.filter(_for_cpp(function), seed is not None, op == "take_while")
        return Dataset(core, self._structure, self, function)

    @_step
    def filter(
        self, predicate: Callable[..., Any], name: str | None = None, *, seed: int | None = None
    ) -> "Dataset":
        """The elements for which a function, traced as in `map`, gives a true bool scalar."""
        return self._filtered("filter", predicate, seed)

    @_step
    def take_while(self, predicate: Callable[..., Any], name: str | None = None) -> "Dataset":
        """The elements before the first for which the predicate is false."""
        return self._filtered("take_while", predicate, None)

    def _interleaved(self, op: str, fn: Any, *cycle: int) -> "Dataset":
        if lifted := self._with_captures(fn):
            return lifted[0]._interleaved(op, lifted[1], *cycle)
        function = DatasetFunction(op, fn, self._structure, self._specs, self)
        core = self._core.interleave(op == "flat_map", _for_cpp(function), *cycle)
        return Dataset(core, function.structure, self, function)

    @_step
    def flat_map(self, map_func: Callable[..., "Dataset"], name: str | None = None) -> "Dataset":
        """The elements of the dataset that a traced function makes of each element."""
        return self._interleaved("flat_map", map_func, 1, 1, 1)

    @_step
    def interleave(
        self,
        map_func: Callable[..., "Dataset"],
        cycle_length: int | None = None,
        block_length: int | None = None,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """As `flat_map`, but `cycle_length` datasets take turns, each with `block_length` elements.
        `num_parallel_calls` of them are read ahead, which never changes the order."""
        return self._interleaved(
            "interleave",
            map_func,
            AUTOTUNE if cycle_length is None else cycle_length,
            1 if block_length is None else block_length,
            1 if num_parallel_calls is None else num_parallel_calls,
        )

    def _scanned(self, op: str, initial_state: Any, fn: Any) -> "Dataset":
        scan = _scanning.Scan(op, initial_state, fn, self._structure, self._specs, self)
        core = self._core.scan(scan.state, scan.specs, _for_cpp(scan.function), op == "reduce")
        return Dataset(core, scan.structure, self, scan.function)

    @_step
    def scan(
        self, initial_state: Any, scan_func: Callable[[Any, Any], Any], name: str | None = None
    ) -> "Dataset":
        """A traced function takes a state and an element, and gives the next state and a result."""
        return self._scanned("scan", initial_state, scan_func)

    def reduce(
        self, initial_state: Any, reduce_func: Callable[[Any, Any], Any], name: str | None = None
    ) -> Any:
        """The last state of a traced function that takes a state and an element to the next."""
        if self._core.cardinality() == INFINITE_CARDINALITY:
            raise ValueError("reduce: the dataset is endless. Cut it with take.")
        if lifted := self._with_captures(reduce_func):
            places = list(_captures.captured(reduce_func))

            def step(state: Any, pair: Any) -> Any:
                return applied(_captures.rebound(reduce_func, places, pair[0]), (state, pair[1]))

            return lifted[0].reduce(initial_state, step)
        return iter(self._scanned("reduce", initial_state, reduce_func)).get_next()

    def get_single_element(self, name: str | None = None) -> Any:
        """The element of a dataset that has just one."""
        # A batch of two reads on to the end, where the length is checked.
        return iter(self.assert_cardinality(1).batch(2).unbatch()).get_next()

    @_step
    def concatenate(self, dataset: "Dataset", name: str | None = None) -> "Dataset":
        """These elements, and then those of `dataset`."""
        first, second = parts = _with_same_structure("concatenate", [self, dataset])
        return _joined(first._core.concatenate(second._core), parts)

    @_step
    def window(
        self,
        size: int,
        shift: int | None = None,
        stride: int = 1,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> "Dataset":
        """For each tensor a dataset of `size` that are `stride` apart, one every `shift`."""
        core = self._core.window(size, size if shift is None else shift, stride, drop_remainder)
        windows: Any = [_windows.DatasetSpec(spec) for spec in self._specs]
        return Dataset(core, split(self._structure.unflatten(windows))[1], self)

    @_step
    def rejection_resample(
        self,
        class_func: Callable[..., Any],
        target_dist: Any,
        initial_dist: Any = None,
        seed: int | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """Pairs of a class and an element, of which so many are dropped that the classes come as
        often as `target_dist` says. Without `initial_dist`, they are counted as they come."""
        resampled: Dataset = _resampling.resampled(
            self, class_func, target_dist, initial_dist, seed
        )
        return resampled

    @_step
    def ignore_errors(self, log_warning: bool = False, name: str | None = None) -> "Dataset":
        """Leaves out the elements for which a `map` or a reader of files before it fails."""
        if log_warning:
            raise NotImplementedError(
                "ignore_errors: plait cannot log them. Leave out log_warning."
            )
        return self._then(self._core.ignore_errors())

    @_step
    def assert_cardinality(self, expected_cardinality: SupportsIndex) -> "Dataset":
        """Gives the dataset a length, which is checked as the elements come."""
        return self._then(self._core.with_length(expected_cardinality))

    def apply(self, transformation_func: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        """`transformation_func(self)`."""
        return transformation_func(self)

    def with_options(self, options: object, name: str | None = None) -> "Dataset":
        """The dataset itself. tf.data's options tune its speed, and plait has no use for them."""
        return self

    @_step
    def shuffle(
        self,
        buffer_size: Any,
        seed: Any = None,
        reshuffle_each_iteration: bool | None = True,
        name: str | None = None,
    ) -> "Dataset":
        """Draws each element from a buffer of the next `buffer_size`."""
        if isinstance(buffer_size, int | _core.Tensor) and _is_unknown(buffer_size):
            buffer_size = sys.maxsize
        reshuffles = reshuffle_each_iteration is None or reshuffle_each_iteration
        return self._then(self._core.shuffle(buffer_size, seed, reshuffles))

    @_step
    def repeat(self, count: Any = None, name: str | None = None) -> "Dataset":
        """Goes through the elements `count` times, or without end."""
        return self._then(self._core.repeat(-1 if count is None else count))

    @_step
    def take(self, count: Any, name: str | None = None) -> "Dataset":
        """The first `count` elements; all for -1."""
        return self._then(self._core.take(count))

    @_step
    def skip(self, count: Any, name: str | None = None) -> "Dataset":
        """All but the first `count` elements; none for -1."""
        return self._then(self._core.skip(count))

    @_step
    def shard(self, num_shards: Any, index: Any, name: str | None = None) -> "Dataset":
        """The elements whose position is `index`, modulo `num_shards`."""
        return self._then(self._core.shard(num_shards, index))

    @_step
    def enumerate(self, start: Any = 0, name: str | None = None) -> "Dataset":
        """Pairs of an int64 count and an element."""
        return Dataset(self._core.enumerate(start), split((0, self.element_spec))[1], self)

    @_step
    def batch(
        self,
        batch_size: Any,
        drop_remainder: bool = False,
        num_parallel_calls: int | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> "Dataset":
        """Stacks consecutive elements. The last batch may be smaller, unless it is dropped."""
        return self._then(self._core.batch(batch_size, drop_remainder))

    @_step
    def padded_batch(
        self,
        batch_size: Any,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> "Dataset":
        """As `batch`, with each tensor padded to a shape, in which None or -1 is the largest size
        in the batch. `padding_values` is one scalar or a nest of them; the default is 0 or ""."""
        shapes, values = self._padding(padded_shapes, padding_values)
        return self._then(self._core.padded_batch(batch_size, shapes, values, drop_remainder))

    def _padding(self, padded_shapes: Any, padding_values: Any) -> tuple[list[Any], list[Any]]:
        shapes = values = [None] * len(self._specs)
        if padded_shapes is not None:
            shapes = split_like("padded_batch: padded_shapes", self._structure, padded_shapes)
            shapes = [[shape] if isinstance(shape, int) else shape for shape in shapes]
        if split(padding_values)[1].is_leaf():
            values = [padding_values] * len(self._specs)
        elif padding_values is not None:
            values = split_like("padded_batch: padding_values", self._structure, padding_values)
        return shapes, values

    @_step
    def bucket_by_sequence_length(
        self,
        element_length_func: Callable[..., Any],
        bucket_boundaries: Sequence[int],
        bucket_batch_sizes: Sequence[int],
        padded_shapes: Any = None,
        padding_values: Any = None,
        pad_to_bucket_boundary: bool = False,
        no_padding: bool = False,
        drop_remainder: bool = False,
        name: str | None = None,
    ) -> "Dataset":
        """As `padded_batch`, of the elements whose lengths lie between the same two boundaries."""
        shapes, values = self._padding(padded_shapes, padding_values)
        measured = self._keyed("bucket_by_sequence_length", element_length_func, "int64")
        core = measured._core.bucket_by_length(
            list(map(operator.index, bucket_boundaries)),
            list(map(operator.index, bucket_batch_sizes)),
            None if no_padding else shapes,
            values,
            pad_to_bucket_boundary,
            drop_remainder,
        )
        return Dataset(core, self._structure, measured)

    def _keyed(self, op: str, key_of: Callable[..., Any], dtype: str) -> "Dataset":
        """Pairs of an integer and the element that it is computed from."""
        is_tuple = self._structure.type is tuple

        def keyed(*parts: Any) -> Any:
            element = parts if is_tuple else parts[0]
            key = _core.as_data(applied(key_of, element))
            if key.dtype.kind not in "iu" or key.ndim:
                raise TypeError(f"{op}: the function must give an integer scalar, not {key!r}.")
            return key.astype(dtype), element

        return self.map(keyed, seed=0)

    @_step
    def rebatch(
        self, batch_size: Any, drop_remainder: bool = False, name: str | None = None
    ) -> "Dataset":
        """The rows of these batches, in batches of another size."""
        return self.unbatch().batch(batch_size, drop_remainder)

    @_step
    def unbatch(self, name: str | None = None) -> "Dataset":
        """The rows of each element, one by one."""
        return self._then(self._core.unbatch(UNKNOWN_CARDINALITY))

    @_step
    def cache(self, filename: str = "", name: str | None = None) -> "Dataset":
        """Keeps the first whole pass in memory, and gives later passes from there."""
        if filename:
            raise NotImplementedError("cache: plait caches only in memory. Leave out the file.")
        return self._then(self._core.cache())

    @_step
    def prefetch(self, buffer_size: int = AUTOTUNE, name: str | None = None) -> "Dataset":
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
        return map(to_numpy, self)

    def __repr__(self) -> str:
        return f"<Dataset element_spec={self.element_spec}>"

    def __deepcopy__(self, memo: object) -> "Dataset":
        return self

    def __reduce__(self) -> Any:
        raise TypeError("a Dataset cannot be pickled. Build it in the process that uses it.")


def generated_dataset(
    make: Callable[[], Iterable[Any]],
    specs: list[TensorSpec],
    structure: Structure,
    length: int = UNKNOWN_CARDINALITY,
) -> Dataset:
    return from_flat_generator(
        _generators.flattened(make, specs, structure), specs, structure, length
    )


def from_flat_generator(
    start: Callable[..., Iterable[list[Any]]],
    specs: list[TensorSpec],
    structure: Structure,
    length: int = UNKNOWN_CARDINALITY,
    arguments: Sequence[_core.Tensor] = (),
) -> Dataset:
    core = _core.data.from_generator(_for_cpp(start), list(arguments), specs, length)
    return Dataset(core, structure, start)


def _is_unknown(count: Any) -> bool:
    """So `shuffle(dataset.cardinality())` holds all of a dataset whose length is not known."""
    x = _core.as_data(count)
    return x._is_concrete and x.tolist() == UNKNOWN_CARDINALITY


def _with_same_structure(op: str, datasets: Iterable[Any]) -> list[Dataset]:
    """With their dicts' keys in one order."""
    parts = list(datasets)
    if not parts or not all(isinstance(part, Dataset) for part in parts):
        raise TypeError(f"{op}: expected one or more of plait's datasets, not {parts!r}.")
    structure = parts[0]._structure

    def reordered(_: Any, element: Any) -> Any:
        return structure.unflatten(split_like(f"{op}: a dataset", structure, element))

    return [x if x._structure == structure else x.enumerate().map(reordered) for x in parts]


def _joined(core: _core.data.Dataset, parts: list[Dataset], *owned: object) -> Dataset:
    return Dataset(core, parts[0]._structure, parts, *owned)


_windows.register(Dataset.from_tensor_slices)
