"""Writes the steps that `StateGuards` runs, and says in words which of them failed."""

import contextlib
import enum
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from plait import _core
from plait._trace.state import objects
from plait._trace.state.record import Moment

Op = _core.GuardOp


# Gives the register of an object, which is loaded only if something is read from it.
Source = Callable[[], int]


class Reach(enum.IntEnum):
    """How much of a container matters, beside what the record says."""

    NOTHING = 0
    ITEMS = 1
    EVERYTHING = 2


class Subject(NamedTuple):
    """What a step is about: how the user would write it, and where it was read."""

    label: str
    at: Moment | None


class Guards(NamedTuple):
    state: _core.StateGuards
    # For each step, its subject, and the value it had if that is to be shown.
    subjects: list[tuple[Subject, str | None]]
    kept: list[object]

    def refusal(self) -> str:
        """Why they do not hold."""
        index, *found = self.state.failure() or (None,)
        if index is None:
            return "another thread changed what it reads"
        (label, at), old = self.subjects[index]
        new = objects.describe(found[0] if found else objects.MISSING)
        change = "changed" if old is None else f"changed from {old} to {new}"
        return f"{label} {change}, and {at or 'it'} reads it"


class Program:
    def __init__(self, probes: list[Callable[[], object]]) -> None:
        self._probes = probes
        self._steps: list[tuple[Op, int, int, int, Any]] = []
        self._subjects: list[tuple[Subject, str | None]] = []
        self._registers = len(probes)

    def load(
        self, op: Op, source: int, subject: Subject, operand: Any = None, count: int = 0
    ) -> int:
        """The first of the registers that it sets."""
        target = self._registers
        self._registers += max(1, 2 * count if op is Op.PAIRS else 1)
        self._steps.append((op, source, target, count, operand))
        self._subjects.append((subject, None))
        return target

    def root(self, value: object, subject: Subject) -> int:
        if type(value).__weakrefoffset__:
            return self.load(Op.WEAK, 0, subject, weakref.ref(value))
        return self.load(Op.HELD, 0, subject, value)

    def check(
        self,
        op: Op,
        source: int,
        subject: Subject,
        operand: Any = None,
        count: int = 0,
        old: str | None = None,
    ) -> None:
        self._steps.append((op, source, 0, count, operand))
        self._subjects.append((subject, old))

    @contextlib.contextmanager
    def group(self, holder: int, subject: Subject) -> Iterator[None]:
        """For steps that can fail only if the entries of the dict or class `holder` change."""
        start = len(self._steps)
        self.check(Op.GROUP, holder, subject)
        yield
        self._steps[start] = (Op.GROUP, holder, 0, len(self._steps) - start - 1, None)

    def finish(self, kept: list[object]) -> Guards | None:
        if not self._steps:
            return None
        return Guards(
            _core.StateGuards(self._steps, self._probes, self._registers), self._subjects, kept
        )
