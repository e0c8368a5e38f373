"""Traces the blocks of an `if` or a loop, and makes one node of them.

A block is traced once but runs any number of times. So what it changes is found by comparison,
undone, and made a result of its node. A change that no result can carry refuses the node.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from plait import _core
from plait._nest import flatten_fully
from plait._trace.convert.forms import Joiner, Pattern, forms_in, rebuild, same, tensors_of
from plait._trace.convert.jumps import RETURNED
from plait._trace.effects import raise_on_every_call
from plait._trace.numbers import Number, lift_late
from plait._trace.session import CannotStageError, Session, Site, current_session
from plait._trace.state import libraries
from plait._trace.state.objects import MISSING
from plait._trace.state.snapshot import Diff, Place, Snapshot

Block = Callable[[], Any]
Values = dict[Place, Any]
# Types only widen, so a loop's state settles after as many passes as values feed each other.
_MOST_PASSES = 12
_DEEPEST_RECURSION = 8


class Scope(NamedTuple):
    """Closures over some of a function's names, whose cells are what matters."""

    dead: Block
    dead_on_return: Block
    # Those that are never read while they are unbound, or whose reads check for that.
    checked: Block
    jump: Block


NO_SCOPE = Scope(lambda: None, lambda: None, lambda: None, lambda: None)


def _cells_of(closure: Block) -> set[Place]:
    return {Place(id(cell), None) for cell in closure.__closure__ or ()}


def snapshot_of(*blocks: Any) -> Snapshot:
    return Snapshot([*((block, "") for block in blocks), *libraries.roots()])


def raised(error: Any) -> Any:
    """Marks an exception as the program's own, as opposed to a failure to trace it."""
    if isinstance(error, type) and issubclass(error, BaseException):
        error = error()
    if isinstance(error, Exception):
        error.__dict__["_plait_raised"] = True
    return error


@contextlib.contextmanager
def staging(site: Site, optional: bool) -> Iterator[None]:
    """If the site is `optional`, Python could run it instead, and does after a failure."""
    session = current_session() or Session({})
    if optional and site not in session.staged:
        session.staged.append(site)
    session.has_staged = True
    session.open.append(site)
    try:
        if session.open.count(site) > (1 if optional else _DEEPEST_RECURSION):
            raise CannotStageError("it calls itself")
        yield
    except Exception as error:
        # The block might not have run at all, so no handler of the user's may have the last word.
        session.fail(error, site if optional else None)
        if isinstance(error, CannotStageError) and error.site is None:
            error.blame(site)
        raise
    finally:
        session.open.pop()


class IrreversibleError(CannotStageError):
    """What a block did cannot be undone, so Python cannot go on from before it in this attempt."""


class _BuiltError(Exception):
    """A library's object was built, which must not be undone. The block is traced again."""


class _End(NamedTuple):
    """What a block changed, and the places that do not matter after it; None for all."""

    changes: Values
    ignored: set[Place] | None


