"""Traces the blocks of an `if` or a loop, and makes one node of them."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from plait import _core
from plait._nest import flatten_fully
from plait._trace import sized
from plait._trace.convert.forms import UNDEFINED, CannotStageError, Pattern
from plait._trace.convert.jumps import RETURNED
from plait._trace.convert.places import RESULT_NAME, Place, Places, cells_of
from plait._trace.effects import on_every_call
from plait._trace.numbers import Number
from plait._trace.session import Session, Site, current_session

Block = Callable[[], Any]
# Types only widen, so a loop's state settles after as many passes as values feed each other.
_MOST_PASSES = 12
_DEEPEST_RECURSION = 8


class Scope(NamedTuple):
    """Closures over some of a function's names, whose cells are what matters."""

    dead: Block
    dead_on_return: Block
    jump: Block


NO_SCOPE = Scope(lambda: None, lambda: None, lambda: None)


def raised(error: Any) -> Any:
    """Marks an exception as the program's own, as opposed to a failure to trace it."""
    if isinstance(error, type) and issubclass(error, BaseException):
        error = error()
    if isinstance(error, Exception):
        error.__dict__["_plait_raised"] = True
    return error


def _raise_again(
    kind: type[BaseException], arguments: tuple[Any, ...], state: dict[str, Any]
) -> None:
    error = kind.__new__(kind, *arguments)
    error.args = arguments
    error.__dict__.update(state)
    raise error


@contextlib.contextmanager
def staging(site: Site, optional: bool) -> Iterator[None]:
    """If the site is `optional`, Python could run it instead, and does after a failure."""
    session = current_session() or Session({})
    if optional and site not in session.staged:
        session.staged.append(site)
    session.open.append(site)
    try:
        if session.open.count(site) > (1 if optional else _DEEPEST_RECURSION):
            raise CannotStageError("it calls itself")
        yield
    except Exception as error:
        if optional and session.failed is None:
            session.failed = site
        if type(error) is CannotStageError and not hasattr(error, "site"):
            what = "loop" if site.is_loop else "branch"
            error.__dict__.update(site=site, reason=str(error))
            error.args = (
                f"the {what} at {site} depends on a tensor, so it must be part of the graph, "
                f"but {error}.",
            )
        raise
    finally:
        session.open.pop()


def _run_region(block: Block, places: Places, scope: Scope) -> None:
    """Sizes that the block learns at run time end with it."""
    with sized.region() as region:
        block()
        if region.has_sizes:
            dead = cells_of(scope.dead)
            live = {place: value for place, value in places.changes().items() if place not in dead}
            leaves, structure = flatten_fully(list(live.values()), ordered=False)
            values: Any = structure.unflatten(region.close(leaves))
            places.write(dict(zip(live, values, strict=True)))


def _trace_block(
    block: Block, places: Places, scope: Scope, optional: bool
) -> tuple[dict[Place, Any], set[Place] | None]:
    """What the block changed, undone, and the places that do not matter after it; None for all."""
    ignored: set[Place] | None = set()
    try:
        _run_region(block, places, scope)
        jump = scope.jump()
        if type(jump) is int and jump == RETURNED:
            ignored = cells_of(scope.dead_on_return)
    except BaseException as error:
        if optional or not error.__dict__.pop("_plait_raised", False):
            with contextlib.suppress(CannotStageError):
                places.undo()
            raise
        on_every_call(_raise_again, type(error), error.args, dict(vars(error)))
        ignored = None
    dead = cells_of(scope.dead)
    return {
        place: value for place, value in places.undo(not optional).items() if place not in dead
    }, ignored


def _patterns(
    places: Places, wanted: list[Place], changes: dict[Place, Any], ignored: set[Place] | None
) -> list[Pattern]:
    """The values at the end of a block, as seen through the containers that it changed."""
    places.write(changes)
    try:
        return [
            Pattern.of(UNDEFINED if ignored is None or p in ignored else places.read(p))
            for p in wanted
        ]
    finally:
        places.write({place: places.before.get(place, UNDEFINED) for place in changes})


def _tensors(joined: list[Pattern], given: list[Pattern]) -> list[_core.Tensor]:
    return [
        x for pattern, own in zip(joined, given, strict=True) for x in pattern.tensors_from(own)
    ]


