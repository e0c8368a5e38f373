"""What rewritten code calls. On plain Python values each of these is the plain statement."""

import functools
import operator
from collections.abc import Callable, Sized
from typing import Any

from numpy import s_ as key

from plait import _core
from plait._trace.convert import rows
from plait._trace.convert.builtins import contains, truth
from plait._trace.convert.forms import CannotStageError
from plait._trace.convert.jumps import GOING
from plait._trace.convert.rows import rows_maker
from plait._trace.convert.staging import (
    NO_SCOPE,
    Block,
    Scope,
    raised,
    stage_branch,
    stage_loop,
    staging,
)
from plait._trace.convert.tables import subscript
from plait._trace.effects import formatted
from plait._trace.numbers import Number, lift, lift_late
from plait._trace.session import Site, current_session

__all__ = [
    "Scope",
    "and_",
    "choose",
    "contains",
    "convert",
    "for_",
    "formatted",
    "if_",
    "is_bool",
    "key",
    "lift",
    "lift_late",
    "not_",
    "or_",
    "raised",
    "rows_maker",
    "subscript",
    "truth",
    "while_",
]

RawSite = tuple[str, int, int, bool]
_MOST_UNSURE_TURNS = 1000


def convert(target: Any) -> Any:
    # Converted code refers to this module, so it cannot be imported first.
    from plait._trace.convert.functions import convert

    return convert(target)


def _is_unstaged(site: Site) -> bool:
    session = current_session()
    return session is None or site in session.unstaged


def _predicate(site: Site, value: Any) -> bool | Number:
    """A bool if Python is to decide, which guards a known number's outcome."""
    flag = truth(value)
    return bool(flag) if type(flag) is Number and flag.is_known and _is_unstaged(site) else flag


def if_(raw_site: RawSite, test: Any, then: Block, otherwise: Block, scope: Scope) -> None:
    site = Site(*raw_site)
    flag = _predicate(site, test)
    if type(flag) is not Number:
        (then if flag else otherwise)()
        return
    with staging(site, flag.is_known):
        stage_branch(flag, (then, otherwise), scope)


def choose(site: RawSite, test: Any, then: Block, otherwise: Block) -> Any:
    value: Any = None

    def first() -> None:
        nonlocal value
        value = then()

    def second() -> None:
        nonlocal value
        value = otherwise()

    if_(site, test, first, second, NO_SCOPE)
    return value


def and_(site: RawSite, left: Any, right: Block) -> Any:
    return choose(site, left, right, lambda: left)


def or_(site: RawSite, left: Any, right: Block) -> Any:
    return choose(site, left, lambda: left, right)


def is_bool(value: Any, flag: bool) -> Any:
    """`value is flag`."""
    is_symbolic = type(value) is Number and value.kind is bool
    return operator.eq(value, flag) if is_symbolic else value is flag


def not_(value: Any) -> Any:
    return operator.xor(truth(value), True)


def _loop(site: Site, test: Block, body: Block, scope: Scope, optional: bool = False) -> None:
    """Python takes the turns up to the first that it cannot decide on. That may be the second even
    so: a first turn often changes types, as from None to a tensor."""
    may_peel = True
    while type(flag := _predicate(site, test())) is Number or flag:
        if type(flag) is Number:
            with staging(site, optional or flag.is_known):
                try:
                    return stage_loop(flag, test, body, scope)
                except CannotStageError:
                    if not may_peel or not flag.is_known:
                        raise
            if session := current_session():
                session.failed = None
            may_peel = False
            if not flag:
                break
        body()
    return None


def while_(raw_site: RawSite, test: Block, body: Block, scope: Scope, stoppable: bool) -> None:
    def goes_on() -> Any:
        if not stoppable:
            return truth(test())
        return and_((*raw_site[:3], False), scope.jump() == GOING, lambda: truth(test()))

    _loop(Site(*raw_site), goes_on, body, scope)


def for_(
    raw_site: RawSite, items: Any, body: Callable[[Any], None], scope: Scope, stoppable: bool
) -> None:
    if (stream := rows.as_stream(items)) is not None:
        return while_(raw_site, stream.has_next, lambda: body(stream.take()), scope, stoppable)
    site = Site(*raw_site)
    sequence = rows.as_rows(items) if _core.is_tracing() else None
    if sequence is not None:
        length = sequence.length
        optional = type(length) is not Number or length.is_known
        if not optional or ((stoppable or type(length) is Number) and not _is_unstaged(site)):
            return _count_through(site, sequence, body, scope, stoppable, optional)
    items = rows.plain(items)
    for turn, item in enumerate(items):
        if stoppable and type(scope.jump()) is Number:
            if turn >= _MOST_UNSURE_TURNS and not isinstance(items, Sized):
                raise TypeError(
                    f"the loop at {site} ends by a tensor's value, but goes over an iterator that "
                    "may be endless. Use a `while` loop or a `range`."
                )
            # The loop's scope counts what a later turn reads as live.
            if_(
                (*raw_site[:3], False),
                scope.jump() == GOING,
                functools.partial(body, item),
                lambda: None,
                scope,
            )
        else:
            body(item)
        if stoppable and type(scope.jump()) is int and scope.jump() != GOING:
            break
    return None


def _count_through(
    site: Site,
    sequence: rows.Rows,
    body: Callable[[Any], None],
    scope: Scope,
    stoppable: bool,
    optional: bool,
) -> None:
    index: Any = 0

    def goes_on() -> Any:
        more, jump = index < sequence.length, scope.jump() if stoppable else GOING
        if more is False or type(jump) is int:
            return more if more is False or jump == GOING else False
        return more & (jump == GOING)

    def turn() -> None:
        nonlocal index
        body(sequence.item(index))
        index += 1

    _loop(site, goes_on, turn, scope, optional)
