"""A trace is used only while the Python state that it read is as it was."""

# Each case of a table has one line.
# ruff: noqa: E501

import collections
import dataclasses
import functools
import gc
import sys
import threading
import types
import weakref

import numpy as np
import pytest

import plait

pytestmark = pytest.mark.filterwarnings("error")

TEN = plait.asarray(10.0)

PRELUDE = """
import collections, dataclasses, functools, os, threading, types
import numpy as np
import plait
class Box:
    def __init__(self, **values):
        vars(self).update(values)
"""

# How the state is made, an expression that is worth k, and how k is set.
READS = {
    "global": ("g = 2", "g", "g = k"),
    "attribute": ("o = Box(k=2)", "o.k", "o.k = k"),
    "rebound object": ("o = Box(inner=Box(k=2)); kept = {2: o.inner, 5: Box(k=5)}", "o.inner.k", "o.inner = kept[k]"),
    "class attribute": ("class A: k = 2\no = A()", "o.k", "A.k = k"),
    "base attribute": ("class A: k = 2\nclass B(A): pass", "B.k", "A.k = k"),
    "metaclass with its own __dict__": ("class M(type): __dict__ = property(lambda c: {})\nclass A(metaclass=M): k = 2\no = A()", "o.k", "A.k = k"),
    "comprehension in eval": ("a = [{'o': Box(k=2)}]", "eval('[d[\"o\"].k for d in a]', {'a': a})[0]", "a[0]['o'].k = k"),
    "comprehension in eval with locals": ("a = [{'k': [2]}]", "eval('[d[\"k\"][0] for d in a]', {}, {'a': a})[0]", "a[0]['k'][0] = k"),
    "comprehension in a class": ("a = [[2]]\ndef read():\n    class A: v = [b[0] for b in a]\n    return A.v[0]", "read()", "a[0][0] = k"),
    "hidden class attribute": ("class A: k = 2\no = A()", "o.k", "o.k = k\nif k == 2: del o.k"),
    "through type": ("class A: k = 2\no = A()", "type(o).k", "A.k = k"),
    "slot": ("class A: __slots__ = ('k',)\no = A(); o.k = 2", "o.k", "o.k = k"),
    "property": ("class A:\n k = property(lambda s: s._k)\no = A(); o._k = 2", "o.k", "o._k = k"),
    "after a property": ("class A:\n p = property(lambda s: s._p)\no = A(); o._p = Box(k=2)", "o.p.k", "o._p.k = k"),
    "after a call": ("o = Box(k=2)\ndef get(): return o", "get().k", "o.k = k"),
    "__getattr__": ("class A:\n def __getattr__(s, n): return s.d[n]\no = A(); o.d = {'k': 2}", "o.k", "o.d['k'] = k"),
    "getattr": ("o = Box(k=2); name = 'k'", "getattr(o, name)", "o.k = k"),
    "computed name": ("o = Box(k1=2); i = 1", "getattr(o, f'k{i}')", "o.k1 = k"),
    "missing attribute": ("o = Box()", "getattr(o, 'k', 2)", "o.k = k\nif k == 2: del o.k"),
    "vars": ("o = Box(k=2)", "sum(vars(o).values())", "o.k = k"),
    "namespace": ("o = types.SimpleNamespace(k=2)", "o.k", "o.k = k"),
    "asdict": ("A = dataclasses.make_dataclass('A', ['k']); o = A(2)", "dataclasses.asdict(o)['k']", "o.k = k"),
    "module": ("m = types.ModuleType('settings'); m.k = 2", "m.k", "m.k = k"),
    "thread local": ("o = threading.local(); o.k = 2", "o.k", "o.k = k"),
    "cell": ("def make(c):\n return lambda: c\nget = make(2)", "get()", "get.__closure__[0].cell_contents = k"),
    "default": ("def get(k=2): return k", "get()", "get.__defaults__ = (k,)"),
    "mutable default": ("d = {'k': 2}\ndef get(*, c=d): return c['k']", "get()", "d['k'] = k"),
    "function": ("kept = {2: lambda: 2, 5: lambda: 5}; get = kept[2]", "get()", "get = kept[k]"),
    "method": ("kept = {2: lambda s: 2, 5: lambda s: 5}\nclass A: get = kept[2]\no = A()", "o.get()", "A.get = kept[k]"),
    "super": ("class A:\n def get(s): return s.k\nclass B(A):\n def get(s): return super().get()\no = B(); o.k = 2", "o.get()", "o.k = k"),
    "attribute of super": ("class A: k = 2\nclass B(A):\n def get(s): return super().k\no = B()", "o.get()", "A.k = k"),
    "entry as attribute": ("class A(dict): __getattr__ = dict.__getitem__\no = A(k=2)", "o.k", "o['k'] = k"),
    "entry through super": ("class A(dict):\n def __getattr__(s, n): return super().get(n)\no = A(k=2)", "o.k", "o['k'] = k"),
    "method of a dict's subclass": ("class A(dict): pass\no = A(k=2)", "o.get('k') * len(o.values())", "o['k'] = k"),
    "property in C": ("import operator\nclass A: k = property(operator.attrgetter('j'))\no = A(); o.j = 2", "o.k", "o.j = k"),
    "__getattribute__": ("class A:\n def __getattribute__(s, n): return object.__getattribute__(s, n.replace('k', 'j'))\no = A(); o.j = 2", "o.k", "o.j = k"),
    "metaclass": ("class M(type): k = 2\nclass A(metaclass=M): pass", "A.k", "M.k = k"),
    "value of an enum": ("import enum\nE = enum.Enum('E', {'A': {'k': 2}})", "E.A.value['k']", "E.A.value['k'] = k"),
    "weak proxy": ("import weakref\no = Box(k=2); p = weakref.proxy(o)", "p.k", "o.k = k"),
    "bound in C": ("d = {'k': 2}; get = d.__getitem__", "get('k')", "d['k'] = k"),
    "bound to a context variable": ("import contextvars\nv = contextvars.ContextVar('v'); v.set(2); get = v.get", "get()", "v.set(k)"),
    "cleared cache": ("d = {'k': 2}\n@functools.cache\ndef get(): return d['k']", "get()", "d['k'] = k; get.cache_clear()"),
    "callable": ("class A:\n def __call__(s): return s.k\no = A(); o.k = 2", "o()", "o.k = k"),
    "bound method": ("class A:\n def get(s): return s.k\no = A(); o.k = 2; get = o.get", "get()", "o.k = k"),
    "partial": ("d = {'k': 2}; get = functools.partial(lambda c: c['k'], d)", "get()", "d['k'] = k"),
    "nested function": ("o = Box(k=2)\ndef make(c):\n return plait.function(lambda: c.k)\nget = make(o)", "get()", "o.k = k"),
    "entry": ("d = {'k': 2}", "d['k']", "d['k'] = k"),
    "equal dict": ("d = {'k': 2}", "d['k']", "d = {'k': k}"),
    "get": ("d = {}", "d.get('k', 2)", "d = {} if k == 2 else {'k': k}"),
    "in": ("d = {}", "(5 if 'k' in d else 2)", "d = {} if k == 2 else {'k': k}"),
    "values": ("d = {'a': [1], 'b': [1]}", "sum(v[0] for v in d.values())", "d['b'][0] = k - 1"),
    "ordered dict": ("d = collections.OrderedDict({2: 0, 5: 0})", "list(d)[-2]", "d.move_to_end(7 - k)"),
    "user dict": ("d = collections.UserDict(k=2)", "d['k']", "d['k'] = k"),
    "item": ("a = [0, 2]", "a[-1]", "a.append(k)"),
    "length": ("a = [0] * 2", "len(a)", "a[:] = [0] * k"),
    "objects in a list": ("a = [Box(k=1), Box(k=1)]", "sum([o.k for o in a])", "a[1].k = k - 1"),
    "set": ("s = {2}", "max(s)", "s.clear(); s.add(k)"),
    "deque": ("q = collections.deque([2], 1)", "q[0]", "q.append(k)"),
    "array": ("a = np.array([0., 2.], 'f')", "plait.sum(a)", "a[1] = k"),
    "array item": ("a = np.array([0., 2.], 'f')", "a[1]", "a[1] = k"),
    "strided array": ("b = np.full(4, 1, 'f'); a = b[::2]", "a.sum()", "b[2] = k - 1"),
    "large array": ("a = np.zeros(50_000, 'f'); a[-1] = 2", "plait.sum(a)", "a[-1] = k"),
    "array of dates": ("a = np.array([2], 'datetime64[D]')", "int(a.astype(int)[0])", "a[0] = k"),
    "array of objects": ("a = np.array([Box(k=2)])", "a[0].k", "a[0].k = k"),
    "environment": ("env = type(os.environ)({'K': '2'}, str, str, str, str)", "int(env['K'])", "env._data['K'] = str(k)"),
    "named tuple": ("o = collections.namedtuple('A', 'a')([2])", "o.a[0]", "o.a[0] = k"),
    "match": ("o = Box(k=2)\ndef get():\n match o:\n  case Box(k=found): return found", "get()", "o.k = k"),
    "unpacking": ("d = {'k': 2}\ndef get(**c): return c['k']", "get(**d)", "d['k'] = k"),
    "list that holds itself": ("a = [2]; a.append(a)", "list(a)[1][0]", "a[0] = k"),
    "weak reference": ("import weakref; o = Box(k=2); r = weakref.ref(o)", "r().k", "o.k = k"),
    "attrgetter": ("import operator; o = Box(k=2); get = operator.attrgetter('k')", "get(o)", "o.k = k"),
    "format": ("o = Box(k=2)", "int('{0.k}'.format(o))", "o.k = k"),
    "enum": ("import enum; E = enum.IntEnum('E', 'a b c d e'); g = E(2)", "g.value", "g = E(k)"),
    "object as a key": ("o = Box(); d = {o: 2}", "d[o]", "d[o] = k"),
    "globals": ("g = 2", "globals()['g']", "g = k"),
    "context manager": ("import contextlib\ndef make(o):\n @contextlib.contextmanager\n def scope(): yield o.k\n return scope\no = Box(k=2); scope = make(o)\ndef get():\n with scope() as k: return k", "get()", "o.k = k"),
    "context variable": ("import contextvars; v = contextvars.ContextVar('v'); v.set(2)", "v.get()", "v.set(k)"),
    "sentinel": ("class A: __slots__ = ()\na, b = A(), A(); g = b", "(5 if g is a else 2)", "g = a if k == 5 else b"),
    "sort key": ("import operator; a = [Box(v=2, rank=0), Box(v=5, rank=1)]", "sorted(a, key=operator.attrgetter('rank'))[0].v", "a[0].rank = k - 2"),
    "eval": ("o = Box(k=2)", "eval('o.k')", "o.k = k"),
    "imported inside": ("import sys; m = sys.modules['settings_of_test'] = types.ModuleType('settings_of_test'); m.k = 2\ndef get():\n from settings_of_test import k\n return k", "get()", "m.k = k"),
    "array shape": ("a = np.zeros(2)", "a.shape[0]", "a = np.random.rand(k)"),
    "numpy scalar": ("g = np.float32(2)", "g", "g = np.float32(k)"),
    "string": ("g = 'x' * 2", "len(g)", "g = 'x' * k"),
    "tensor": ("kept = {k: plait.asarray(float(k)) for k in (2, 5)}; g = kept[2]", "g", "g = kept[k]"),
    "variable": ("kept = {k: plait.Variable(float(k)) for k in (2, 5)}; g = kept[2]", "g", "g = kept[k]"),
}  # fmt: skip


