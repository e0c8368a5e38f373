"""Finds what a trace changed, and tells building on first use from effects it cannot replay."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from plait import _core
from plait._trace.state import libraries, objects
from plait._trace.state.first_use import branch_at, is_plain_setup
from plait._trace.state.objects import MISSING
from plait._trace.state.record import Moment, Record, Touch, snapshot

# The key of a change to a container as a whole.
ALL = object()
# Deep enough for a dict of lists of objects that hold variables.
_DEEPEST = 4


class SideEffectWarning(RuntimeWarning):
    """A traced function does something in Python that its later calls will not do."""


class Change(NamedTuple):
    touch: Touch
    after: Any

    @property
    def at(self) -> Moment:
        return self.touch.written or self.touch.first


def _parts(value: Any, depth: int = _DEEPEST) -> Iterator[Any]:
    yield value
    kind = type(value)
    if depth > 0 and issubclass(kind, (dict, *objects.COLLECTIONS)):
        inner = objects.items_of(value)
    elif depth > 0 and objects.is_user_class(kind) and libraries.library_of(kind) is None:
        inner = list((objects.attributes_of(value) or {}).values())
    else:
        return
    for item in inner:
        if type(item) not in objects.ATOMS:
            yield from _parts(item, depth - 1)


def _holds_weights(value: Any) -> bool:
    kinds = map(type, _parts(value))
    return any(issubclass(kind, _core.Variable) or libraries.library_of(kind) for kind in kinds)


def _is_first_use(change: Change, key: Any) -> bool:
    before, after = change.touch.before, change.after
    if change.at.is_building:
        return True
    if key is ALL:
        was_empty = type(before) is list and not before
        return was_empty and _holds_weights(after) and not any(map(objects.is_symbolic, after))
    if before is not MISSING and before is not None:
        return False
    if any(map(objects.is_symbolic, _parts(after))):
        return False
    return change.touch.is_tested or _holds_weights(after)


class Changes:
    """Code that finds something unset and then sets it is building, and so is all in between."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._found: dict[int, dict[Any, Change]] = {}
        self._effects: dict[tuple[str, int], tuple[str, Moment]] = {}
        for touch in record.containers.values():
            self._compare_container(touch)
        for holder, touches in record.places.items():
            for key, touch in touches.items():
                after = objects.read(touch.holder, key)
                if not objects.is_same(after, touch.before):
                    self._found.setdefault(holder, {})[key] = Change(touch, after)
        changes = (item for found in self._found.values() for item in found.items())
        self._builds = [change for key, change in changes if _is_first_use(change, key)]
        # From when to when, for what was built outside the trace's own objects.
        self._spans: list[tuple[int, int]] = []
        self._outside: list[tuple[Change, Any]] = []

    def _compare_container(self, touch: Touch) -> None:
        before, after = touch.before, snapshot(touch.holder)
        found = {}
        if type(before) is dict:
            for key in {**before, **after}:
                old, new = before.get(key, MISSING), after.get(key, MISSING)
                if not objects.is_same(old, new):
                    entry = Touch(touch.holder, old, touch.first, written=touch.written)
                    found[key] = Change(entry, new)
        elif type(before) is bytes:
            if before != after:
                found[ALL] = Change(touch, after)
        elif len(before) != len(after) or not all(map(objects.is_same, before, after)):
            found[ALL] = Change(touch, after)
        if found:
            self._found[id(touch.holder)] = found

    def of(self, holder: object) -> dict[Any, Change]:
        return self._found.get(id(holder), {})

    def is_effect(self, change: Change, key: Any, label: str) -> bool:
        """For a change to something outside the trace. An effect is kept for `warn`."""
        self._outside.append((change, key))
        first, last = change.touch.first.tick, change.at.tick
        is_flag = change.touch.is_tested and type(change.after) is bool
        if _is_first_use(change, key):
            if key is ALL or change.touch.written is None:
                self._builds.append(change)
        elif is_flag and (
            str(key).strip("_").endswith(("built", "initialized"))
            or any(first < b.at.tick and _holds_weights(b.after) for b in self._builds)
        ):
            self._builds.append(change)
        elif any(b.touch.first.tick <= last <= b.at.tick for b in self._builds):
            return False
        else:
            is_traced = any(
                type(x) is _core.Tensor and objects.is_symbolic(x) for x in _parts(change.after)
            )
            self.add(
                f"stores a traced tensor in {label}" if is_traced else f"changes {label}", change.at
            )
            return True
        self._spans.append((first, last))
        return False

    def switch(self) -> Moment | None:
        """Where the trace chose its way by something that it then set, so that the next call will
        go another way."""
        keys = {key for _, key in self._outside}
        for change, _ in self._outside:
            touch = change.touch
            is_build = any(change is build for build in self._builds)
            # What a library sets for itself, such as a cached property, is no choice of the user's.
            if (
                touch.written is None
                or touch.first.is_building
                or not (is_build or type(touch.before) is bool)
            ):
                continue
            branch = branch_at(touch.first)
            if is_build if branch is None else not is_plain_setup(branch, keys):
                return touch.first
        return None

    def add(self, act: str, at: Moment) -> None:
        if not at.is_building:
            self._effects[act, at.tick] = act, at

    def effects(self) -> list[tuple[str, Moment]]:
        """One for each line."""
        lines: dict[str, tuple[str, Moment]] = {}
        for act, at in sorted(
            [*self._record.acts, *self._effects.values()], key=lambda e: e[1].tick
        ):
            if not at.is_building and not any(a <= at.tick <= b for a, b in self._spans):
                lines.setdefault(str(at), (act, at))
        return list(lines.values())


def warn_of(name: str, effects: list[tuple[str, Moment]]) -> None:
    for act, at in effects:
        warnings.warn_explicit(
            f"{at} {act}. That happens only while {name} is traced, and not on its later "
            "calls. Do it outside the function and pass in or return the value, or use a "
            "plait.Variable or plait.random.",
            SideEffectWarning,
            at.file,
            at.line,
            module=at.file,
        )
