"""What a callback takes from the function around it, other than as arguments.

A callback runs after the trace has ended. It then finds each name as the trace left it, and not as
it is at that line in the call being made.
"""

import contextlib
import functools
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from plait._trace.numbers import Number
from plait._trace.session import Session, Site
from plait._trace.state import objects
from plait._trace.user_code import is_user_code

# Objects by their names and types, which are the same in each call of the function that makes them.
Labels = set[tuple[str, type]]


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


def _reached_by(fn: Callable[..., Any]) -> list[tuple[str, Any]]:
    """Each with the last name on the way to it."""
    reached: list[tuple[str, Any]] = [("", fn)]
    seen, names = {id(fn)}, set[str]()
    for name, value in reached:
        for own_name, part in _parts_of(value, names):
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


def _has_changed(value: Any, before: list[Any]) -> bool:
    now = _contents(value)
    return len(now) != len(before) or not all(map(objects.is_same, now, before))


@contextlib.contextmanager
def noting_changes(fn: Callable[..., Any], changed: Labels) -> Iterator[None]:
    held = [(name, value, _contents(value)) for name, value in _reached_by(fn)]
    yield
    changed.update((name, type(x)) for name, x, before in held if _has_changed(x, before))


def guard_closure(session: Session, fn: Callable[..., Any], changed: Labels) -> None:
    """Guards the numbers that `fn` can reach, and refuses whatever else could be out of date.
    `changed` is what `fn` was seen to change."""
    site = Site.of_user()

    def refuse(name: str, why: str) -> Exception:
        return session.refuse_call(f"its callback uses {name or 'a value'}, {why}", site)

    for name, value in (reached := _reached_by(fn)):
        if type(value) is Number and value.is_known:
            value.value("uses it in a callback")
        elif objects.is_symbolic(value):
            raise refuse(name, "which is traced, and is to be passed as an argument")
        elif (name, type(value)) in changed and session.is_new and session.is_new(value):
            raise refuse(name, "and changes it, though each call makes it afresh")
    cells = [(name, x, _contents(x)) for name, x in reached if type(x) is types.CellType]

    def check() -> None:
        for name, cell, before in cells:
            if _has_changed(cell, before):
                raise refuse(name, "which changes afterwards, and is to be passed as an argument")

    session.final_checks.append(check)