@pytest.fixture(params=["with source", "without source"])
def run(request, tmp_path):
    """Runs a program, and gives its globals."""

    def run(text):
        path = tmp_path / "program.py"
        if request.param == "with source":
            path.write_text(PRELUDE + text)
        namespace = {"__name__": "program"}
        exec(compile(PRELUDE + text, str(path), "exec"), namespace)
        return namespace

    return run


@pytest.mark.parametrize("kind", READS)
def test_a_change_gives_the_eager_answer_and_going_back_reuses_the_trace(kind, run):
    setup, read, change = READS[kind]
    program = run(f"{setup}\n@plait.function\ndef f(x):\n    return x * {read}\n")
    f = program["f"]
    assert [float(f(TEN)), float(f(TEN)), f.trace_count] == [20, 20, 1]
    for k in (5, 2, 5):
        program["k"] = k
        exec(change, program)
        assert float(f(TEN)) == 10 * k
    assert f.trace_count == 2


def test_what_was_not_read_may_change(run):
    program = run("""
import logging
log = logging.getLogger("quiet")
step, history, config = 0, [], {"k": 2.5, "epoch": 0}
o, other, v = Box(k=2, history=[], debug=False), Box(k=0), plait.Variable(1.0)
def helper(c):
    return c["k"]
@plait.function
def f(x):
    log.debug("tracing")
    own = config
    if o.debug:
        return x * step * len(history)
    return x * o.k * own["k"] * helper(config) * config.get("k") * v
""")
    for i in range(1, 5):
        assert float(program["f"](TEN)) == 20 * 2.5**3 * i
        exec(
            "step += 1; history.append(1); o.history.append(1); other.k += 1; v.assign_add(1.0)\n"
            "config['epoch'] += 1; config['k'] = float('2.5'); log.info('step')",
            program,
        )
    assert program["f"].trace_count == 1


