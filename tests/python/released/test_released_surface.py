"""Programs and commands written for release 0.1.0 still find what they use."""

import argparse
import importlib
from types import SimpleNamespace

import pytest
import released_surface as surface

import plait


def test_python_names_take_the_released_calls():
    snapshot = surface.read_snapshot("python.txt")
    if not surface.HAS_KERAS:
        snapshot = {k: v for k, v in snapshot.items() if not k.startswith(surface.KERAS_MODULES)}
    modules = {
        name: importlib.import_module(name) for name in snapshot if snapshot[name] == "module"
    }
    assert surface.broken_names(snapshot, modules | surface.examples()) == []


def test_the_command_line_takes_the_released_arguments():
    snapshot = surface.read_snapshot("command_line.txt")
    assert surface.broken_commands(snapshot, surface.plait_parser()) == []


@pytest.mark.parametrize(
    ("old", "new", "compatible"),
    [
        ("(a, b=1)", "(a, b=1, c=None, *args, d=2, **more)", True),
        ("(a, b)", "(a, b=1)", True),
        ("(a, /)", "(x)", True),
        ("(a, *, b=1, c=2)", "(a, c=2, *, b=1)", True),
        ("(*args, **options)", "(*values, device=None, **more)", True),
        ("(a, b=1)", "(a)", False),
        ("(a, b=1)", "(a, c=1)", False),
        ("(a, b=1)", "(a, b=2)", False),
        ("(a, b=None)", "(a, b)", False),
        ("(a, b)", "(b, a)", False),
        ("(a, b=1)", "(a, c=0, b=1)", False),
        ("(a, b=1)", "(a, *, b=1)", False),
        ("(a)", "(a, /)", False),
        ("(a)", "(a, b)", False),
        ("(a)", "(a, *, b)", False),
        ("(*, a=1)", "(a=1, /)", False),
        ("(*args)", "(a=1, *args)", False),
        ("(a, *args)", "(a)", False),
        ("(a, **options)", "(a)", False),
    ],
)
def test_only_compatible_signatures_are_accepted(old, new, compatible):
    assert surface.accepts_calls(new, old) == compatible


class Sample:
    size = property(lambda self: 1)


@pytest.mark.parametrize(
    "snapshot",
    [
        {"m.gone": "attribute"},
        {"m.limit": "= 4"},
        {"m.limit": "()"},
        {"m.Sample": "class ValueError"},
        {"m.Sample.size": "settable"},
        {"m.Sample.__eq__": "(self, value, /)"},
        {"m.Tensor.shape": "attribute", "m.Sample": "like m.Tensor"},
        {"m.gelu": "(x, approximate=False)"},
        {"m.gelu": "(x, approximate=True) or (x, y)"},
    ],
)
def test_a_removed_or_changed_name_is_reported(snapshot):
    module = SimpleNamespace(limit=3, Sample=Sample, Tensor=plait.Tensor, gelu=plait.nn.gelu)
    assert len(surface.broken_names(snapshot, {"m": module})) == 1


def parser_with(flags):
    parser = argparse.ArgumentParser()
    command = parser.add_subparsers().add_parser("demo")
    for flag, settings in flags.items():
        command.add_argument(flag, **settings)
    return parser


@pytest.mark.parametrize(
    ("flags", "broken"),
    [
        ({"--steps": {"default": 2}, "--device": {}}, 0),
        ({}, 1),
        ({"--steps": {"default": 3}}, 1),
        ({"--steps": {"default": 2, "nargs": 2}}, 1),
        ({"--steps": {"default": 2}, "--device": {"required": True}}, 1),
        ({"--steps": {"default": 2}, "file": {}}, 1),
    ],
)
def test_only_optional_arguments_may_be_added_to_a_command(flags, broken):
    snapshot = surface.command_line(parser_with({"--steps": {"default": 2}}))
    assert len(surface.broken_commands(snapshot, parser_with(flags))) == broken
