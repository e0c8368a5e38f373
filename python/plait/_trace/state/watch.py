"""Watches the attempts at one trace, and then gives its guards and its warnings."""

import contextlib
import functools
import gc
import threading
import types
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from plait import _core
from plait._trace.session import Site
from plait._trace.state import attributes, functions, libraries, objects
from plait._trace.state.changes import Changes, SideEffectWarning, warn_of
from plait._trace.state.observer import Observer
from plait._trace.state.program import Guards, Op, Program, Reach, Subject
from plait._trace.state.record import Moment, Record
from plait._trace.state.snapshot import Snapshot
from plait._trace.state.walk import Walk
from plait._trace.user_code import OWN_PACKAGES, package_of


class _Local(threading.local):
    watch: "Watch | None" = None


_local = _Local()


def current() -> "Watch | None":
    return _local.watch


def _targets(fn: Any, label: str) -> Iterator[tuple[Any, str, Reach]]:
    """The user's objects behind the wrappers around a traced function."""
    kind = type(fn)
    if kind is types.MethodType:
        yield from _targets(fn.__func__, label)
        yield fn.__self__, "self", Reach.NOTHING
    elif kind is functools.partial:
        yield from _targets(fn.func, label)
        for argument in (*fn.args, *fn.keywords.values()):
            yield argument, f"an argument of {label}", Reach.EVERYTHING
    elif kind is weakref.ref:
        yield fn(), "self", Reach.NOTHING
    elif kind is types.FunctionType and package_of(fn.__globals__) in OWN_PACKAGES:
        for cell in fn.__closure__ or ():
            yield from _targets(objects.read(cell, "cell_contents"), label)
    else:
        yield fn, label if kind is types.FunctionType else "self", Reach.NOTHING


def _is_operand(value: object) -> bool:
    return issubclass(type(value), _core.Operand) or hasattr(type(value), "__plait_tensor__")