class _Statement:
    """The state around the blocks of one statement."""

    def __init__(self, blocks: tuple[Block, ...], scope: Scope, optional: bool) -> None:
        self.snapshot = snapshot_of(*blocks)
        self.scope, self.optional = scope, optional
        self.checked = _cells_of(scope.checked)
        self._dead = _cells_of(scope.dead)
        # Dead names that a block binds. They end unbound, so no stale value can ever be read.
        self.dropped: Values = {}

    def run(self, block: Block) -> None:
        """A size that the block computes can leave it only as a number."""
        before = _core.open_sizes()
        block()
        if _core.open_sizes() > before:
            changed = self.snapshot.changes().places
            nests = {place: flatten_fully(value) for place, value in changed.items()}
            self.snapshot.write(
                {
                    place: structure.unflatten(map(lift_late, leaves))
                    for place, (leaves, structure) in nests.items()
                    if any(type(leaf) is _core.Dim for leaf in leaves)
                }
            )

    def trace(self, block: Block) -> _End:
        session = current_session()
        ignored: set[Place] | None = set()
        try:
            self.run(block)
            jump = self.scope.jump()
            if type(jump) is int and jump == RETURNED:
                ignored = _cells_of(self.scope.dead_on_return)
        except BaseException as error:
            has_failed = session is not None and session.failure is not None
            if self.optional or has_failed or not error.__dict__.pop("_plait_raised", False):
                self._undo()
                raise
            raise_on_every_call(error)
            ignored = None
        places, wholes, has_built = self._undo()
        if has_built:
            raise _BuiltError
        settings = [place for place in places if self.snapshot.is_setting(place)]
        if wholes or settings:
            name = (
                self.snapshot.label_of(wholes[0]) if wholes else self.snapshot.name_of(settings[0])
            )
            raise CannotStageError(f"it changes {name} in a way that a graph cannot")
        self.dropped |= dict.fromkeys(places.keys() & self._dead, MISSING)
        return _End({p: value for p, value in places.items() if p not in self._dead}, ignored)

    def _undo(self) -> Diff:
        changes = self.snapshot.undo()
        if changes.wholes and (irreversible := self.snapshot.changes().wholes):
            name = self.snapshot.label_of(irreversible[0])
            raise IrreversibleError(f"it changes {name} in a way that a graph cannot")
        return changes

    def value_at(self, end: _End, place: Place) -> Any:
        if end.ignored is None or place in end.ignored:
            return MISSING
        return end.changes.get(place, self.snapshot.before(place))

    def joiner(self, *ends: _End, keeps_kinds: bool = False) -> Joiner:
        values = [value for end in ends for value in end.changes.values()]
        return Joiner(self.snapshot.__contains__, values, keeps_kinds)

    def check_bound_alike(self, place: Place, a: Any, b: Any) -> None:
        if (a is MISSING) != (b is MISSING) and place not in self.checked:
            raise CannotStageError(f"{self.snapshot.name_of(place)} exists on only one path")

    def write(self, patterns: dict[Place, Pattern], tensors: list[_core.Tensor]) -> None:
        remaining = iter(tensors)
        values = {place: rebuild(pattern, remaining) for place, pattern in patterns.items()}
        self.snapshot.write(self.dropped | values)


def _tensors(
    patterns: dict[Place, Pattern], value_of: Callable[[Place], Any]
) -> list[_core.Tensor]:
    return [x for place, pattern in patterns.items() for x in tensors_of(pattern, value_of(place))]


@contextlib.contextmanager
def _tentatively() -> Iterator[Callable[[], None]]:
    """Forgets the stand-ins that were made if there is an error, or when asked to."""
    stand_ins = (current_session() or Session({})).stand_ins
    count = len(stand_ins)
    try:
        yield lambda: stand_ins.forget_from(count)
    except Exception:
        stand_ins.forget_from(count)
        raise


def once_built(stage: Callable[[], None]) -> None:
    while True:
        with contextlib.suppress(_BuiltError), _tentatively():
            return stage()


def stage_branch(predicate: Number, blocks: tuple[Block, Block], scope: Scope) -> None:
    statement = _Statement(blocks, scope, predicate.is_known)
    snapshot = statement.snapshot
    traces = _core.Subtrace(), _core.Subtrace()
    ends = []
    for trace, block in zip(traces, blocks, strict=True):
        with trace:
            ends.append(statement.trace(block))
    joiner = statement.joiner(*ends, keeps_kinds=statement.optional)
    patterns = {}
    for place in ends[0].changes | ends[1].changes:
        a, b = (statement.value_at(end, place) for end in ends)
        if all(end.ignored is not None and place not in end.ignored for end in ends):
            statement.check_bound_alike(place, a, b)
        patterns[place] = joiner.join(a, b, snapshot.name_of(place))
    added = [
        [p for p in end.changes if snapshot.is_ordered(p) and snapshot.before(p) is MISSING]
        for end in ends
        if end.ignored is not None
    ]
    if len(added) == 2 and added[0] != added[1]:
        raise CannotStageError(
            f"its paths add to {snapshot.label_of(added[0][0].holder)} in different orders"
        )
    results = []
    for trace, end in zip(traces, ends, strict=True):
        with trace:
            results.append(_tensors(patterns, lambda place: statement.value_at(end, place)))  # noqa: B023
    outputs = _core.bind_cond(predicate.exact(), traces[0], results[0], traces[1], results[1])
    statement.write(patterns, outputs)


