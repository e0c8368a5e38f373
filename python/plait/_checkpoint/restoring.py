"""Matches saved objects with live ones: now, and as those that are missing get made."""

import atexit
import contextlib
import logging
import weakref
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from typing_extensions import Self

from plait import _core, _units
from plait._checkpoint import objects
from plait._checkpoint.archive import Node
from plait._trace import state
from plait._variables import is_initialized, is_variable, storage_of

# Only `save` makes it, so it may be on one side alone.
COUNTER = "save_counter"


def _listed(paths: Iterable[str]) -> str:
    return _units.first_few(sorted(paths), 8)


def _report(prefix: str, unused: set[str]) -> None:
    if unused:
        logging.getLogger("plait").warning(
            "Nothing took these values of the checkpoint %s: %s. If that is intended, call "
            "expect_partial() on what restore gives.",
            prefix,
            _listed(unused),
        )


class _Progress:
    """Lasts as long as a status, or anything that is awaited, needs it."""

    def __init__(self, prefix: str, unused: set[str]) -> None:
        self.prefix, self.unused = prefix, unused
        self.restored: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.report = weakref.finalize(self, _report, prefix, unused)


class _Awaited(NamedTuple):
    """`node` belongs to what `names` will lead to from `owner`."""

    owner: weakref.ref[Any]
    names: tuple[str, ...]
    node: Node
    progress: _Progress


_awaited: dict[tuple[int, tuple[str, ...]], _Awaited] = {}


def _found(owner: Any, names: tuple[str, ...]) -> Any:
    for name in names:
        owner = objects.parts_of(owner).get(name)
    return None if is_variable(owner) and not is_initialized(owner) else owner


def _places(owner: Any, names: tuple[str, ...]) -> Iterable[tuple[Any, ...]]:
    """The paths from `owner` at which a change may bring what is awaited."""
    if not names:
        return [("_storage",)]
    places: list[tuple[Any, ...]] = []
    if support := objects.keras_support(owner):
        places += [(name,) for name in support.attributes_behind(names[0])]
    path: tuple[Any, ...] = ()
    for name in names:
        key: Any = name
        if isinstance(owner, Mapping):
            key = next((key for key in owner if str(key) == name), name)
        elif objects.is_container(owner) and name.isdecimal():
            key = int(name)
        places.append(path := (*path, key))
        owner = objects.parts_of(owner).get(name)
    return places


def _watch() -> None:
    places = {
        (key[0], path): (each.owner, path)
        for key, each in _awaited.items()
        for path in _places(each.owner(), each.names)
    }
    _core.watch_places(list(places.values()), settle)


def _checked_value(variable: Any, node: Node, prefix: str) -> _core.Tensor:
    storage = storage_of(variable)
    value = _core.as_data(node.value)
    if (value.shape, value.dtype) != (storage.shape, storage.dtype):
        raise ValueError(
            f"restore: {node.path} is {value.dtype}{value.shape} in {prefix}, but the variable is "
            f"{storage.dtype}{storage.shape}."
        )
    return value