def _values(
    wanted: list[Place], joined: list[Pattern], tensors: list[_core.Tensor]
) -> dict[Place, Any]:
    remaining = iter(tensors)
    return {
        place: pattern.rebuild(remaining) for place, pattern in zip(wanted, joined, strict=True)
    }


def stage_branch(predicate: Number, blocks: tuple[Block, Block], scope: Scope) -> None:
    optional = predicate.is_known
    places = Places(blocks)
    traces = _core.Subtrace(), _core.Subtrace()
    outcomes = []
    for trace, block in zip(traces, blocks, strict=True):
        with trace:
            outcomes.append(_trace_block(block, places, scope, optional))
    wanted = list({**outcomes[0][0], **outcomes[1][0]})
    ends = [_patterns(places, wanted, *outcome) for outcome in outcomes]
    joined = [
        a.join(b, places.name_of(p), not optional) for p, a, b in zip(wanted, *ends, strict=True)
    ]
    for place, a, b in zip(wanted, *ends, strict=True):
        ends_well = all(ignored is not None for _, ignored in outcomes)
        if place.key is not None and ends_well and a.is_undefined != b.is_undefined:
            raise CannotStageError(f"{places.name_of(place)} exists on only one path")
    if optional and any(a.mixes_kinds(b) for a, b in zip(*ends, strict=True)):
        raise CannotStageError("a number is an int on one path and a float on the other")
    results = []
    for trace, end in zip(traces, ends, strict=True):
        with trace:
            results.append(_tensors(joined, end))
    outputs = _core.bind_cond(predicate.exact(), traces[0], results[0], traces[1], results[1])
    places.write(_values(wanted, joined, outputs))


def stage_loop(starts: Number, test: Block, body: Block, scope: Scope) -> None:
    """Traces the body until the types of what it changes are the same on entry and on exit."""
    places = Places([test, body])
    state: dict[Place, Pattern] = {}
    for _ in range(_MOST_PASSES):
        trace = _core.Subtrace()
        with trace:
            ends, continues = _trace_turn(
                trace, state, places, (body, test), scope, starts.is_known
            )
        first = {place: Pattern.of(places.before.get(place, UNDEFINED)) for place in ends}
        joined = {
            place: state.get(place, first[place]).join(
                end, places.name_of(place), not starts.is_known
            )
            for place, end in ends.items()
        }
        for place, end in ends.items():
            is_new_entry = place.key is not None and first[place].is_undefined
            if starts.is_known and is_new_entry and not end.is_data:
                raise CannotStageError(f"its first turn makes {places.name_of(place)}")
        if all(place in state and state[place].same_as(joined[place]) for place in joined):
            break
        state = joined
    else:
        raise CannotStageError("the types of its values keep changing")
    # A name that the loop is the first to bind must stay unbound if the loop does not run.
    unbound = {places.name_of(place) for place, pattern in first.items() if pattern.is_undefined}
    if starts.is_known and unbound - {RESULT_NAME} and not starts:
        return
    patterns = [state[place] for place in ends]
    with trace:
        following = _tensors(patterns, list(ends.values()))
    entering = _tensors(patterns, list(first.values()))
    outputs = _core.bind_while(starts.exact(), entering, trace, following, continues)
    places.write(_values(list(ends), patterns, outputs))


def _trace_turn(
    trace: _core.Subtrace,
    state: dict[Place, Pattern],
    places: Places,
    blocks: tuple[Block, Block],
    scope: Scope,
    optional: bool,
) -> tuple[dict[Place, Pattern], Any]:
    """The values after one turn, those of `state` first, and whether another turn follows."""
    forms = [form for pattern in state.values() for form in pattern.forms]
    parameters = [_core.add_parameter(trace, form.shape, form.dtype) for form in forms]
    continues = [False]

    def turn() -> None:
        places.write(_values(list(state), list(state.values()), parameters))
        _run_region(blocks[0], places, scope)
        continues[0] = blocks[1]()

    changes, ignored = _trace_block(turn, places, scope, optional)
    wanted = list({**state, **changes})
    return dict(zip(wanted, _patterns(places, wanted, changes, ignored), strict=True)), continues[0]
