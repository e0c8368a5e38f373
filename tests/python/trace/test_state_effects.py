"""An effect on Python's state warns once, at its line. Building on first use does not."""

import dataclasses
import linecache
import warnings

import pytest
from test_state import PRELUDE, TEN, run  # noqa: F401

import plait

# How the state is made, and a statement that a trace cannot replay.
EFFECTS = {
    "attribute": ("o = Box(n=0)", "o.n += 1"),
    "assignment": ("o = Box(n=0)", "o.n = o.n + 1"),
    "new attribute": ("o = Box()", "o.n = 1"),
    "setattr": ("o = Box(n=0)", "setattr(o, 'n', o.n + 1)"),
    "deletion": ("o = Box(n=0)", "del o.n"),
    "slot": ("class A: __slots__ = ('n',)\no = A(); o.n = 0", "o.n += 1"),
    "class attribute": ("class A: n = 0", "A.n += 1"),
    "through type": ("class A: n = 0\no = A()", "type(o).n = 1"),
    "flag": ("o = Box(first=True)", "o.first = not o.first"),
    "global": ("n = 0", "global n; n += 1"),
    "entry": ("d = {'n': 0}", "d['n'] += 1"),
    "counter": ("d = {}", "d['n'] = d.get('n', 0) + 1"),
    "defaultdict": ("d = collections.defaultdict(int)", "d['n'] += 1"),
    "update": ("d = {}", "d.update(n=1)"),
    "append": ("a = []", "a.append(1)"),
    "nested append": ("d = {'a': []}", "d.setdefault('a', []).append(1)"),
    "item": ("a = [0]", "a[0] += 1"),
    "set": ("s = set()", "s.add(len(s))"),
    "array": ("a = np.zeros(2)", "a[:] += 1"),
    "array as out": ("a = np.zeros(2)", "np.add(a, 1, out=a)"),
    "tensor": ("o = Box(last=None)", "o.last = x * 2"),
    "tensor in a list": ("a = []", "a.append(x)"),
    "np.random": ("", "x = x + np.random.rand()"),
    "generator": ("rng = np.random.default_rng(0)", "x = x + rng.normal()"),
    "unseeded generator": ("", "x = x + np.random.default_rng().normal()"),
    "random": ("import random", "x = x + random.random()"),
    "imported draw": ("from random import gauss", "x = x + gauss(0, 1)"),
    "clock": ("import time", "x = x + time.perf_counter()"),
    "date": ("import datetime", "x = x + datetime.datetime.now().second"),
    "iterator": ("it = iter(range(99))", "x = x + next(it)"),
    "generator function": ("it = (i for i in range(99))", "x = x + next(it)"),
}

# How the state is made, and the lines of a function that builds it.
BUILDS = {
    "variable": ("o = Box(v=None)", "if o.v is None: o.v = plait.Variable(2.0)", "x * o.v"),
    "hasattr": ("o = Box()", "if not hasattr(o, 'v'): o.v = plait.Variable(2.0)", "x * o.v"),
    "global": ("v = None", "global v\n    if v is None: v = plait.Variable(2.0)", "x * v"),
    "flag": (
        "o = Box(ready=False, count=0)",
        "if not o.ready:\n        o.v = plait.Variable(np.float32(np.random.rand() // 1 + 2))\n"
        "        o.count += 1\n        o.ready = True",
        "x * o.v",
    ),
    "slots": ("d = {}", "if 'm' not in d: d['m'] = plait.Variable(2.0)", "x * d['m']"),
    "list": ("a = []", "if not a: a.append(plait.Variable(2.0))", "x * a[0]"),
    "object": ("o = Box(part=None)", "if o.part is None: o.part = Box(k=2)", "x * o.part.k"),
    "cached property": (
        "class A:\n k = functools.cached_property(lambda s: 2)\no = A()",
        "pass",
        "x * o.k",
    ),
    "restored": ("o = Box(k=1)", "o.k = 2; y = x * o.k; o.k = 1", "y"),
    "own objects": ("", "o = Box(a=[]); o.a.append(2); o.n = next(iter(o.a))", "x * o.n"),
    "seeded generator": ("", "rng = np.random.default_rng(0)", "x * int(rng.integers(2, 3))"),
}


def warnings_of(call, times=6):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(times):
            call()
    return caught


@pytest.mark.parametrize("kind", EFFECTS)
def test_an_effect_warns_once_at_its_line_and_traces_once(kind, run):  # noqa: F811
    setup, statement = EFFECTS[kind]
    head = f"{setup}\n@plait.function\ndef f(x):\n"
    f = run(f"{head}    {statement}\n    return x + 1\n")["f"]
    (warning,) = warnings_of(lambda: f(TEN))
    line = (PRELUDE + head).count("\n") + 1
    assert warning.category is plait.SideEffectWarning
    assert warning.filename.endswith("program.py") and warning.lineno == line
    assert f"program.py:{line} " in str(warning.message)
    assert f.trace_count == 1


@pytest.mark.parametrize("kind", BUILDS)
def test_building_on_first_use_gives_no_warning(kind, run):  # noqa: F811
    setup, statement, result = BUILDS[kind]
    f = run(f"{setup}\n@plait.function\ndef f(x):\n    {statement}\n    return {result}\n")["f"]
    assert [str(warning.message) for warning in warnings_of(lambda: f(TEN))] == []
    # Only its source can show that the branch does nothing that later calls must skip.
    is_unproven = statement.count("if ") > 0 and not linecache.getlines(
        f.__wrapped__.__code__.co_filename
    )
    assert (float(f(TEN)), f.trace_count) == (20, 2 if is_unproven else 1)


def test_a_counter_does_not_make_two_traces_spoil_each_other():
    count = 0

    @plait.function
    def f(x):
        nonlocal count
        count += 1
        return x + 1

    caught = warnings_of(lambda: (f(TEN), f(plait.ones((2, 2)))))
    assert {str(warning.message).split(". ")[0].split(" ", 1)[1] for warning in caught} == {
        "changes count"
    }
    assert f.trace_count == 2


@dataclasses.dataclass
class Tally:
    n: int


@pytest.mark.parametrize(
    ("argument", "change"),
    [
        ([1], lambda a: a.append(2)),
        ({"a": [1]}, lambda d: d["a"].clear()),
        ({"a": 1}, lambda d: d.pop("a")),
        (Tally(1), lambda t: setattr(t, "n", 2)),
    ],
)
def test_changing_an_argument_warns(argument, change):
    f = plait.function(lambda x, given: (change(given), x + 1)[1])
    (warning,) = warnings_of(lambda: f(TEN, argument))
    assert "of which the function has a copy" in str(warning.message)
    assert (warning.filename, warning.lineno) == (__file__, change.__code__.co_firstlineno)


def test_a_trace_that_takes_several_attempts_acts_and_warns_once():
    calls = []

    @plait.function
    def f(x, n):
        calls.append(1)
        parts = []
        for i in range(n):
            parts.append(x * i)
        return sum(parts)

    (warning,) = warnings_of(lambda: f(TEN, 3))
    assert "changes calls" in str(warning.message)
    assert len(calls) == 1 and f.trace_count == 1


def test_a_counter_in_a_staged_loop_warns_and_leaves_the_function_usable():
    tally = Tally(0)

    @plait.function
    def f(x, n):
        for _ in range(n):
            tally.n += 1
            x = x + 1
        return x

    (warning,) = warnings_of(lambda: f(TEN, 3))
    assert "tally.n" in str(warning.message)
    assert (float(f(TEN, 5)), f.trace_count) == (15, 1)
