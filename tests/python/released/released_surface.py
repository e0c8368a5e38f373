"""Describes plait's Python names and command line, and compares them with a snapshot.

A snapshot has a name and its description on each line:

    plait.sum (a, axis=None)           a signature; overloads are separated by " or "
    plait.DataWarning class Warning    a class, and the built-in or Keras classes that it is
    plait.data.AUTOTUNE = -1           a constant
    plait.Tensor.shape attribute       anything else; `settable` if it is a property with a setter
    plait.tf.Tensor like plait.Tensor  it has all that the snapshot lists for that name
"""

import argparse
import ast
import importlib
import inspect
import re
import sys
import tempfile
import types
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import plait
import plait.cli

HERE = Path(__file__).parent
KERAS_MODULES = ("plait.keras", "plait.estimator", "plait.feature_column", "plait.tf")
HAS_KERAS = sys.version_info >= (3, 11)
POSITIONAL = ("positional-only", "positional")
VARIADIC = ("*", "**")


def read_snapshot(file):
    lines = (HERE / file).read_text().splitlines()
    return dict(line.partition(" ")[::2] for line in lines)


def examples():
    """Instances, which show the attributes that a class does not, and the classes with no name."""

    def double(x):
        return x * 2

    x = plait.ones(2)
    traced = plait.function(double)
    traced(x)
    with plait.profile() as profile:
        traced(x)
    with tempfile.TemporaryDirectory() as folder:
        plait.export(double, f"{folder}/f.plait", [plait.TensorSpec((2,))])
        loaded = plait.load(f"{folder}/f.plait")
    benchmark = plait.bench(traced, x, max_time=0.01)
    found = {
        "plait.TensorSpec()": plait.TensorSpec((2,)),
        "plait.bench()": benchmark,
        "plait.bench().memory": benchmark.memory,
        "plait.compare()": plait.compare(double, x, max_time=0.01),
        "plait.distributed.stats()": plait.distributed.stats(),
        "plait.function()": traced,
        "plait.load()": loaded,
        "plait.profile()": profile,
        "plait.stats()": plait.stats(),
    }
    if HAS_KERAS:
        columns = importlib.import_module("plait.feature_column")
        number = columns.numeric_column("x")
        word = columns.categorical_column_with_vocabulary_list("word", ["a"])
        found["plait.feature_column.numeric_column()"] = number
        found["plait.feature_column.categorical_column_with_vocabulary_list()"] = word
        found["plait.feature_column.embedding_column()"] = columns.embedding_column(word, 2)
    return found


def is_literal(value):
    if isinstance(value, tuple | list):
        return all(map(is_literal, value))
    return value is None or type(value) in (bool, int, float, str, bytes)


def spell(value):
    """An expression for a default, which is the same in every process."""
    if is_literal(value):
        return repr(value)
    name = getattr(value, "__name__", None) or getattr(value, "name", None)
    return name if isinstance(name, str) and name.isidentifier() else f"{type(value).__name__}()"


def nanobind_signature(text, defaults):
    # nanobind writes the nth default as \n, or as \=n if that is already its text.
    text = re.sub(
        r"\\(=?)(\d+)",
        lambda match: (str if match[1] else spell)(defaults[int(match[2])]),
        text[text.index("def ") :],
    )
    arguments = ast.parse(f"{text}: ...").body[0].args
    for node in ast.walk(arguments):
        if isinstance(node, ast.arg):
            node.annotation = None
    return f"({ast.unparse(arguments)})"


class Spelled(str):
    __repr__ = str.__str__


def python_signature(function):
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.default is not parameter.empty:
            parameter = parameter.replace(default=Spelled(spell(parameter.default)))
        parameters.append(parameter.replace(annotation=parameter.empty))
    return str(inspect.Signature(parameters))


def signatures(function):
    if overloads := getattr(function, "__nb_signature__", None):
        return [nanobind_signature(text, defaults) for text, _, defaults in overloads]
    try:
        return [python_signature(function)]
    except (TypeError, ValueError):
        return []


class Parameter(NamedTuple):
    name: str
    kind: str
    default: str | None = None


def parameters_of(signature):
    found = ast.parse(f"def f{signature}: ...").body[0].args
    nodes = [*found.posonlyargs, *found.args, *found.kwonlyargs]
    kinds = ["positional-only"] * len(found.posonlyargs) + ["positional"] * len(found.args)
    defaults = [None] * (len(kinds) - len(found.defaults)) + found.defaults + found.kw_defaults
    kinds += ["keyword"] * len(found.kwonlyargs)
    named = [
        Parameter(node.arg, kind, default and ast.unparse(default))
        for node, kind, default in zip(nodes, kinds, defaults, strict=True)
    ]
    rest = {"*": found.vararg, "**": found.kwarg}
    return named + [Parameter(kind, kind) for kind, node in rest.items() if node]