class Watch:
    """The record spans all attempts, since only the first finds things as the caller left them."""

    def __init__(
        self, fn: Callable[..., Any], leaves: list[tuple[Any, str]], *, is_part: bool = False
    ) -> None:
        """`leaves` are the arguments that are neither tensors nor numbers, with their names. If
        `fn` `is_part` of a trace, the context of the call is left to that trace's watch."""
        self._is_part = is_part
        inner = fn.func if type(fn) is functools.partial else fn
        self._name = name = str(getattr(inner, "__name__", type(inner).__name__))
        self._record = Record()
        self.observer = Observer(self._record)
        self._roots = list(_targets(fn, name))
        self._reachable = [(fn, ""), *leaves, *libraries.roots()]
        self.start = self.snapshot()
        self._probes: dict[Callable[[], object], str] = {}
        self._arguments: list[Any] = []
        self._leaves = leaves
        # Taken now, since the function may change them on its way.
        self._contexts = {lib.context: lib.context() for lib in set(libraries.by_package.values())}
        self._effects: list[tuple[str, Moment]] = []
        self._variables_before = _core.variables_made()
        # Set if the trace is right only for the call that made it, with the line that makes it so.
        self.switch: Moment | None = None
        self.may_catch = False
        self._irreversible: dict[str, None] = {}
        # Each is given the function's result, and gives what the trace returns in its place.
        self.on_return: list[Callable[[Any], Any]] = []
        # Each runs if the attempt fails.
        self.undo: list[Callable[[], object]] = []

    def depend_on(self, probe: Callable[[], object], label: str) -> None:
        """Guards what `probe` gives after the trace. It is kept, and runs before every call."""
        self._probes[probe] = label

    def add_root(self, value: object, label: str) -> None:
        """Guards what is read from `value`, which must outlive the trace."""
        self._roots.insert(0, (value, label, Reach.NOTHING))

    @contextlib.contextmanager
    def attempt(
        self,
        args: Any,
        kwargs: dict[str, Any],
    ) -> Iterator[None]:
        self._arguments = [*args, *kwargs.values()]
        self.on_return.clear()
        for library in set(libraries.by_package.values()):
            library.begin_attempt(self)
        outer, _local.watch = _local.watch, self
        try:
            with self.observer:
                yield
        finally:
            _local.watch = outer

    def snapshot(self) -> Snapshot:
        return Snapshot(self._reachable)

    def rewind(self) -> None:
        """Undoes an attempt that failed, so that whatever follows does not repeat its changes."""
        while self.undo:
            self.undo.pop()()
        record = self._record

        def is_ours(holder: Any, key: Any) -> bool:
            touched = (record.places, record.containers, record.held)
            is_noted = any(id(holder) in each for each in touched) or key in record.loose_writes
            return is_noted or type(holder) is types.CellType or self.start.is_library_state(holder)

        # What another thread has changed meanwhile must stay.
        may_touch = is_ours if threading.active_count() > 1 else lambda holder, key: True
        if self.start.undo(may_touch).wholes:
            irreversible = (
                number for number in self.start.changes().wholes if number in record.held
            )
            self._irreversible |= dict.fromkeys(map(self.start.label_of, irreversible))

    def warn_of_irreversible_changes(self) -> None:
        for label in self._irreversible:
            warnings.warn(
                f"{self._name} changed {label} in an attempt to trace it that failed, and that "
                "cannot be undone. Use it outside the function, and pass in the values.",
                SideEffectWarning,
                stacklevel=6,
            )

    def note_act(self, act: str) -> None:
        """For something that the user's line does now, and that later calls will not."""
        file, line, *_ = Site.of_user()
        self.observer.tick += 1
        self._record.acts.append((act, Moment(file, line, self.observer.tick, False)))

    @property
    def write_count(self) -> int:
        """Grows with each write of the user's code to anything but a local name."""
        return self._record.write_count

    @property
    def has_entered_library(self) -> bool:
        return bool(self._record.library_code)

    @property
    def has_made_variables(self) -> bool:
        return _core.variables_made() != self._variables_before

    def finish(self) -> Guards | None:
        """Lets go of all that the function touched. A variable that it made and did not keep must
        be gone by the end of the trace, which then knows to start it afresh on each call."""
        self.observer.close()
        guards = self._guards(self._record)
        self.may_catch = self._record.may_catch
        self._record = Record()
        self.undo.clear()
        self.on_return.clear()
        if self.has_made_variables:
            gc.collect()
        return guards

    def _guards(self, record: Record) -> Guards | None:
        used = {libraries.by_package[package] for package in record.library_code}
        for library in () if self._is_part else used:
            self.depend_on(library.context, "the context of the call")
        for variable in record.context_variables:
            self.depend_on(functools.partial(variable.get, ...), variable.name)
        program = Program(list(self._probes))
        changes = Changes(record)
        walk = Walk(record, changes, program, self.start)
        for register, (probe, label) in enumerate(self._probes.items()):
            value = self._contexts[probe] if probe in self._contexts else probe()
            walk.expect(register, value, Subject(label, None), Reach.EVERYTHING)
        if self.observer.was_displaced:
            subject = Subject("what a debugger kept it from seeing may have", None)
            program.check(Op.IS_MISSING, program.root(None, subject), subject)
        for root in self._roots:
            walk.add_root(*root)
        self._add_arguments(walk, changes)
        walk.run()
        for library in used:
            named = {
                n
                for p in library.packages
                for c in record.library_code.get(p, ())
                for n in c.co_names
            }
            for module in library.settings:
                functions.visit_settings(walk, module, named)
        while namespaces := [n for n in record.namespaces.values() if not walk.has_seen(n)]:
            for namespace in namespaces:
                functions.visit_globals(walk, namespace)
                walk.run()
        self._effects, self.switch = changes.effects(), changes.switch()
        # An argument that equals an earlier one has no other owner, and may not be allowed to die.
        by_value = (x for x, _ in self._leaves if objects.has_own_equality(type(x)))
        return program.finish([x for x in by_value if walk.has_seen(x) and not _is_operand(x)])

    def _add_arguments(self, walk: Walk, changes: Changes) -> None:
        """The leaves are the caller's own objects. The containers around them are copies."""
        seen = set()
        for leaf, label in self._leaves:
            seen.add(id(leaf))
            walk.add_root(leaf, label)
        pending = list(self._arguments)
        while pending:
            value = pending.pop()
            if id(value) in seen or objects.is_atom(value) or objects.is_symbolic(value):
                continue
            seen.add(id(value))
            kind, holder = type(value), value
            if issubclass(kind, (dict, *objects.COLLECTIONS)):
                pending += objects.items_of(value)
            elif objects.is_namespace(kind):
                holder = objects.attributes_of(value) or value
                fields = objects.slots_of(kind) if holder is value else list(holder)
                pending += [objects.read(holder, name) for name in fields]
            attributes.add_class(walk, value)
            for change in changes.of(holder).values():
                act = f"changes an argument's {kind.__name__}, of which the function has a copy"
                changes.add(act, change.at)

    def warn(self) -> None:
        warn_of(self._name, self._effects)
        self.warn_of_irreversible_changes()


def call_with_guards(fn: Callable[..., Any], call: Callable[[], Any]) -> tuple[Any, Guards | None]:
    """The result of a `call` of `fn` within a trace, and guards on what that alone read."""
    watch = Watch(fn, [], is_part=True)
    with watch.observer:
        result = call()
    return result, watch.finish()
