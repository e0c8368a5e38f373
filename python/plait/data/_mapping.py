"""Traces the function of a `map`, a `filter` or their like. C++ then runs it without Python."""

import contextlib
import functools
import itertools
import operator
import random
import threading
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from plait import _core
from plait._trace import attempts, callbacks
from plait._trace.arguments import Arguments
from plait._trace.convert import convert_if_tracing
from plait._trace.fallback import EagerWarning
from plait._trace.signature import TensorSpec
from plait._trace.state import Guards
from plait.data import _tensorflow
from plait.data._draws import Draws
from plait.data._structure import Structure, outline, split, to_tensors
from plait.data._warnings import warn

# How many elements are tried, to find one that reaches a callback.
_MOST_PROBED = 32


class _RetraceError(ValueError, NotImplementedError):
    """A limit of plait's and no fault of an element, so `ignore_errors` does not hide it."""


def applied(fn: Callable[..., Any], element: Any) -> Any:
    """A tuple's items are the function's arguments."""
    return convert_if_tracing(fn)(*(element if type(element) is tuple else [element]))


def check_callable(op: str, fn: Any) -> None:
    if not callable(fn):
        raise TypeError(f"{op}: expected a function, not {type(fn).__name__}.")


def _on_flat_lists(
    op: str, fn: Callable[..., Any], given: Structure, draws: Draws, results: list[Structure]
) -> Callable[..., list[_core.Tensor]]:
    def body(counter: _core.Tensor, *tensors: Any) -> list[_core.Tensor]:
        element = given.unflatten(tensors)
        with draws.tracing(counter):
            result = applied(fn, element)
        leaves, structure = split(tuple(result) if type(result) is list else result)
        if results and structure != results[0]:
            raise TypeError(
                f"{op}: the function gives {outline(results[0])} for one element and "
                f"{outline(structure)} for another."
            )
        converted = to_tensors(op, leaves)
        results[:] = [structure]
        return converted

    body.__name__ = getattr(fn, "__name__", op)
    return body


@contextlib.contextmanager
def _naming_captures(op: str) -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        if "cannot be used outside it" in str(error):
            error.args = (
                f"{error} The function given to {op} is traced on its own. To give it a traced "
                "tensor, zip the dataset with Dataset.from_tensors(tensor).repeat().",
            )
        raise


def _coming_seed() -> int:
    """It is only looked at, so that a function that draws nothing shifts no other's numbers."""
    twin = random.Random(0)
    twin.setstate(random.getstate())
    return twin.getrandbits(64)


class MappedFunction:
    """The Python state that the function reads is taken as it is at the first trace."""

    def __init__(
        self,
        op: str,
        fn: Any,
        structure: Structure,
        specs: list[TensorSpec],
        seed: int | None,
        source: Iterable[Any] = (),
    ) -> None:
        """The function is run on the first elements of `source` if it has a callback whose
        results' shapes are not stated."""
        check_callable(op, fn)
        self._op = op
        self._draws = Draws(_coming_seed() if seed is None else operator.index(seed))
        self._is_seeded = seed is not None
        self._results: list[Structure] = []
        self._body = _on_flat_lists(op, fn, structure, self._draws, self._results)
        signature = [TensorSpec((), "uint64"), *specs]
        self._cache = _core.TraceCache(op, signature, True, True, (), _core.CompileOptions())
        self._fn, self._source = fn, source
        self._sightings = callbacks.Sightings(is_pipeline=True)
        self._lock = threading.RLock()
        self._traces = 0
        self._stands_alone, self._has_warned = True, False
        self._first_state: Guards | None = None

    @property
    def structure(self) -> Structure:
        return self._results[0]

    def __call__(self, tensors: list[_core.Tensor]) -> tuple[_core.Call, bool, bool]:
        """See `to_source` in the bindings."""
        with self._lock:
            call = self._cache.find(tensors, [])
            while call is None:
                with self._sightings.open():
                    try:
                        call = self._trace(tensors)
                    except callbacks.UnseenCallbackError as error:
                        self._probe(error.key)
                        self._sightings.give_up_on(error)
            return call, self._stands_alone, self._draws.count > 0

    def run_eagerly(self, tensors: list[_core.Tensor], cause: str) -> list[_core.Tensor]:
        """For an element that the trace is not right for. See `MapSource` in mapper.h."""
        with self._lock, _core.eager_scope():
            if self._first_state is not None and not self._first_state.state.holds():
                raise _core.TracingError(cause)
            if not self._has_warned:
                self._has_warned = True
                message = f"{self._op} runs some elements eagerly, which is right but slow: {cause}"
                warnings.warn(message, EagerWarning, stacklevel=1)
            return self._body(*tensors)

    def _probe(self, callback: Hashable) -> None:
        """Runs the function on elements until one has reached the callback."""
        # An error will come again when the dataset is read, and may be ignored there.
        with _core.eager_scope(), callbacks.probing(), contextlib.suppress(Exception):
            for element in itertools.islice(self._source, _MOST_PROBED):
                with contextlib.suppress(Exception):
                    applied(self._fn, element)
                if callback in self._sightings.seen:
                    break

    def _on_first_trace(self) -> None:
        pass

    def _trace(self, tensors: list[_core.Tensor]) -> _core.Call:
        if self._first_state is not None and not self._first_state.state.holds():
            raise _RetraceError(
                f"{self._op}: an element of other sizes needs another trace of the function, but "
                f"since the first, {self._first_state.refusal()}."
            )
        trace = functools.partial(attempts.trace, number=self._traces + 1, reason="", unstaged={})
        fixed_draws = _core.random._fixed_draws()
        with _tensorflow.explained(self._op), _naming_captures(self._op):
            call = trace(self._body, self._cache, Arguments(tuple(tensors), {}))
        note: attempts.Note = self._cache.describe(1)[0][0]
        if self._traces == 0:
            self._first_state, self._stands_alone = note.guards, not note.recipe.is_needed()
            self._on_first_trace()
            if self._draws.count and not self._is_seeded:
                random.getrandbits(64)
            if _core.random._fixed_draws() > fixed_draws:
                warn(
                    f"{self._op}: a random op with a fixed seed gives every element the same "
                    "numbers. Use plait.data.random_key(), or give Keras a SeedGenerator."
                )
        note.guards, note.spent = None, ""
        self._traces += 1
        return call


class DatasetFunction(MappedFunction):
    """That of an `interleave`. See `MadeDatasets` in mapper.h."""

    def __init__(
        self, op: str, fn: Any, structure: Structure, specs: list[TensorSpec], source: Iterable[Any]
    ) -> None:
        check_callable(op, fn)
        made: list[Any] = []

        def numbered(*element: Any) -> Any:
            dataset = convert_if_tracing(fn)(*element)
            if not isinstance(getattr(dataset, "_core", None), _core.data.Dataset):
                raise TypeError(
                    f"{op}: the function must give a Dataset, not a {type(dataset).__name__}."
                )
            if made and dataset._structure != made[0]._structure:
                raise TypeError(f"{op}: its datasets are nested differently for two elements.")
            made.append(dataset)
            return _core.as_data(len(made) - 1, "int64"), *dataset._core.traced()

        super().__init__(op, numbered, structure, specs, None, source)
        self._made, self._first = made, 0

    def _on_first_trace(self) -> None:
        self._first = len(self._made) - 1

    @property
    def structure(self) -> Structure:
        first: Structure = self._made[self._first]._structure
        return first

    def find(self, number: int | None) -> tuple[int, _core.data.Dataset]:
        number = self._first if number is None else number
        return number, self._made[number]._core
