"""What a callback or a gradient rule takes from the function around it, other than as arguments.

A callback runs after the trace has ended. It then finds each name as the trace left it, and not as
it is at that line in the call being made. A rule in a branch has the opposite fault: it is traced
where it is made, and eagerly it runs only when the gradient is taken.
"""

import contextlib
import functools
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from plait import _core
from plait._trace.numbers import Number
from plait._trace.session import Session, Site, current_session
from plait._trace.state import objects
from plait._trace.user_code import is_user_code

# Objects by their names and types, which are the same in each call of the function that makes them.
Labels = set[tuple[str, type]]
# A name, and a function that gives what is held there at present.
Input = tuple[str, Callable[[], list[Any]]]


def _is_followed(kind: type) -> bool:
    return objects.is_user_class(kind) or objects.is_namespace(kind)


def _parts_of(value: Any, names: set[str]) -> Iterable[tuple[str, Any]]:
    """Each with its own name, if it has one. `names` gains the attributes that code may read."""
    kind = type(value)
    if kind is types.FunctionType:
        code = value.__code__
        if not is_user_code(code.co_filename, value.__globals__):
            return ()
        names.update(code.co_names)
        defaults = ("", value.__defaults__), ("", value.__kwdefaults__)
        return *defaults, *zip(code.co_freevars, value.__closure__ or (), strict=True)
    if kind is types.CellType:
        parts = [objects.read(value, "cell_contents")]
    elif kind is types.MethodType:
        parts = [value.__func__, value.__self__]
    elif kind is functools.partial:
        parts = [value.func, value.args, value.keywords]
    elif issubclass(kind, (dict, *objects.COLLECTIONS)):
        parts = objects.items_of(value)
    else:
        attributes = (objects.attributes_of(value) if _is_followed(kind) else None) or {}
        return [(name, part) for name, part in attributes.items() if name in names]
    return (("", part) for part in parts if type(part) not in objects.ATOMS)


def _names_read_by(value: Any) -> set[str]:
    """The globals and attributes that it may read, if it is a function of the user's."""
    is_users = type(value) is types.FunctionType and is_user_code(
        value.__code__.co_filename, value.__globals__
    )
    return set(objects.names_in(value.__code__)) if is_users else set()


def _places_read_in(value: Any, names: set[str]) -> list[tuple[Any, str]]:
    """Where a function's globals are looked up, or those attributes of anything else. Each is a
    holder and a key for `objects.read`."""
    kind = type(value)
    if kind is types.FunctionType:
        own = [(value.__globals__, name) for name in sorted(_names_read_by(value))]
        return own + [(vars(value), name) for name in sorted(names) if own]
    slots: list[str] = []
    if issubclass(kind, type):
        holders = [value] if objects.is_user_class(value) else []
    elif issubclass(kind, types.ModuleType):
        holders = [vars(value)] if objects.is_user_module(vars(value).get("__name__")) else []
    elif _is_followed(kind):
        holders, slots = [objects.attributes_of(value) or {}, kind], objects.slots_of(kind)
    else:
        return []
    places = [(holder, name) for holder in holders for name in sorted(names)]
    return places + [(value, slot) for slot in slots if slot in names]


def _parts_read_in(value: Any, names: set[str]) -> Iterable[tuple[str, Any]]:
    names |= _names_read_by(value)
    if type(value) in (staticmethod, classmethod, property):
        return [("", value.fget if type(value) is property else value.__func__)]
    found = [(key, objects.read(holder, key)) for holder, key in _places_read_in(value, names)]
    return *_parts_of(value, names), *(x for x in found if x[1] is not objects.MISSING)


def _reached_by(
    fn: Callable[..., Any],
    names: set[str],
    parts_of: Callable[[Any, set[str]], Iterable[tuple[str, Any]]] = _parts_of,
) -> list[tuple[str, Any]]:
    """Each with the last name on the way to it. `names` gains the attributes that are followed."""
    reached: list[tuple[str, Any]] = [("", fn)]
    seen, count = {id(fn)}, -1
    # A function that is reached late may name an attribute of an object that was reached early.
    while count < len(names):
        count = len(names)
        for name, value in reached:
            for own_name, part in parts_of(value, names):
                if id(part) not in seen:
                    seen.add(id(part))
                    reached.append((own_name or name, part))
    return reached


