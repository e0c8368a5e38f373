"""`plait.verify`: runs each new trace beside the eager call, from the same state."""

import collections
import contextlib
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from plait import _core
from plait._nest import flatten_fully
from plait._trace import effects
from plait._trace.state import objects
from plait._trace.state.snapshot import Snapshot
from plait._variables import is_initialized, is_variable

# Compiled sums are taken in another order. These are shares of the largest element, by item size.
_TOLERANCES = {2: 3e-2, 4: 1e-3, 8: 1e-7}
# Eager code makes more of these than a graph has, and they compute nothing.
_MOVES = ("Broadcast", "Convert", "Reshape", "Transpose", "Slice", "StopGradient", "Constant")


class VerificationError(RuntimeError):
    """A new trace and the eager call differ."""


class _Local(threading.local):
    is_on = os.environ.get("PLAIT_VERIFY", "") not in ("", "0")


_local = _Local()


def is_on() -> bool:
    return _local.is_on


@contextlib.contextmanager
def _switched(on: bool) -> Iterator[None]:
    outer, _local.is_on = _local.is_on, on
    try:
        yield
    finally:
        _local.is_on = outer


def verify() -> contextlib.AbstractContextManager[None]:
    """While it is open, the call that makes a trace on this thread is also run eagerly, and a
    difference in results, variables or errors raises VerificationError."""
    return _switched(True)


def _difference(eager: Any, traced: Any) -> str | None:
    kinds = (_core.Tensor, np.ndarray, np.generic, int, float)
    if not (isinstance(eager, kinds) and isinstance(traced, kinds)):
        is_same = type(eager) is type(traced) and (not objects.is_atom(eager) or eager == traced)
        return None if is_same else f"is {eager!r} eagerly and {traced!r} traced"
    a, b = np.asarray(eager), np.asarray(traced)
    has_dtype = type(eager) is _core.Tensor and type(traced) is _core.Tensor and not eager._is_weak
    if a.shape != b.shape or (has_dtype and a.dtype != b.dtype):
        return f"is {a.dtype}{a.shape} eagerly and {b.dtype}{b.shape} traced"
    if a.dtype.kind in "biuO" and b.dtype.kind in "biuO":
        differs = a != b
    else:
        tolerance = _TOLERANCES[
            max(2, min(x.itemsize for x in (a, b) if x.dtype.kind not in "biu"))
        ]
        a, b = a.astype(float), b.astype(float)
        # Where the true value is 0, both have only the noise of much larger terms.
        scale = np.abs(a[np.isfinite(a)]).max(initial=0.1)
        differs = ~np.isclose(a, b, rtol=0, atol=tolerance * scale, equal_nan=True)
    if not differs.any():
        return None
    at = tuple(np.argwhere(differs)[0].tolist())
    return f"is {a[at]} eagerly and {b[at]} traced" + (f", at {list(at)}" if at else "")


class _Outcome(NamedTuple):
    result: Any
    error: Exception | None
    variables: dict[str, _core.Tensor]

    def difference(self, traced: "_Outcome") -> str | None:
        if self.error or traced.error:
            if isinstance(traced.error, type(self.error)):
                return None
            ends = [f"raises {o.error!r}" if o.error else "returns" for o in (self, traced)]
            return f"it {ends[0]} eagerly and {ends[1]} traced"
        (ours, structure), (theirs, other) = map(flatten_fully, (self.result, traced.result))
        if structure != other:
            return f"its result is {structure} eagerly and {other} traced"
        names = (
            "its result" + "".join(f"[{step!r}]" for step in path) for path in structure.paths()
        )
        pairs = [*zip(names, ours, theirs, strict=True)]
        pairs += [(name, value, traced.variables[name]) for name, value in self.variables.items()]
        return next((f"{name} {how}" for name, a, b in pairs if (how := _difference(a, b))), None)


def _first_to_part(eager: list[Any], traced: list[Any]) -> str:
    results = collections.defaultdict(list)
    for op, location, sizes, total, _ in traced:
        results[op, location].append((sizes, total))
    missing = ""
    for op, location, sizes, total, magnitude in eager:
        if op.startswith(_MOVES):
            continue
        found = results.get((op, location))
        if found is None:
            missing = missing or f"They part at {location}, where only the eager call runs {op}."
        elif not any(s == sizes and abs(t - total) <= 1e-3 * magnitude for s, t in found):
            return f"They part at {location}, where {op} gives another value."
    return missing or "Each op of the eager call agrees with the graph run op by op."


class Verification(NamedTuple):
    """Of one call, whose trace has just been made."""

    name: str
    # Python's state after the trace, and a way back to how it was before.
    after: Snapshot
    rewind: Callable[[], object]
    eager: Callable[[], Any]
    op_by_op: Callable[[], Any]

    def run(self, traced: Callable[[], Any]) -> Any:
        """What `traced` gives or raises. Text is printed once, by the eager call."""
        with self._from_the_start():
            expected = self._outcome(self.eager)
        journal = _core.Journal()
        with journal:
            with effects.muted():
                found = self._outcome(traced)
            if (difference := expected.difference(found)) is None:
                if found.error:
                    raise found.error
                return found.result
            journal.restore()
        logs = [self._ops_of(call) for call in (self.eager, self.op_by_op)]
        raise VerificationError(f"{self.name}: {difference}. {_first_to_part(*logs)}")

    @contextlib.contextmanager
    def _from_the_start(self) -> Iterator[None]:
        journal = _core.Journal()
        self.rewind()
        with journal, _switched(False):
            try:
                yield
            finally:
                journal.restore()
                self.after.undo()

    def _outcome(self, call: Callable[[], Any]) -> _Outcome:
        try:
            result = call()
        except Exception as error:
            return _Outcome(None, error, {})
        held = [x for x in self.after if is_variable(x) and is_initialized(x)]
        names = [f"the variable {self.after.label_of(id(x))}" for x in held]
        return _Outcome(result, None, dict(zip(names, map(_core.as_operand, held), strict=True)))

    def _ops_of(self, call: Callable[[], Any]) -> list[Any]:
        log = _core.OpLog()
        with self._from_the_start(), log, effects.muted(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with contextlib.suppress(Exception):
                call()
            return log.entries()
