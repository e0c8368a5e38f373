"""All the Python state that some code can reach, kept so that its changes can be found and undone.

Cells, dicts, lists, attributes and slots have *places*, which can be written one by one. Any other
object is compared as a whole, down to its own bytes, so no kind of change goes unseen for want of
a rule.
"""

import collections
import gc
import operator
import sys
import types
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from plait._trace.state import contents, libraries, objects
from plait._trace.state.objects import MISSING
from plait._trace.user_code import OWN_PACKAGES, RESULT, is_user_code, package_of

# Where wrappers that are not looked into keep what they wrap.
_WRAPPED = ("__wrapped__", "__self__", "_function")
_BUILT_FLAGS = ("built", "_built")


class Place(NamedTuple):
    """The holder goes by its id."""

    holder: int
    key: Hashable


class _Reached(NamedTuple):
    value: Any
    # The id of what it was reached from, and the attribute or the key that leads from there.
    parent: int
    step: Any
    # The attributes of the library's object that it is a part of, if that is yet to be built.
    unbuilt: dict[str, Any] | None


class _Attribute(str):
    __slots__ = ()


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if type(constant) is str:
            yield constant
        elif type(constant) is types.CodeType:
            yield from _names_in(constant)


def _is_built(attributes: dict[str, Any]) -> bool:
    return all(attributes.get(flag, True) for flag in _BUILT_FLAGS)