def stage_loop(starts: Number, test: Block, body: Block, scope: Scope) -> None:
    """Traces the body until the types of what it changes are the same on entry and on exit."""
    statement = _Statement((test, body), scope, starts.is_known)
    snapshot = statement.snapshot
    state: dict[Place, Pattern] = {}
    with _tentatively() as forget:
        for _ in range(_MOST_PASSES):
            forget()
            trace, dropped = _core.Subtrace(), len(statement.dropped)
            with trace:
                end, continues = _trace_iteration(trace, statement, state, body, test)
            joined = _next_state(statement, state, end)
            is_settled = joined.keys() == state.keys() and all(
                same(state[p], joined[p]) for p in state
            )
            # The joined patterns also know which containers the last pass stood for.
            state = joined
            if is_settled and len(statement.dropped) == dropped:
                break
        else:
            raise CannotStageError("the types of its values keep changing")
    # A guard on whether it runs spares the graph a check of the names that it is the first to bind.
    is_first = any(
        snapshot.before(p) is MISSING and snapshot.name_of(p) != "the result" for p in state
    )
    if starts.is_known and is_first and not starts:
        return
    with trace:
        following = _tensors(state, lambda place: statement.value_at(end, place))
    outputs = _core.bind_while(
        starts.exact(), _tensors(state, snapshot.before), trace, following, continues
    )
    statement.write(state, outputs)
    if starts.is_known and is_first:
        snapshot.write({place: True for place in state if statement.value_at(end, place) is True})


def _trace_iteration(
    trace: _core.Subtrace,
    statement: _Statement,
    state: dict[Place, Pattern],
    body: Block,
    test: Block,
) -> tuple[_End, Any]:
    """Also gives whether another follows."""
    forms = [form for pattern in state.values() for form in forms_in(pattern)]
    parameters = [_core.add_parameter(trace, form.shape, form.dtype) for form in forms]
    continues = [False]

    def iteration() -> None:
        statement.write(state, parameters)
        statement.run(body)
        continues[0] = test()

    return statement.trace(iteration), continues[0]


def _next_state(
    statement: _Statement, state: dict[Place, Pattern], end: _End
) -> dict[Place, Pattern]:
    snapshot, joiner = statement.snapshot, statement.joiner(end)
    joined = {}
    for place in state | end.changes:
        before, after = snapshot.before(place), statement.value_at(end, place)
        if end.ignored is not None and place not in end.ignored:
            statement.check_bound_alike(place, before, after)
        joined[place] = joiner.join(state.get(place, before), after, snapshot.name_of(place))
    return joined


def _scan_body(session: Session) -> contextlib.AbstractContextManager[list[libraries.Attributes]]:
    return libraries.watch_scan(lambda: len(session.open) + session.open_bodies)


@contextlib.contextmanager
def _uncertain_body(session: Session) -> Iterator[list[libraries.Attributes]]:
    """For a body that might not run, so that no change is harmless."""
    session.open_bodies += 1
    try:
        yield []
    finally:
        session.open_bodies -= 1


def without_changes(op: str, body: Callable[..., Any]) -> Callable[..., Any]:
    """For the body of `plait.cond` or of its like, whose node carries only what it returns."""

    def checked(*args: Any, **kwargs: Any) -> Any:
        if (session := current_session()) is None:
            return body(*args, **kwargs)
        snapshot = snapshot_of(body)
        # Even an eager scan of no rows calls its body, so what that leaves behind is certain.
        with (
            _scan_body(session) if op in ("scan", "vmap") else _uncertain_body(session) as harmless
        ):
            result = body(*args, **kwargs)
        changed, wholes, _ = snapshot.changes()
        places = [place for place in changed if not any(place in each for each in harmless)]
        if places or wholes:
            name = snapshot.label_of(wholes[0]) if wholes else snapshot.name_of(places[0])
            raise _core.TracingError(
                f"{op}: its body changes {name}, but is traced once however often it runs. Return "
                "the value instead, or use Python's own statement."
            )
        return result

    return checked
