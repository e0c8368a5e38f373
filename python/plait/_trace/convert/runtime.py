"""What rewritten code calls. On plain Python values each of these is the plain statement."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

from numpy import s_ as key

from plait import _core
from plait._nest import flatten_fully
from plait._trace import state
from plait._trace.convert import rows
from plait._trace.convert.builtins import contains, truth
from plait._trace.convert.forms import is_data
from plait._trace.convert.jumps import GOING
from plait._trace.convert.rows import rows_maker
from plait._trace.convert.staging import (
    NO_SCOPE,
    Block,
    IrreversibleError,
    Scope,
    once_built,
    raised,
    stage_branch,
    stage_loop,
    staging,
)
from plait._trace.convert.tables import subscript
from plait._trace.effects import formatted
from plait._trace.numbers import Number, is_number, kind_of, lift, lift_late
from plait._trace.session import CannotStageError, Session, Site, current_session

__all__ = [
    "Scope",
    "and_",
    "attribute",
    "choose",
    "contains",
    "convert",
    "for_",
    "formatted",
    "if_",
    "is_",
    "key",
    "lift",
    "lift_late",
    "not_",
    "or_",
    "raised",
    "require_bound",
    "rows_maker",
    "subscript",
    "truth",
    "updating",
    "while_",
    "with_plain_flags",
]

RawSite = tuple[str, int, int, bool]


def convert(target: Any) -> Any:
    # Converted code refers to this module, so it cannot be imported first.
    from plait._trace.convert.functions import convert

    return convert(target)


def attribute(owner: Any, name: str) -> Any:
    from plait._trace.convert.functions import attribute

    return attribute(owner, name)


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
    with _inferring_from(then), staging(site, flag.is_known):
        once_built(lambda: stage_branch(flag, (then, otherwise), scope))


@contextlib.contextmanager
def _inferring_from(block: Block) -> Iterator[None]:
    """Where only shapes are wanted, one path has them if no node can be made."""
    try:
        yield
    except CannotStageError:
        if current_session() is not None:
            raise
        block()


def require_bound(site: RawSite, flag: Any, name: str) -> None:
    def refuse() -> None:
        text = f"cannot access local variable '{name}' where it is not associated with a value"
        raise raised(UnboundLocalError(text))

    if type(flag) is Number and not flag.is_known:
        if_(site, flag, lambda: None, refuse, NO_SCOPE)
    elif not flag:
        refuse()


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


def is_(a: Any, b: Any) -> Any:
    """`a is b`."""
    session = current_session()
    if a is b or session is None:
        return a is b
    if is_number(a) and is_number(b) and Number in (type(a), type(b)):
        # Python has one True and one False, and promises nothing for other numbers.
        return kind_of(a) is kind_of(b) and operator.eq(a, b)
    for one, other in ((a, b), (b, a)):
        stand_in = session.stand_ins.find(one)
        if stand_in and (type(other) is type(one) or (is_data(one) and is_data(other))):
            raise session.refuse("one of its results is compared by identity", stand_in.site)
        # The caller may give one tensor twice, or one that the function also has.
        may_be_given = id(other) in session.arguments or (
            type(other) is _core.Tensor and other._is_concrete
        )
        if id(one) in session.arguments and may_be_given:
            raise session.refuse_call("a tensor argument is compared by identity")
    return False


def updating(target: Any) -> None:
    """Comes before `target += ...`."""
    session = current_session()
    if session is not None:
        session.check_is_no_array(target, "is written to")
    is_array = session is not None and session.arguments.get(id(target), (None, False))[1]
    # A layer is given tensors eagerly too.
    if is_array and (watch := state.current()) and not watch.has_entered_library:
        watch.note_act("changes a NumPy argument, of which the function has a copy")


def with_plain_flags(subject: Any) -> Any:
    """For a `match`, which compares True and False by identity."""
    leaves, structure = flatten_fully(subject)
    if not any(type(leaf) is Number and leaf.kind is bool for leaf in leaves):
        return subject
    return structure.unflatten(
        bool(x) if type(x) is Number and x.kind is bool else x for x in leaves
    )


def not_(value: Any) -> Any:
    return operator.xor(truth(value), True)


def _loop(site: Site, test: Block, body: Block, scope: Scope, optional: bool = False) -> None:
    """Python takes the iterations up to the first that it cannot decide on. That may be the second
    even so: a first iteration often changes types, as from None to a tensor, or makes an entry."""
    may_peel = True
    while type(flag := _predicate(site, test())) is Number or flag:
        if type(flag) is Number:
            is_staged = True
            with _inferring_from(body), staging(site, optional or flag.is_known):
                stage = functools.partial(stage_loop, flag, test, body, scope)
                is_staged = _try_to(stage, _failures_to_pass_over(flag, may_peel))
            may_peel = False
            if is_staged or not flag:
                break
        body()


def _failures_to_pass_over(flag: Number, may_peel: bool) -> tuple[type[Exception], ...]:
    """A body that this call does not run may fail in any way, as on a row of an empty tensor."""
    if not flag.is_known:
        return ()
    return (Exception,) if not flag.seen else (_core.TracingError,) if may_peel else ()


def _try_to(stage: Callable[[], None], harmless: tuple[type[Exception], ...]) -> bool:
    session = current_session() or Session({})
    failures = session.failure, session.failed
    try:
        once_built(stage)
    except harmless as error:
        if isinstance(error, IrreversibleError):
            raise
        session.failure, session.failed = failures
        return False
    return True


def while_(raw_site: RawSite, test: Block, body: Block, scope: Scope, stoppable: bool) -> None:
    def continues() -> Any:
        if not stoppable:
            return truth(test())
        return and_((*raw_site[:3], False), scope.jump() == GOING, lambda: truth(test()))

    _loop(Site(*raw_site), continues, body, scope)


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
    for item in rows.plain(items):
        if stoppable and type(scope.jump()) is Number:
            # The loop's scope counts what a later iteration reads as live.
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
        if stoppable and type(scope.jump()) is Number and not rows.may_drain(items):
            raise CannotStageError("it takes the items of a Python iterator").blame(site)
    return None


def _count_through(
    site: Site,
    sequence: rows.Rows,
    body: Callable[[Any], None],
    scope: Scope,
    stoppable: bool,
    optional: bool,
) -> None:
    # A first pass with a plain 0 would assume that there is a row 0.
    is_late = type(sequence.length) is Number and not sequence.length.is_known
    index: Any = Number.traced(_core.as_data(0, "int64")) if is_late else 0
    if session := current_session():
        session.loop_lengths[site] = sequence.length

    def continues() -> Any:
        more, jump = index < sequence.length, scope.jump() if stoppable else GOING
        if more is False or type(jump) is int:
            return more if more is False or jump == GOING else False
        return more & (jump == GOING)

    def iterate() -> None:
        nonlocal index
        body(sequence.item(index))
        index += 1

    _loop(site, continues, iterate, scope, optional)