class Snapshot:
    def __init__(self, roots: Iterable[tuple[Any, str]], *, only_data: bool = False) -> None:
        """With `only_data` it stops at code and at libraries' objects, and cannot undo."""
        self._only_data = only_data
        self._reached: dict[int, _Reached] = {}
        self._entries: dict[int, dict[Any, Any]] = {}
        self._wholes: dict[int, Any] = {}
        # By the id of a dict of attributes, whose they are.
        self._owners: dict[int, Any] = {}
        # A module is followed only through the names that the user's code mentions.
        self._names: set[str] = set()
        self._namespaces: list[dict[str, Any]] = []
        self._pending = collections.deque(
            _Reached(x, 0, _Attribute(name), None) for x, name in roots
        )
        while self._pending:
            while self._pending:
                found = self._pending.popleft()
                if id(found.value) not in self._reached:
                    self._reached[id(found.value)] = found
                    self._visit(found.value, found.unbuilt)
            self._follow_names()

    def __contains__(self, value: object) -> bool:
        return id(value) in self._reached

    def has_id(self, number: int) -> bool:
        return number in self._reached

    def __iter__(self) -> Iterator[Any]:
        return (found.value for found in self._reached.values())

    def _add(self, parent: Any, steps: Iterable[tuple[Any, Any]], unbuilt: Any = None) -> None:
        reached, inert = self._reached, contents.INERT
        self._pending += [
            _Reached(value, id(parent), step, unbuilt)
            for step, value in steps
            if type(value) not in inert and id(value) not in reached
        ]

    def _hold(self, holder: Any) -> dict[Any, Any]:
        entries = self._entries[id(holder)] = self._read(holder)
        return entries

    def _read(self, holder: Any) -> dict[Any, Any]:
        entries = contents.entries_of(holder)
        library = libraries.library_of(type(self._owners.get(id(holder))))
        for name in library.unwatched & entries.keys() if library else ():
            del entries[name]
        return entries

    def _visit(self, value: Any, unbuilt: dict[str, Any] | None) -> None:
        kind = type(value)
        role = contents.role_of(kind)
        is_library = libraries.library_of(kind) is not None
        if role is contents.Role.INERT or (self._only_data and is_library):
            return
        if role is contents.Role.CODE:
            return None if self._only_data else self._visit_code(value)
        attributes = objects.attributes_of(value)
        if role is contents.Role.WRAPPER:
            return self._add(value, ((None, (attributes or {}).get(name)) for name in _WRAPPED))
        if objects.is_user_class(kind):
            self._add(value, [(None, kind)])
            unbuilt = unbuilt if is_library else None
        if attributes is not None:
            if is_library and any(flag in attributes for flag in _BUILT_FLAGS):
                unbuilt = None if _is_built(attributes) else attributes
            self._add_attributes(value, attributes, unbuilt)
        if role is contents.Role.PLACES:
            entries = self._hold(value)
            is_named = not issubclass(kind, dict | list | types.CellType)
            self._add(
                value,
                ((_Attribute(k), v) for k, v in entries.items()) if is_named else entries.items(),
                unbuilt,
            )
        elif role is contents.Role.WHOLE:
            self._wholes[id(value)] = contents.save(value, to_restore=not self._only_data)
        if role is not contents.Role.PLACES or issubclass(kind, dict):
            self._add(value, ((None, part) for part in _parts_of(value, role)), unbuilt)

    def _add_attributes(self, owner: Any, attributes: dict[str, Any], unbuilt: Any) -> None:
        self._reached[id(attributes)] = _Reached(attributes, id(owner), None, unbuilt)
        self._owners[id(attributes)] = owner
        entries = self._hold(attributes)
        self._add(owner, ((_Attribute(name), part) for name, part in entries.items()), unbuilt)

    def _visit_code(self, value: Any) -> None:
        if issubclass(type(value), type):
            if objects.is_user_class(value):
                members = self._hold(value).items()
                self._add(value, [(_Attribute(name), member) for name, member in members])
                self._add(value, [(None, base) for base in value.__bases__])
        elif issubclass(type(value), types.ModuleType):
            if value is not sys and package_of(vars(value)) not in OWN_PACKAGES:
                self._add_namespace(vars(value), value)
        else:
            code = value.__code__
            names = ("the result" if name == RESULT else name for name in code.co_freevars)
            self._add(None, zip(map(_Attribute, names), value.__closure__ or (), strict=True))
            if is_user_code(code.co_filename, value.__globals__):
                self._names.update(_names_in(code))
                self._add_namespace(value.__globals__, None)
                self._add(value, [(None, value.__defaults__), (None, value.__kwdefaults__)])
                self._add_attributes(value, vars(value), None)

    def _add_namespace(self, namespace: dict[str, Any], module: Any) -> None:
        if id(namespace) not in self._entries:
            self._reached[id(namespace)] = _Reached(namespace, id(module), None, None)
            self._owners[id(namespace)] = module
            self._hold(namespace)
            self._namespaces.append(namespace)

    def _follow_names(self) -> None:
        is_computed = not self._names.isdisjoint(("globals", "eval", "exec"))
        for namespace in self._namespaces:
            is_open = is_computed and objects.is_user_module(namespace.get("__name__"))
            names = (
                sorted(n for n in namespace if n[:2] != "__")
                if is_open
                else sorted(self._names & namespace.keys())
            )
            self._add(namespace, ((_Attribute(name), namespace[name]) for name in names))
        # The code may import these itself.
        imported = filter(objects.is_user_module, sorted(self._names & sys.modules.keys()))
        self._add(None, ((_Attribute(name), sys.modules[name]) for name in imported))

    # What it holds

    def label_of(self, value_id: int) -> str:
        """How the user would write it."""
        found = self._reached.get(value_id)
        if found is None:
            return ""
        before = self.label_of(found.parent)
        if type(found.step) is _Attribute:
            return f"{before}.{found.step}".lstrip(".")
        return before if found.step is None else f"{before}[{objects.describe(found.step)}]"

    def name_of(self, place: Place) -> str:
        holder, label = self._reached[place.holder].value, self.label_of(place.holder)
        if type(holder) is types.CellType:
            return label
        if place.holder in self._owners or not issubclass(type(holder), dict | list):
            return f"{label}.{place.key}".lstrip(".")
        return f"{label}[{objects.describe(place.key)}]"

    def is_ordered(self, place: Place) -> bool:
        """Whether it is an entry of a dict, and not a name, an attribute or an item."""
        is_dict = issubclass(type(self._reached[place.holder].value), dict)
        return is_dict and place.holder not in self._owners

    def is_setting(self, place: Place) -> bool:
        """Whether it is an attribute that a library reads for itself."""
        kind: type = type(self._owners.get(place.holder))
        return libraries.library_of(kind) is not None and place.key in libraries.vocabulary(kind)

    def is_library_state(self, holder: Any) -> bool:
        """Whether it is the attributes of a library's object, or a container among them."""
        owner = self._reached.get(self._reached[id(holder)].parent, [None])[0]
        return libraries.library_of(type(owner)) is not None

    def before(self, place: Place) -> Any:
        return self._entries[place.holder].get(place.key, MISSING)

    def write(self, values: dict[Place, Any]) -> None:
        for place, value in values.items():
            contents.write(self._reached[place.holder].value, place.key, value)

    # What has changed

    def changes(self) -> "Diff":
        found = Diff({}, [], False)
        has_built = False
        for number, before in self._entries.items():
            holder, _, _, unbuilt = self._reached[number]
            now = self._read(holder)
            if (
                len(now) == len(before)
                and _all_same(now.values(), before.values())
                and _same_keys(now, before)
            ):
                continue
            if unbuilt is not None and _is_built(unbuilt):
                has_built = True
            elif self._is_reshaped(holder, before, now):
                found.wholes.append(number)
            else:
                found.places.update(self._changed_places(holder, before, now))
        for number, saved in self._wholes.items():
            value, _, _, unbuilt = self._reached[number]
            if not contents.is_as_saved(value, saved, not self._only_data) and not (
                unbuilt is not None and _is_built(unbuilt)
            ):
                found.wholes.append(number)
        return found._replace(has_built=has_built)

    def _is_reshaped(self, holder: Any, before: dict[Any, Any], now: dict[Any, Any]) -> bool:
        if issubclass(type(holder), list):
            return len(now) != len(before)
        # New entries at the end can be written again in their order. Removed ones cannot.
        return self.is_ordered(Place(id(holder), None)) and not (
            len(now) >= len(before) and _same_keys(now, before)
        )

    def _changed_places(
        self, holder: Any, before: dict[Any, Any], now: dict[Any, Any]
    ) -> Iterator[tuple[Place, Any]]:
        is_code = issubclass(type(holder), type) or any(
            holder is known for known in self._namespaces
        )
        for key in before | now:
            value = now.get(key, MISSING)
            # Python keeps notes of its own there, and adds a module when it is first imported.
            is_pythons = is_code and (key[:2] == "__" or type(value) is types.ModuleType)
            if not is_pythons and not objects.is_same(value, before.get(key, MISSING)):
                yield Place(id(holder), key), value

    def undo(self, may_touch: Callable[[Any, Any], bool] = lambda holder, key: True) -> "Diff":
        """Puts back what it can, but for what libraries have built. Gives what had changed."""
        changes = self.changes()
        for number in changes.wholes:
            value = self._reached[number].value
            if not may_touch(value, MISSING):
                continue
            if number in self._entries:
                contents.refill(value, self._entries[number])
            else:
                contents.restore(value, self._wholes[number])
        touched = (p for p in changes.places if may_touch(self._reached[p.holder].value, p.key))
        self.write({place: self.before(place) for place in touched})
        return changes


class Diff(NamedTuple):
    # With their new values.
    places: dict[Place, Any]
    # The ids of what changed in some other way.
    wholes: list[int]
    # Whether a library's object was built. What changed in it is in neither of those.
    has_built: bool


def _all_same(a: Iterable[Any], b: Iterable[Any]) -> bool:
    return all(map(operator.is_, a, b))


def _same_keys(a: Iterable[Any], b: Iterable[Any]) -> bool:
    return _all_same(a, b) or all(map(objects.is_same, a, b))


def _parts_of(value: Any, role: contents.Role) -> Iterable[Any]:
    """What it refers to other than through its places."""
    kind = type(value)
    if issubclass(kind, dict):
        return list(dict.keys(value))
    if issubclass(kind, weakref.ref):
        return [weakref.ref.__call__(value)]
    if kind in weakref.ProxyTypes:
        return [objects.unproxied(value)]
    if issubclass(kind, objects.BUFFERS):
        return contents.parts_of_buffer(value)
    return (
        gc.get_referents(value)
        if role is contents.Role.WHOLE or issubclass(kind, objects.COLLECTIONS)
        else ()
    )
