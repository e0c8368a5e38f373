"""Iterators over datasets, outside a traced function and in one."""

import atexit
import functools
import gc
import operator
import os
import sys
import traceback
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import optree

from plait import _core
from plait._trace.numbers import Number
from plait._trace.session import Session, current_session
from plait._trace.signature import TensorSpec
from plait._trace.user_code import is_user_code
from plait.data._structure import Structure

_MOST_TAKEN = 1000
_KEPT = (
    "an iterator that a traced function makes cannot be kept or returned. Make it outside, and "
    "pass it in."
)

# Threads that read ahead may need the GIL, so they stop between elements while it is free.
os.register_at_fork(before=_core.data.pause_workers, after_in_parent=_core.data.resume_workers)


@atexit.register
def _pause_for_good() -> None:
    _core.data.pause_workers()


class Iterator:
    """One pass over a dataset, from `iter(dataset)`."""

    __plait_stream__: Callable[["Iterator"], "Iterator"]

    def __init__(
        self,
        core: _core.data.Iterator,
        structure: Structure,
        specs: list[TensorSpec],
        owner: object,
        number: Number | None = None,
    ) -> None:
        """`owner` keeps the pipeline's functions alive. An argument's stand-in has a `number`."""
        self._core, self._structure, self._specs, self._owner = core, structure, specs, owner
        self._id: Any = core.id() if number is None else number
        # What the traced function itself opens has no elements before it runs.
        self._exists_before_call = number is not None or not _core.is_tracing()
        # The trace that it belongs to, or 0.
        self._scope = _core.size_scope_id() if _core.is_tracing() else 0
        if not self._exists_before_call and (session := current_session()):
            session.final_checks.append(functools.partial(_check_gone, weakref.ref(self)))
        if number is None:
            _by_id[core.id()] = self

    @property
    def element_spec(self) -> Any:
        """A nest of TensorSpecs, like the elements."""
        specs: Any = self._specs
        return self._structure.unflatten(specs)

    def __iter__(self) -> "Iterator":
        return self

    __plait_stream__ = __iter__

    def __next__(self) -> Any:
        if _core.is_tracing():
            raise _core.TracingError(
                "in a traced function, a dataset's length is not known to Python. Go over it with "
                "a `for` statement, also through enumerate or zip, or call get_next()."
            )
        self._check_scope()
        tensors: Any = self._core.next()
        return self._structure.unflatten(tensors)

    def get_next(self) -> Any:
        """The same as `next(iterator)`. It raises StopIteration at the end."""
        if not _core.is_tracing():
            try:
                return next(self)
            except StopIteration:
                raise _core.error_for_user(StopIteration)(
                    "get_next: the dataset has ended."
                ) from None
        self._check_scope()
        _check_that_it_ends()
        tensors: Any = self._core.bind_next(self._next_sizes())
        return self._structure.unflatten(tensors)

    def _save_state(self) -> dict[str, np.ndarray[Any, Any]]:
        """For a checkpoint: how many elements were taken, and the keys of the random steps."""
        self._check_scope()
        position, keys = self._core.state()
        return {"position": np.array(position, "int64"), "keys": np.array(keys, "uint64")}

    def _restore_state(self, state: dict[str, np.ndarray[Any, Any]]) -> None:
        """Reads up to the saved position again. After an error the iterator is as it was."""
        self._check_scope()
        if state.keys() != {"position", "keys"}:
            raise ValueError("what was saved in this place is not an iterator over a dataset.")
        self._core.restore(int(state["position"]), state["keys"].tolist())

    def _has_next(self) -> _core.Tensor:
        self._check_scope()
        return self._core.has_next()

    def _check_scope(self) -> None:
        if session := current_session():
            session.reads_data = True
        if self._scope and self._scope != _core.size_scope_id():
            raise TypeError(_KEPT)

    def _next_sizes(self) -> list[Any]:
        """Where it is certain which element comes, its sizes are looked up before each call, and
        are as good as an argument's."""
        if not self._core.usual_sizes():
            return []
        session = current_session()
        if session and (_core.is_in_branch() or not self._exists_before_call):
            session.may_look_ahead = False
        if session is None or not session.may_look_ahead:
            return self._core.bind_next_sizes()
        return _look_ahead(session, self._id, self._core.usual_sizes())

    def __reduce__(self) -> Any:
        raise TypeError("an iterator over a dataset cannot be copied or pickled.")


_by_id = weakref.WeakValueDictionary[int, Iterator]()


def _check_gone(iterator: weakref.ref[Iterator]) -> None:
    """Each call opens it anew, so one that is kept would restart where the eager one goes on."""
    if iterator() is not None:
        gc.collect()
    if iterator() is not None:
        raise TypeError(_KEPT)


def _check_that_it_ends() -> None:
    """While tracing, `next` never raises, so a loop that waits for that would never end."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        code = frame.f_code
        if frame.f_globals.get("__name__") == "plait._trace.attempts":
            break
        if "StopIteration" in code.co_names and is_user_code(code.co_filename, frame.f_globals):
            raise NotImplementedError(
                "next: a traced function cannot catch StopIteration. Go over the iterator with "
                "`for`, or catch it around the call."
            )
    if session := current_session():
        session.elements_taken += 1
        if session.elements_taken > _MOST_TAKEN:
            raise TypeError(
                f"next: the trace has unrolled {_MOST_TAKEN} calls of it. Go over the iterator "
                "with `for`, or pass the number of steps as an argument."
            )


def _look_ahead(session: Session, iterator_id: Any, usual: list[int]) -> list[Any]:
    def sizes_of_next(taken: dict[int, int], own_id: int) -> list[int]:
        skipped = taken[own_id] = taken.get(own_id, -1) + 1
        # If there is no such element, the program raises what it should.
        return _core.data.sizes_ahead(own_id, skipped) or usual

    recipe = session.recipe
    if session.taken_slot is None:
        session.taken_slot = recipe.add_step(dict, [], {})
    id_slot = iterator_id._slot if type(iterator_id) is Number else recipe.add_value(iterator_id)
    # A generator that runs now is no part of the traced function, so no guard is to see it.
    observer = sys.gettrace()
    sys.settrace(None)
    try:
        seen = sizes_of_next(recipe.seen[session.taken_slot], recipe.seen[id_slot])
    finally:
        sys.settrace(observer)
    slot = recipe.add_step(sizes_of_next, [session.taken_slot, id_slot], seen)
    slots = [recipe.add_step(operator.itemgetter(i), [slot], size) for i, size in enumerate(seen)]
    return [recipe.supply_size(own, "size", least=0) for own in slots]


@dataclass(frozen=True)
class _Kind:
    """All that a trace knows of an iterator among its arguments."""

    structure: Structure
    signature: str
    specs: list[TensorSpec] = field(compare=False)
    blank: _core.data.Iterator = field(compare=False)


def _to_id(iterator: Iterator) -> tuple[list[Any], _Kind]:
    core = iterator._core
    blank = core.standing_for(_NO_ID)
    return [iterator._id], _Kind(iterator._structure, core.signature(), iterator._specs, blank)


def _from_id(kind: _Kind, children: Any) -> Any:
    (number,) = children
    if type(number) is not Number:
        return _by_id.get(number, number) if type(number) is int else number
    return Iterator(
        kind.blank.standing_for(number.exact()), kind.structure, kind.specs, None, number
    )


_NO_ID = _core.as_data(0, "int64")
# As an argument, an iterator is its id: a number, which may change without a new trace.
_register: Callable[..., Any] = optree.register_pytree_node
_register(Iterator, _to_id, _from_id, namespace="plait")
