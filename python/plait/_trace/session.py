"""What Python knows about the trace under way on this thread, beside the graph."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from plait import _core
from plait._trace.recipe import Recipe
from plait._trace.stand_ins import StandIns


class Site(NamedTuple):
    """A line of the user's source, most often a branch or a loop."""

    file: str
    line: int
    # Tells apart those of one line.
    serial: int
    is_loop: bool

    @staticmethod
    def at(location: str) -> "Site":
        """From the engine's "file:line"."""
        file, _, line = location.rpartition(":")
        return Site(file, int(line or 0), 0, False)

    @staticmethod
    def of_user() -> "Site":
        return Site.at(_core.user_location())

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class CannotStageError(_core.TracingError):
    """A statement cannot become a node of the graph."""

    site: Site | None = None
    reason = ""

    def blame(self, site: Site) -> "CannotStageError":
        self.site, self.reason = site, str(self)
        what = "loop" if site.is_loop else "branch"
        self.args = (
            f"the {what} at {site} depends on a tensor, so it must be part of the graph, "
            f"but {self.reason}.",
        )
        return self


@dataclass
class Session:
    """One attempt to trace a function."""

    # Sites that Python runs itself, under guards, because they could not become nodes. Each has
    # the reason why.
    unstaged: dict[Site, str]
    recipe: Recipe = field(default_factory=Recipe)
    # Sites that became nodes although Python could have run them, and the innermost one of those
    # that an exception has left.
    staged: list[Site] = field(default_factory=list)
    failed: Site | None = None
    has_staged: bool = False
    # Whether the program runs ops that the eager call might skip.
    runs_ahead: bool = False
    # An error that only tracing caused. It ends the attempt, even if the user's code catches it.
    failure: Exception | None = None
    stand_ins: StandIns = field(default_factory=StandIns)
    # By id, the tensors that stand for NumPy's arrays, each with the site that needs that. Those
    # of arithmetic on a symbolic number have none, and are not made if `keeps_arrays` is set.
    arrays: dict[int, tuple[Any, Site | None]] = field(default_factory=dict)
    keeps_arrays: bool = False
    needs_arrays: bool = False
    # Whether the program does something that must not be done twice, such as printing.
    has_effects: bool = False
    reads_data: bool = False
    has_callbacks: bool = False
    # The sites whose bodies are being traced, the outermost first.
    open: list[Site] = field(default_factory=list)
    # The most iterations of each `for` among them, and by id, where a TensorArray got its rows.
    loop_lengths: dict[Site, Any] = field(default_factory=dict)
    grown_in: dict[int, Site] = field(default_factory=dict)
    # How many bodies of `cond`, `while_loop` and `fori_loop` are being traced.
    open_bodies: int = 0
    # What the placeholders in text stand for.
    formatted: list[Any] = field(default_factory=list)
    # Where the user's code made those that it has not yet printed, raised or returned.
    unshown: dict[int, Site] = field(default_factory=dict)
    # By id, the function's tensor arguments, each with whether the caller gave a NumPy array.
    arguments: dict[int, tuple[Any, bool]] = field(default_factory=dict)
    # Tells what each call makes afresh from what was there before it. Not every trace knows that.
    is_new: Callable[[Any], bool] | None = None
    # Whether a call can be made again, if its run breaks what the trace assumed.
    may_run_again: bool = False
    # The sites among `staged` on whose numbers a size may depend.
    sizing: set[Site] = field(default_factory=set)
    # Whether it is still certain which element each `next` takes, and the recipe's count of them.
    may_look_ahead: bool = True
    taken_slot: int | None = None
    # How many elements the trace takes, and checks to run once the function's objects are let go.
    elements_taken: int = 0
    final_checks: list[Callable[[], None]] = field(default_factory=list)
    # Those of `gradient_rules.check_rules`.
    rule_checks: list[Callable[[], None]] = field(default_factory=list)
    # An exported trace has no recipe, so its graph does the arithmetic on sizes.
    has_recipe: bool = True
    # The standard streams when it began.
    streams: tuple[Any, ...] = field(
        default_factory=lambda: (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)
    )
    scope: int = field(default_factory=_core.size_scope_id)

    @property
    def blamed(self) -> Site | None:
        """The site to leave to Python if what is made now turns out not to do."""
        return self.open[-1] if self.open else None

    def fail(self, error: Exception, site: Site | None = None) -> None:
        self.failure = self.failure or error
        self.failed = self.failed or site

    def refuse(self, reason: str, site: Site | None) -> CannotStageError:
        """For a site whose node has been made, and turns out to be wrong."""
        error = CannotStageError(reason)
        self.fail(error, site if site in self.staged else None)
        return error.blame(site) if site else error

    def check_is_no_array(self, value: Any, use: str) -> None:
        """For a `use` that tells an array from a tensor. What is computed from NumPy's floats
        alone stays weak."""
        is_derived = type(value) is _core.Tensor and value._is_weak and value.ndim > 0
        for array, site in self.arrays.values():
            if value is array or (is_derived and site is None):
                self.needs_arrays |= site is None
                raise self.refuse(f"an array that it gives {use}", site)

    def refuse_call(self, reason: str, site: Site | None = None) -> _core.TracingError:
        """For a line whose meaning no graph can have. It is by default the one that is running."""
        error = _core.TracingError(f"at {(site := site or Site.of_user())}, {reason}.")
        vars(error)["site"] = site
        self.fail(error)
        return error


class _Local(threading.local):
    session: Session | None = None


_local = _Local()


def current_session() -> Session | None:
    """None outside a trace, and inside one that only infers shapes or runs ops at once."""
    session = _local.session
    if session is None or session.scope != _core.size_scope_id() or not _core.is_tracing():
        return None
    return session


@contextmanager
def in_session(session: Session) -> Iterator[None]:
    outer, _local.session = _local.session, session
    try:
        yield
    finally:
        _local.session = outer
        session.recipe.is_open = False
        session.formatted.clear()
        session.arguments.clear()
        session.rule_checks.clear()
        session.is_new = None
