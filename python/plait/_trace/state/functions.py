"""Guards what a function brings with it: its code, defaults, cells and globals."""

import types
from typing import TYPE_CHECKING, Any

from plait._trace.state import containers, objects
from plait._trace.state.changes import Change
from plait._trace.state.program import Op, Reach, Source, Subject
from plait._trace.state.record import Touch

if TYPE_CHECKING:
    from plait._trace.state.walk import Walk


def _last_line(code: types.CodeType) -> int:
    inner = [_last_line(c) for c in code.co_consts if isinstance(c, types.CodeType)]
    return max(code.co_firstlineno, *inner, *(line or 0 for _, _, line in code.co_lines()))


def visit_function(walk: "Walk", function: Any, source: Source, subject: Subject) -> None:
    code = function.__code__
    if not objects.is_user_module(function.__globals__.get("__name__")):
        return
    walk.field(function, source(), "__code__", subject, Reach.NOTHING)
    for name in ("__defaults__", "__kwdefaults__"):
        if getattr(function, name):
            label = f"the defaults of {code.co_name}"
            walk.field(function, source(), name, Subject(label, subject.at), Reach.ITEMS)
    if id(function.__globals__) in walk.record.namespaces and not objects.module_of(
        function.__globals__
    ):
        visit_globals(walk, function.__globals__, function)
    for index, name in enumerate(code.co_freevars):
        lines = walk.record.cells.get((code.co_filename, name), {})
        own = range(code.co_firstlineno, _last_line(code) + 1)
        touches = [touch for line, touch in lines.items() if line in own]
        cell = function.__closure__[index]
        if not touches:
            continue
        value, first = objects.read(cell, "cell_contents"), touches[0]
        written = next((touch.written for touch in touches if touch.written), None)
        if written is not None and not objects.is_same(value, first.before):
            touch = Touch(cell, first.before, first.first, first.is_tested, written)
            if walk.changes.is_effect(Change(touch, value), name, name):
                walk.seen[id(cell)] = cell, None, Reach.NOTHING
        walk.cells.append((function, source, index, Subject(name, first.first)))


def visit_cell(walk: "Walk", function: Any, source: Source, index: int, subject: Subject) -> None:
    cell = function.__closure__[index]
    if not walk.has_seen(cell):
        walk.seen[id(cell)] = cell, None, Reach.NOTHING
        closure = walk.program.load(Op.FIELD, source(), subject, "__closure__")
        register = walk.program.load(Op.ITEM, closure, subject, count=index)
        walk.field(cell, register, "cell_contents", subject, Reach.NOTHING)


def visit_globals(walk: "Walk", namespace: dict[str, Any], function: Any = None) -> None:
    if walk.has_seen(namespace):
        return
    walk.seen[id(namespace)] = namespace, None, Reach.NOTHING
    subject, program = Subject("", None), walk.program
    if (module := objects.module_of(namespace)) is not None:
        register = program.load(Op.ATTRIBUTES, program.root(module, subject), subject)
    elif function is not None:
        register = program.load(Op.FIELD, program.root(function, subject), subject, "__globals__")
    else:
        register = program.root(namespace, subject)
    loose = walk.record.loose_reads if objects.is_user_module(namespace.get("__name__")) else {}
    names: dict[str, Any] = {
        name: at for name, at in loose.items() if name in namespace and walk.has_seen(module)
    }
    if id(namespace) in walk.record.whole:
        # Any global may have been read, but those of Python's own are no settings.
        names = {name: None for name in namespace if not name.startswith("__")}
    containers.visit_dict(walk, namespace, register, subject, Reach.NOTHING, names, "{}{}")


def visit_settings(walk: "Walk", module: types.ModuleType, named: set[str]) -> None:
    values = vars(module).items()
    if names := {name: None for name, value in values if name in named and objects.is_atom(value)}:
        subject = Subject(module.__name__, None)
        register = walk.program.load(Op.ATTRIBUTES, walk.program.root(module, subject), subject)
        containers.visit_dict(walk, vars(module), register, subject, Reach.NOTHING, names, "{}.{}")