@pytest.mark.parametrize(("old", "new"), [(0.0, -0.0), (1, 1.0), (1, True), ((1,), (1.0,))])
def test_values_that_are_equal_but_act_differently_are_told_apart(old, new):
    value = old
    f = plait.function(lambda: repr(value))
    assert f() == repr(old)
    value = new
    assert f() == repr(new)


def test_nan_is_the_same_as_nan():
    value = float("nan")
    f = plait.function(lambda x: x * value)
    f(TEN)
    value = float("nan")
    assert np.isnan(float(f(TEN))) and f.trace_count == 1


class Scale:
    def __init__(self, k):
        self.k = k

    @plait.function
    def apply(self, x):
        return x * self.k


def test_a_method_sees_its_instance_change_and_says_why():
    scale = Scale(2)
    assert float(scale.apply(TEN)) == 20
    scale.k = 5
    assert float(scale.apply(TEN)) == 50
    line = Scale.__init__.__code__.co_firstlineno + 5
    assert f"self.k changed from 2 to 5, and {__file__}:{line} reads it" in scale.apply.explain()


@pytest.mark.parametrize("make", [Scale, lambda k: types.SimpleNamespace(k=k)])
def test_an_object_among_the_arguments_is_guarded(make):
    f, o = plait.function(lambda x, parts: x * parts["scale"].k), make(2)
    assert float(f(TEN, {"scale": o})) == 20
    o.k = 5
    assert float(f(TEN, {"scale": o})) == 50


