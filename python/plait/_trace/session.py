"""What Python knows about the trace under way on this thread, beside the graph."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from plait import _core
from plait._trace.recipe import Recipe


class Site(NamedTuple):
    """A branch or a loop in the user's source."""

    file: str
    line: int
    # Tells apart those of one line.
    serial: int
    is_loop: bool

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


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
    # The sites whose bodies are being traced, the outermost first.
    open: list[Site] = field(default_factory=list)
    # What the placeholders in text stand for.
    formatted: list[Any] = field(default_factory=list)
    # The open regions and blocks of `plait._trace.sized`, the outermost first.
    regions: list[Any] = field(default_factory=list)
    sized: list[_core.data.SizedBlock] = field(default_factory=list)
    # Whether it is still certain which element each `next` takes, and the recipe's count of them.
    may_look_ahead: bool = True
    taken_slot: int | None = None
    # How many elements the trace takes, and checks to run once the function's objects are let go.
    elements_taken: int = 0
    final_checks: list[Callable[[], None]] = field(default_factory=list)
    # An exported trace has no recipe, so its graph does the arithmetic on sizes.
    has_recipe: bool = True
    scope: int = field(default_factory=_core.size_scope_id)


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