def _contents(value: Any) -> list[Any]:
    kind = type(value)
    if kind is types.CellType:
        return [objects.read(value, "cell_contents")]
    if issubclass(kind, (dict, *objects.COLLECTIONS)):
        return objects.items_of(value)
    return list((objects.attributes_of(value) or {}).values()) if _is_followed(kind) else []


def _differ(now: list[Any], before: list[Any]) -> bool:
    return len(now) != len(before) or not all(map(objects.is_same, now, before))


@contextlib.contextmanager
def noting_changes(fn: Callable[..., Any], changed: Labels) -> Iterator[None]:
    held = [(name, value, _contents(value)) for name, value in _reached_by(fn, set())]
    yield
    changed.update((name, type(x)) for name, x, before in held if _differ(_contents(x), before))


def _inputs_of(rule: Callable[..., Any]) -> Iterator[Input]:
    """Its cells, globals, containers and arrays, and the attributes that it names."""
    # Code runs these without naming them.
    names = {"__call__", "__getitem__", "__getattr__"}
    for name, value in _reached_by(rule, names, _parts_read_in):
        kind = type(value)
        if issubclass(kind, objects.BUFFERS):
            yield name, functools.partial(_hash_of_elements, value)
        elif issubclass(kind, (types.CellType, dict, *objects.COLLECTIONS)):
            yield name, functools.partial(_contents, value)
        for holder, key in _places_read_in(value, names):
            yield key, functools.partial(_entry, holder, key)


def _entry(holder: Any, key: str) -> list[Any]:
    return [objects.read(holder, key)]


def _hash_of_elements(array: Any) -> list[Any]:
    return [hash(np.asarray(array).tobytes())]


def _change_check(
    inputs: Iterable[Input], refuse: Callable[[str], Exception]
) -> Callable[[], None]:
    """It raises if one of them no longer holds what it does now."""
    held = [(name, read, read()) for name, read in inputs]

    def check() -> None:
        for name, read, before in held:
            if _differ(read(), before):
                raise refuse(name)

    return check


def guard_closure(session: Session, fn: Callable[..., Any], changed: Labels) -> None:
    """Guards the numbers that `fn` can reach, and refuses whatever else could be out of date.
    `changed` is what `fn` was seen to change."""
    site = Site.of_user()

    def refuse(name: str, why: str) -> Exception:
        return session.refuse_call(f"its callback uses {name or 'a value'}, {why}", site)

    for name, value in (reached := _reached_by(fn, set())):
        if type(value) is Number and value.is_known:
            value.value("uses it in a callback")
        elif objects.is_symbolic(value):
            raise refuse(name, "which is traced, and is to be passed as an argument")
        elif (name, type(value)) in changed and session.is_new and session.is_new(value):
            raise refuse(name, "and changes it, though each call makes it afresh")
    why = "which changes afterwards, and is to be passed as an argument"
    cells = ((n, functools.partial(_contents, x)) for n, x in reached if type(x) is types.CellType)
    session.final_checks.append(_change_check(cells, lambda name: refuse(name, why)))


def note_rule(rule: Callable[..., Any]) -> None:
    """For a custom gradient's rule, as it is made."""
    if not _core.is_tracing() or not _core.is_in_branch() or not (session := current_session()):
        return
    site = Site.of_user()

    def refuse(name: str) -> Exception:
        return session.refuse_call(
            f"a gradient rule in a branch or a loop uses {name or 'a value'}, which changes before "
            "the gradient is taken. Give the rule's value a name of its own",
            site,
        )

    session.rule_checks.append(_change_check(_inputs_of(rule), refuse))


def count_rules() -> int:
    return len(session.rule_checks) if (session := current_session()) else 0


def check_rules(first: int) -> None:
    """Comes before a gradient is taken. `first` is `count_rules()` from when recording began."""
    if session := current_session():
        for check in session.rule_checks[first:]:
            check()


def call_to_differentiate(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """For a function whose gradient is taken as soon as it returns."""
    first = count_rules()
    result = fn(*args, **kwargs)
    check_rules(first)
    return result