def accepts_calls(new_signature, old_signature):
    """Whether each call that the old signature took means the same under the new."""
    old, new = parameters_of(old_signature), parameters_of(new_signature)
    added = dict(enumerate(new))
    for position, was in enumerate(old):
        if was.kind in POSITIONAL:
            index = position
        else:
            index = next((i for i, now in added.items() if now.name == was.name), None)
        now = added.pop(index, None)
        if now is None or was.default not in (None, now.default):
            return False
        if was.kind == "positional-only":
            if now.kind not in POSITIONAL:
                return False
        elif now.name != was.name or now.kind not in (was.kind, "positional"):
            return False
    # A new positional parameter would take the first of what went to *args.
    before, after = (sum(p.kind in POSITIONAL for p in side) for side in (old, new))
    if Parameter("*", "*") in old and after > before:
        return False
    return all(now.default is not None or now.kind in VARIADIC for now in added.values())


def is_settable(value):
    return not isinstance(value, property) or value.fset is not None


def holds(description, value):
    """Whether `value` still does what a line of a snapshot says."""
    kind, _, rest = description.partition(" ")
    if description.startswith("("):
        current = signatures(value) if callable(value) else []
        overloads = re.split(r" or (?=\()", description)
        return all(any(accepts_calls(new, old) for new in current) for old in overloads)
    if kind == "class":
        return isinstance(value, type) and set(rest.split()) <= {c.__name__ for c in value.__mro__}
    if kind == "=":
        return repr(value) == rest
    if kind == "settable":
        return is_settable(value)
    if kind == "module":
        return isinstance(value, types.ModuleType)
    return kind in ("attribute", "like")


def resolve(name, roots):
    if name in roots:
        return roots[name]
    owner_name, _, last = name.rpartition(".")
    owner = resolve(owner_name, roots)
    exported = getattr(owner, "__all__", [last]) if isinstance(owner, types.ModuleType) else [last]
    if last not in exported and not last.startswith("__"):
        raise AttributeError(f"{last} is not in __all__")
    value = getattr(owner, last)
    # Every class has some of these, such as `__eq__` and `__call__`, from `object` or `type`.
    if isinstance(owner, type) and not any(last in vars(c) for c in owner.__mro__[:-1]):
        raise AttributeError(f"{last} is no longer defined")
    return value


def expanded(snapshot):
    for name, description in snapshot.items():
        if not description.startswith("like "):
            yield name, description
            continue
        original = description.removeprefix("like ")
        for other, text in snapshot.items():
            if other == original or other.startswith(f"{original}."):
                yield name + other.removeprefix(original), text


def broken_names(snapshot, roots):
    """The lines of `snapshot` that no longer hold. Its names start from the keys of `roots`."""
    broken = []
    for name, description in expanded(snapshot):
        try:
            value = resolve(name, roots)
        except AttributeError as error:
            broken.append(f"{name} is missing: {error}")
            continue
        if not holds(description, value):
            now = " or ".join(signatures(value)) or repr(value)
            broken.append(f"{name} was {description}, and is {now}")
    return broken


def plait_parser():
    """The parser that `main` builds, caught as it is about to be used."""

    class Caught(Exception):
        pass

    def catch(parser, *_):
        raise Caught(parser)

    with mock.patch.object(argparse.ArgumentParser, "parse_known_args", catch):
        try:
            plait.cli.main([])
        except Caught as caught:
            return caught.args[0]
    raise AssertionError("plait.cli.main parsed no arguments")


def command_line(parser, path="plait"):
    """A description of each command, flag and positional argument, the last by its position."""
    found = {path: "command"}
    position = 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                found |= command_line(command, f"{path}/{name}")
        elif not isinstance(action, argparse._HelpAction):
            kind = type(action).__name__.strip("_").removesuffix("Action")
            # Python's versions differ on whether a remainder is required.
            required = action.required and action.nargs not in (argparse.REMAINDER, "*")
            need = "required" if required else f"default={action.default!r}"
            position += not action.option_strings
            for name in action.option_strings or [position]:
                found[f"{path}/{name}"] = f"{kind} nargs={action.nargs} {need}"
    return found


def broken_commands(snapshot, parser):
    current = command_line(parser)
    changed = [name for name in snapshot if current.get(name) != snapshot[name]]
    demanded = [
        name
        for name, description in current.items()
        if description.endswith("required")
        and name not in snapshot
        and name.rpartition("/")[0] in snapshot
    ]
    return [
        f"{name} was {snapshot.get(name)}, and is {current.get(name)}"
        for name in changed + demanded
    ]
