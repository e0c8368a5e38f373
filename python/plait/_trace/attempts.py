"""Makes one trace of a function, with as much of it symbolic as will work."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from plait import _core
from plait._trace import text
from plait._trace.arguments import Arguments
from plait._trace.callbacks import CallbackError
from plait._trace.convert import convert
from plait._trace.numbers import Number
from plait._trace.outputs import Outputs
from plait._trace.recipe import Plain, Recipe, TooWideError
from plait._trace.session import Session, Site, in_session
from plait._trace.state import Guards, Watch


@dataclass(eq=False)
class Note:
    """What Python keeps with a trace."""

    number: int
    reason: str
    outputs: Outputs
    recipe: Recipe
    unstaged: dict[Site, str]
    guards: Guards | None
    # A trace is right for the call that made it, whatever another thread has changed since.
    is_new: bool = True
    # Why it is right for no other call, if it is not.
    spent: str = ""
    # Whether the eager call might not raise what the program does, as when it has a `try`.
    may_catch: bool = False
    has_effects: bool = False
    reads_data: bool = False
    # See `Session.sizing`.
    sizing: frozenset[Site] = frozenset()

    def __post_init__(self) -> None:
        # `supply` runs on every call, where each lookup shows.
        self._needs_recipe = self.recipe.is_needed()
        self._holds = self.guards.state.holds if self.guards else None

    def supply(self, numbers: list[Plain], sizes: _core.Sizes) -> Any:
        """See `supplier_for` in the bindings."""
        if self.spent:
            self.refusal = self.spent
            return None
        if self._holds is not None and not self._holds() and self.guards and not self.is_new:
            self.refusal = self.guards.refusal()
            return None
        if not self._needs_recipe:
            return True
        supplied = self.recipe.run(numbers, sizes)
        if isinstance(supplied, str):
            self.refusal = supplied
            return None
        return supplied

    # Why `supply` last refused a call.
    refusal: str = ""


@dataclass
class _Plan:
    """What an attempt leaves to Python. Each failure adds to it, until nothing is left to add."""

    unstaged: dict[Site, str]
    plain_numbers: str = ""
    keeps_arrays: bool = False

    def give_way(self, session: Session, error: Exception, has_numbers: bool) -> bool:
        reason = (
            getattr(error, "reason", None) or f"{type(error).__name__}: {error}".splitlines()[0]
        )
        branches = [site for site in session.staged if not site.is_loop]
        sites = [session.failed] if session.failed else branches or session.staged
        # To unroll a loop of callbacks, on the mere chance that it helps, can take minutes.
        if session.has_callbacks and session.staged and not (session.failed or branches):
            return False
        if session.needs_arrays and not self.keeps_arrays:
            self.keeps_arrays = True
        elif new := [site for site in sites if site not in self.unstaged]:
            self.unstaged.update(dict.fromkeys(new, reason))
        elif has_numbers and not self.plain_numbers and type(error) is not TooWideError:
            self.plain_numbers = f"cannot use it as a symbolic number ({reason})"
        else:
            return False
        return True


def _symbolic(recipe: Recipe, arguments: Arguments, names: list[str], plain: str) -> list[Any]:
    slots = [recipe.add_value(value) for value in arguments.numbers]
    numbers = [Number.known(recipe, slot, name) for slot, name in zip(slots, names, strict=True)]
    return [number.value(plain) for number in numbers] if plain else numbers


class UntraceableError(Exception):
    """Its argument is the error that ended the last attempt."""


# After any other error only the eager call can tell what is right: a block may have been traced
# that would not run, a stand-in refused, or an earlier op's error passed over.
_FINAL = (TooWideError, NotImplementedError, MemoryError, _core.DeviceError)


@contextlib.contextmanager
def _failing_as_first(session: Session) -> Iterator[None]:
    """What the user's code did after it caught an error of tracing does not count."""
    try:
        yield
        if changed := session.stand_ins.first_changed():
            kind = type(changed.value).__name__
            session.refuse(f"it chooses a {kind} that is changed later", changed.site)
    except (Exception, SystemExit):
        if session.failure is None:
            raise
    finally:
        session.stand_ins.forget_from(0)
        session.arrays.clear()
    if session.failure is not None:
        raise session.failure