def test_the_class_of_a_dataclass_argument_is_guarded():
    @dataclasses.dataclass
    class Batch:
        x: plait.Tensor
        k = 2

    f = plait.function(lambda batch: batch.x * batch.k)
    assert float(f(Batch(TEN))) == 20
    Batch.k = 5
    assert [float(f(Batch(TEN))), float(f(Batch(TEN))), f.trace_count] == [50, 50, 2]


def test_a_fresh_bound_method_as_an_argument_needs_no_new_trace():
    class Source(Scale):
        def get(self):
            return self.k

    f, source = plait.function(lambda x, get: x * get()), Source(2)
    for k in (2, 2, 5, 5, 5):
        source.k = k
        assert float(f(TEN, source.get)) == 10 * k
    assert f.trace_count == 2


def test_state_that_a_staged_loop_and_branch_read_is_guarded():
    o = Scale(2)

    @plait.function
    def f(x, n):
        for i in range(n):
            if x > 0:
                x = x + o.k * i
        return x

    assert float(f(TEN, 3)) == 16
    o.k = 5
    assert [float(f(TEN, 3)), float(f(TEN, 4)), f.trace_count] == [25, 40, 2]


def test_freezing_a_variable_takes_effect():
    v = plait.Variable(3.0)

    @plait.function
    def f(x):
        with plait.GradientTape() as tape:
            y = x * v
        return y, tape.gradient(y, v)

    assert float(f(TEN)[1]) == 10
    v.trainable = False
    assert f(TEN)[1] is f.__wrapped__(TEN)[1] is None
    assert f.trace_count == 2