def _restore(start: _Awaited, value: Any) -> None:
    """Changes all that matches, or if something does not fit, nothing."""
    progress = start.progress
    values: list[tuple[Any, Node, _core.Tensor]] = []
    states: list[tuple[Any, Node, Any]] = []
    missing: list[_Awaited] = []
    seen: dict[int, Any] = {}
    queue = deque([(start, value)])
    while queue:
        at, x = queue.popleft()
        if id(x) in seen or id(x) in progress.restored:
            continue
        seen[id(x)], node = x, at.node
        if not objects.is_container(x):
            with contextlib.suppress(TypeError):
                at = at._replace(owner=weakref.ref(x), names=())
        if is_variable(x) and node.value is not None:
            if is_initialized(x):
                values.append((x, node, _checked_value(x, node, progress.prefix)))
            else:
                missing.append(at)
        if node.state is not None and (holder := objects.state_holder(x)):
            states.append((x, node, holder))
        parts = objects.parts_of(x) if node.parts else {}
        if (root := objects.root_of(x)) is not None:
            # It may outlive the Checkpoint, and must then still get what it makes.
            rest = {name: saved for name, saved in node.parts.items() if name not in vars(x)}
            own = {name: saved for name, saved in node.parts.items() if name in vars(x)}
            queue.append((at._replace(node=replace(node, parts=rest)), root))
            node = replace(node, parts=own)
        for name, saved in node.parts.items():
            place = at._replace(names=(*at.names, name), node=saved)
            if name in parts:
                queue.append((place, parts[name]))
            else:
                missing.append(place)
    with contextlib.ExitStack() as undo:
        for number, (_, node, holder) in enumerate(states, 1):
            # The last needs no way back: it changes nothing if it fails.
            before = holder._save_state() if number < len(states) else None
            try:
                holder._restore_state(node.state)
            except (ValueError, TypeError, KeyError, OverflowError) as error:
                raise ValueError(f"restore: {node.path} in {progress.prefix}: {error}") from error
            if before is not None:
                undo.callback(holder._restore_state, before)
        undo.pop_all()
    for variable, _, tensor in values:
        storage_of(variable).assign(tensor)
    for x, node, _ in (*values, *states):
        progress.unused.discard(node.path)
        progress.restored[id(x)] = x
    for x in seen.values():
        if support := objects.keras_support(x):
            support.after_restoring(x)
    _awaited.update({(id(each.owner()), each.names): each for each in missing})


def _await_again(key: tuple[int, tuple[str, ...]], each: _Awaited) -> None:
    _awaited[key] = each
    _watch()


def settle() -> None:
    """Restores what has been made since. The extension calls it before a variable is used."""
    if not _awaited:
        return
    _core.watch_places([], settle)
    watch = state.current()
    try:
        with _core.eager_scope():
            for key, each in list(_awaited.items()):
                owner = each.owner()
                value = None if owner is None else _found(owner, each.names)
                if owner is None or value is not None:
                    del _awaited[key]
                if value is not None:
                    if watch is not None:
                        # An attempt at a trace that fails takes back the objects that it made.
                        watch.undo.append(lambda k=key, e=each: _await_again(k, e))  # type: ignore[misc]
                    _restore(each, value)
    finally:
        _watch()


@atexit.register
def _stop_awaiting() -> None:
    """The extension would keep all that is awaited alive beyond the interpreter's end."""
    _awaited.clear()
    _watch()


class Status:
    """What a restore has matched so far. Each method gives the status itself."""

    def __init__(self, root: Any, progress: _Progress | None) -> None:
        self._root, self._progress = root, progress

    def _settled(self) -> _Progress:
        if self._progress is None:
            raise AssertionError("No checkpoint was given, so nothing was restored.")
        settle()
        return self._progress

    def assert_existing_objects_matched(self) -> Self:
        """Raises AssertionError if a variable or an iterator got no value."""
        progress = self._settled()
        left = [
            path
            for path, x, _ in objects.walk(self._root)
            if (is_variable(x) or objects.state_holder(x))
            and id(x) not in progress.restored
            and path != COUNTER
        ]
        if left:
            raise AssertionError(f"{progress.prefix} has no value for {_listed(left)}.")
        return self

    def assert_consumed(self) -> Self:
        """Raises it also if nothing has taken one of the saved values."""
        self.assert_existing_objects_matched()
        if unused := self._settled().unused:
            raise AssertionError(f"Nothing has taken the saved values of {_listed(unused)}.")
        return self

    def assert_nontrivial_match(self) -> Self:
        """Raises it if nothing at all was restored."""
        progress = self._settled()
        counter = objects.parts_of(self._root).get(COUNTER)
        if all(x is counter for x in progress.restored.values()):
            raise AssertionError(f"Nothing matches what is in {progress.prefix}.")
        return self

    def expect_partial(self) -> Self:
        """Silences the warning about saved values that nothing takes."""
        if self._progress is not None:
            self._progress.report.detach()
        return self


def restore(root: Any, nodes: list[Node], prefix: str) -> Status:
    settle()
    held = {node.path for node in nodes if node.value is not None or node.state is not None}
    progress = _Progress(prefix, held - {COUNTER})
    _core.watch_places([], settle)
    try:
        with _core.eager_scope():
            _restore(_Awaited(weakref.ref(root), (), nodes[0], progress), root)
    except BaseException:
        progress.report.detach()
        raise
    finally:
        _watch()
    return Status(root, progress)