@contextlib.contextmanager
def outside_a_function() -> Iterator[None]:
    """For a body that eager code traces once, to transform it. It has no numbers to guard."""
    session = Session({}, has_recipe=False, may_run_again=True)
    with in_session(session), _failing_as_first(session):
        yield


def _check_guesses(session: Session) -> None:
    """A call in which a guess about a size fails is run again, which would repeat its effects.

    A function with a callback may still rely on what every Keras loss does: that two sizes agree,
    and are not 0. An agent's episodes would otherwise never be compiled.
    """
    if not (session.has_effects or session.reads_data or _core.distributed.size() > 1):
        return
    for condition, location, is_likely in _core.guesses():
        if not (is_likely and session.has_callbacks):
            raise session.refuse_call(
                f"it needs {condition} of a size that depends on a tensor's elements, and has "
                "effects that could not be taken back if that failed",
                Site.at(location),
            )


def trace(
    fn: Callable[..., Any],
    cache: _core.TraceCache,
    arguments: Arguments,
    *,
    number: int,
    reason: str,
    unstaged: dict[Site, str],
    watch: Watch | None = None,
    finish: Callable[[Any], Any] | None = None,
) -> _core.Call:
    """`unstaged` holds what earlier traces had to leave to Python, and gains what this one does.

    Whatever depends only on the arguments' numbers and sizes can also run in Python, under guards.
    So a failure is tried again with less of it in the graph, and the last error is the eager one.

    A `plait.function` gives its own `watch`. It gets results that are each call's own, and an
    UntraceableError, with Python's state as it was, where an eager call might succeed.
    """
    plan = _Plan(dict(unstaged))
    names = arguments.number_names(fn)
    sessions: list[Session] = []
    notes: list[Note] = []
    as_function, watch = watch is not None, watch or Watch(fn, arguments.others(fn))
    is_new = (lambda value: value not in watch.start) if as_function else None

    def body(tensors: list[_core.Tensor]) -> tuple[list[Any], Note, list[_core.Dim]]:
        session = Session(plan.unstaged, keeps_arrays=plan.keeps_arrays, may_run_again=as_function)
        sessions.append(session)
        if as_function:
            _core.keep_unused_checks()
            session.is_new = is_new
            pairs = zip(tensors, arguments.tensors, strict=True)
            session.arguments = {id(x): (x, isinstance(given, np.ndarray)) for x, given in pairs}
        with in_session(session):
            numbers = _symbolic(session.recipe, arguments, names, plan.plain_numbers)
            args, kwargs = arguments.rebuild(tensors, numbers)
            converted = convert(fn)
            with _failing_as_first(session), watch.attempt(args, kwargs):
                returned = converted(*args, **kwargs)
            for wrap in ([finish] if finish else []) + watch.on_return:
                returned = wrap(returned)
            results, outputs = Outputs.split(returned, is_new=is_new)
            if as_function:
                text.check_all_shown(session)
                _check_guesses(session)
            results = [_core.as_operand(result) for result in results]
        guards = watch.finish()
        note = Note(number, reason, outputs, session.recipe, dict(plan.unstaged), guards)
        note.may_catch, note.reads_data = watch.may_catch or session.runs_ahead, session.reads_data
        note.has_effects = session.has_effects or session.reads_data
        note.sizing = frozenset(session.sizing)
        notes.append(note)
        for check in session.final_checks:
            check()
        return results, note, session.recipe.sizes

    while True:
        try:
            call = cache.trace(arguments.tensors, arguments.numbers, body)
        except Exception as error:
            # Only once the graph is finished does it show where a run-time size is used.
            if (notes and not isinstance(error, _core.TracingError)) or not sessions:
                raise
            notes.clear()
            session = sessions.pop()
            if not isinstance(error, CallbackError) and plan.give_way(session, error, bool(names)):
                watch.rewind()
            elif as_function and not isinstance(error, _FINAL):
                watch.rewind()
                watch.warn_of_irreversible_changes()
                raise UntraceableError(error) from None
            else:
                raise
        else:
            unstaged.update(plan.unstaged)
            notes[0].is_new = False
            if watch.switch is not None:
                notes[0].spent = f"{watch.switch} chose by something that the last trace then set"
            watch.warn()
            return call