def test_each_thread_sees_its_own_locals():
    local, results = threading.local(), []
    f = plait.function(lambda x: x * local.k)

    def call(k):
        local.k = k
        results.append(float(f(TEN)))

    for k in (2, 5, 2):
        thread = threading.Thread(target=call, args=(k,))
        thread.start()
        thread.join()
    assert (results, f.trace_count) == ([20, 50, 20], 2)


def test_guards_keep_nothing_alive():
    class Model:
        def __init__(self):
            self.parts = collections.OrderedDict(a=[Scale(2), self])
            self.get = functools.partial(self.total, 1)
            self.compiled = plait.function(lambda x: self.apply(x) * self.get())

        def total(self, extra):
            return extra + sum(part[0].k for part in self.parts.values())

        @plait.function
        def apply(self, x):
            return x * self.get()

    model = Model()
    assert [float(model.apply(TEN)), float(model.compiled(TEN))] == [30, 90]
    references = [weakref.ref(x) for x in (model, model.parts["a"][0], Model)]
    del model, Model
    gc.collect()
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


def test_an_instance_goes_at_once_without_the_collector():
    gc.disable()
    try:
        scale = Scale(2)
        scale.apply(TEN)
        reference = weakref.ref(scale)
        del scale
        assert reference() is None
    finally:
        gc.enable()


def test_another_tracing_hook_keeps_its_events_and_its_place():
    scale, events = Scale(2), set()

    def hook(frame, event, argument):
        if frame.f_code.co_name == "apply":
            events.add(event)
        return hook

    before = sys.gettrace()
    sys.settrace(hook)
    try:
        scale.apply(TEN)
        assert sys.gettrace() is hook
    finally:
        sys.settrace(before)
    assert events == {"call", "line", "return"}
    scale.k = 5
    assert float(scale.apply(TEN)) == 50


def test_a_trace_that_a_debugger_interrupted_is_not_trusted():
    scale, before = Scale(2), sys.gettrace()

    @plait.function
    def f(x):
        sys.settrace(before)
        return x * scale.k

    assert float(f(TEN)) == 20
    scale.k = 5
    assert float(f(TEN)) == 50


@pytest.mark.parametrize("sequence", [tuple, list])
def test_a_metaclass_cannot_hide_a_class_from_the_guards(sequence):
    class Hiding(type):
        __mro__ = property(lambda kind: sequence([kind]))

    class Settings(metaclass=Hiding):
        k = 2

    settings = Settings()
    f = plait.function(lambda x: x * settings.k)
    assert float(f(TEN)) == 20
    Settings.k = 5
    assert float(f(TEN)) == 50
