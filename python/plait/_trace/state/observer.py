"""Sees, through `sys.settrace`, each instruction of the user's code and each library function."""

import re
import sys
import traceback
import types
from typing import Any

from plait import _core
from plait._trace.session import Session, current_session
from plait._trace.state import libraries, objects, streams
from plait._trace.state.chains import Use, uses_in
from plait._trace.state.follow import Follower
from plait._trace.state.record import Moment, Record
from plait._trace.user_code import OWN_PACKAGES, is_user_code, package_of

_CONSTRUCTORS = ("__init__", "__post_init__")
_DRAWING = ("scipy", "pandas")
_IMPORT = "_find_and_load"
_STAND_IN = re.compile(r"\b(Dim|Number)\b")


def _may_be_of_a_stand_in(error: BaseException) -> bool:
    """C refuses the classes that stand for numbers, and may not name them when it does."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    inner = frames[-1] if frames else None
    if inner is None or package_of(inner.f_globals) in OWN_PACKAGES:
        return bool(_STAND_IN.search(str(error)))
    is_library = not is_user_code(inner.f_code.co_filename, inner.f_globals)
    given = inner.f_locals.values() if is_library else ()
    return bool(_STAND_IN.search(str(error))) or any(map(objects.is_symbolic, given))


def _is_of_tracing(error: BaseException | None, session: Session) -> bool:
    if error is None:
        return False
    # Dead names are unbound after a node.
    if isinstance(error, NameError) and session.has_staged and "_plait_raised" not in vars(error):
        return True
    if isinstance(error, TypeError | AttributeError) and _may_be_of_a_stand_in(error):
        return True
    return isinstance(error, _core.TracingError) or _is_of_tracing(error.__cause__, session)


def _note_error(error: Exception) -> None:
    """For one that has reached the user's code, which may catch it."""
    session = current_session()
    if session is not None and _is_of_tracing(error, session):
        session.fail(error)


class Observer:
    """A debugger's or a coverage tool's hook goes on getting its events."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._uses: dict[int, dict[int, list[Use]] | None] = {}
        self._outer: Any = None
        self._hook: Any = None
        self.tick = 0
        self._is_importing = False
        self._latest: Moment | None = None
        # A line that has called a library which may draw, and the generator's state before that.
        self._may_draw: tuple[Moment, object] | None = None
        # Whether another hook, such as that of `breakpoint()`, took the place of this one.
        self.was_displaced = False

    def __enter__(self) -> None:
        self._outer, self._hook = sys.gettrace(), self._on_call
        # Python 3.12 reports no instruction unless some frame asked before the hook was set.
        sys._getframe().f_trace_opcodes = True
        sys.settrace(self._hook)

    def __exit__(self, kind: object, *error: object) -> None:
        # Python removes a hook that an exception leaves, such as RecursionError.
        if sys.gettrace() is self._hook or (kind is not None and sys.gettrace() is None):
            sys.settrace(self._outer)
        else:
            self.was_displaced = True
        self._outer = self._hook = None
        self._note_draws()

    def _note_draws(self) -> None:
        if self._may_draw is not None and self._may_draw[1] != streams.shared_state():
            self._record.acts.append((streams.DRAWS, self._may_draw[0]))
        self._may_draw = None

    def close(self) -> None:
        """Lets go of the record, since a suspended generator goes on referring to the observer."""
        self._record = Record()
        self._uses.clear()

    def _meet(self, frame: types.FrameType) -> dict[int, list[Use]] | None:
        code, record = frame.f_code, self._record
        uses, package = None, package_of(frame.f_globals)
        # Every named tuple has a constructor that seems to be from a module of its own.
        if is_user_code(code.co_filename, frame.f_globals) and not package.startswith(
            "namedtuple_"
        ):
            record.functions.add(code.co_name)
            record.may_catch |= bool(getattr(code, "co_exceptiontable", True))
            uses = uses_in(code)
        elif package in libraries.by_package:
            if not _core.is_tracing():
                # What a library reads in order to build something is no setting of the trace.
                return None
            record.library_code.setdefault(package, []).append(code)
        elif package in _DRAWING and self._latest is not None and self._may_draw is None:
            self._may_draw = self._latest, streams.shared_state()
        self._uses[record.hold(code)] = uses
        return uses

    def _on_call(self, frame: types.FrameType, event: str, argument: Any) -> Any:
        theirs = None
        if self._outer is not None:
            # A generator's frame may still have the function that it was given before.
            frame.f_trace = None
            theirs = self._outer(frame, event, argument)
            # A hook that is written in C puts itself back when it is called.
            if sys.gettrace() is self._outer:
                sys.settrace(self._hook)
        if self._is_importing:
            return theirs
        code = frame.f_code
        try:
            uses = self._uses[id(code)]
        except KeyError:
            if code.co_name == _IMPORT:
                return self._skip_import(theirs)
            uses = self._meet(frame)
        return self._follow(frame, uses, theirs) if uses else theirs

    def _skip_import(self, theirs: Any) -> Any:
        """A module runs once, eagerly too, so what it does is nothing that a trace must replay."""
        self._is_importing = True

        def on_event(frame: types.FrameType, event: str, argument: Any) -> Any:
            self._is_importing = event != "return"
            if theirs is not None:
                theirs(frame, event, argument)
            return None

        return on_event

    def _follow(self, start: types.FrameType, uses: dict[int, list[Use]], theirs: Any) -> Any:
        file, is_constructor = start.f_code.co_filename, start.f_code.co_name in _CONSTRUCTORS
        they_want_opcodes = theirs is not None and start.f_trace_opcodes

        # Returning None keeps it in place. Returning itself would make a cycle.
        def on_event(frame: types.FrameType, event: str, argument: Any) -> None:
            nonlocal theirs
            if event == "opcode" and self._hook is not None:
                for use in uses.get(frame.f_lasti, ()):
                    self.tick += 1
                    is_building = not _core.is_tracing() or (
                        is_constructor and use.chain.name in frame.f_code.co_varnames[:1]
                    )
                    at = Moment(file, use.chain.line, self.tick, is_building)
                    # Code that a library has generated belongs to no module.
                    if "__name__" in frame.f_globals:
                        self._note_draws()
                        self._latest = at
                    Follower(self._record, frame, at).use(use)
            elif event == "exception" and self._hook is not None:
                _note_error(argument[1].with_traceback(argument[2]))
            if theirs is not None and (event != "opcode" or they_want_opcodes):
                theirs = theirs(frame, event, argument) or theirs

        # Python 3.13 reports instructions only if they are asked for after the function is set.
        start.f_trace = on_event
        start.f_trace_opcodes = True
        return on_event
