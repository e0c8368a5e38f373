"""A custom gradient's rule in a branch is traced early, and must still give the eager gradient."""

import collections
import contextvars
import operator
import threading
import types

import numpy as np
import pytest

import plait


def with_a_rebound_slope(x):
    y, slope = x, x * 2
    if x > 0:
        y = plait.custom_gradient(lambda x: (x * 1, lambda upstream: upstream * slope))(x)
    slope = x * 5
    return y


def taped(fn):
    def gradient(x):
        with plait.GradientTape() as tape:
            tape.watch(x)
            y = fn(x)
        return tape.gradient(y, x)

    return gradient


@pytest.mark.parametrize("derivative", [taped, plait.grad, plait.jacobian])
def test_a_rule_in_a_branch_sees_a_name_that_is_rebound_before_the_gradient(derivative):
    fn, x = derivative(with_a_rebound_slope), plait.asarray(1.0, "float32")
    with pytest.warns(plait.EagerWarning, match="when the gradient is taken: slope changed"):
        assert float(plait.function(fn)(x)) == float(fn(x)) == 5


SLOPE = 5.0


@pytest.mark.parametrize("changed", ["table", "slope", "array", "SLOPE"])
def test_a_rule_in_a_branch_sees_state_that_changes_before_the_gradient(changed):
    def fn(x):
        global SLOPE
        table, box, array, SLOPE = {"k": 2.0}, types.SimpleNamespace(slope=2.0), np.array(2.0), 2.0
        rule = {
            "table": lambda up: up * table["k"],
            "slope": lambda up: up * box.slope,
            "array": lambda up: up * float(array),
            "SLOPE": lambda up: up * SLOPE,
        }[changed]
        if x > 0:
            x = plait.custom_gradient(lambda x: (x * 1, rule))(x)
        table["k"] = box.slope = array[...] = SLOPE = 5.0
        return x

    gradient, x = plait.grad(fn), plait.asarray(1.0, "float32")
    with pytest.warns(plait.EagerWarning, match=rf"is taken: \S*{changed}\S* changed"):
        assert float(plait.function(gradient)(x)) == float(gradient(x)) == 5


class Settings:
    slope = 2.0

    @property
    def steepness(self):
        return self.slope

    def __call__(self, up):
        return up * self.slope

    def __float__(self):
        return self.slope


class Derived(Settings):
    def __call__(self, up):
        return super().__call__(up)


class Slotted:
    __slots__ = ("slope",)


CONTEXT = contextvars.ContextVar("slope")
WAYS = {
    "class": lambda up, _: up * Settings.slope,
    "instance": lambda up, held: up * held.settings.slope,
    "property": lambda up, held: up * held.settings.steepness,
    "super": lambda up, held: held.settings(up),
    "float": lambda up, held: up * float(held.settings),
    "module": lambda up, held: up * held.module.slope,
    "slot": lambda up, held: up * held.slotted.slope,
    "vars": lambda up, held: up * sum(vars(held.box).values()),
    "attrgetter": lambda up, held: up * operator.attrgetter("slope")(held.box),
    "thread": lambda up, held: up * held.local.slope,
    "context": lambda up, _: up * CONTEXT.get(),
    "mapping": lambda up, held: up * held.table["slope"],
    "tensor_array": lambda up, held: up * held.rows.read(0),
    "variable": lambda up, held: up * held.variable,
}


@pytest.mark.filterwarnings("ignore::plait.SideEffectWarning")
@pytest.mark.parametrize("way", WAYS)
def test_a_rule_in_a_branch_sees_a_change_wherever_it_is_kept(way):
    variable = plait.Variable(0.0)

    def keep(held, slope):
        for holder in (Settings, held.module, held.slotted, held.box, held.local):
            holder.slope = slope
        CONTEXT.set(slope)
        held.table["slope"] = slope
        held.rows.write(0, slope)
        held.variable.assign(slope)

    def fn(x):
        held = types.SimpleNamespace(
            settings=Derived(),
            module=types.ModuleType("settings"),
            slotted=Slotted(),
            box=types.SimpleNamespace(),
            local=threading.local(),
            table=collections.UserDict(),
            rows=plait.TensorArray("float32", 1),
            variable=variable,
        )
        keep(held, 2.0)
        if x > 0:
            x = plait.custom_gradient(lambda x: (x * 1, lambda up: WAYS[way](up, held)))(x)
        keep(held, 5.0)
        return x

    gradient, x = plait.grad(fn), plait.asarray(1.0, "float32")
    with pytest.warns(plait.EagerWarning, match="a gradient rule in a branch or a loop"):
        assert float(plait.function(gradient)(x)) == float(gradient(x)) == 5


def test_a_rule_in_a_branch_sees_a_change_between_vjp_and_its_pull_back():
    def gradient(x):
        box = types.SimpleNamespace(slope=2.0)

        def fn(x):
            if x > 0:
                x = plait.custom_gradient(lambda x: (x * 1, lambda up: up * box.slope))(x)
            return x

        y, pull_back = plait.vjp(fn, x)
        box.slope = 5.0
        return pull_back(plait.ones_like(y))[0]

    with pytest.warns(plait.EagerWarning, match="box.slope changed from 2.0 to 5.0"):
        assert float(plait.function(gradient)(np.float32(1))) == 5


@pytest.mark.parametrize("effect", ["print", "assign"])
def test_the_effects_of_a_rule_in_a_branch_happen(effect, capsys):
    count = plait.Variable(0)

    def rule(up):
        print("ran") if effect == "print" else count.assign_add(1)
        return up * 2

    def fn(x):
        if x > 0:
            x = plait.custom_gradient(lambda x: (x * 1, rule))(x)
        return x

    assert float(plait.function(fn, strict=True)(np.float32(1))) == 1
    with pytest.warns(plait.EagerWarning, match="prints, assigns a variable or has another effect"):
        assert float(plait.function(plait.grad(fn))(np.float32(1))) == 2
    assert (capsys.readouterr().out, int(count)) == (("ran\n", 0) if effect == "print" else ("", 1))


def test_a_variable_that_is_assigned_only_after_each_gradient_is_still_compiled():
    slope = plait.Variable(2.0)

    def loss(x):
        if x > 0:
            x = plait.custom_gradient(lambda x: (x * 1, lambda up: up * slope))(x)
        return x

    @plait.function(strict=True)
    def step(x):
        first = plait.grad(loss)(x)
        slope.assign_add(1.0)
        return first, plait.grad(loss)(x)

    assert [float(g) for _ in range(2) for g in step(np.float32(1))] == [2, 3, 3, 4]


def test_an_attribute_that_a_rule_does_not_read_may_change():
    def fn(x):
        box, other = types.SimpleNamespace(slope=2.0, count=0), types.SimpleNamespace(slope=2.0)
        if x > 0:
            x = plait.custom_gradient(lambda x: (x * 1, lambda up: up * box.slope))(x)
        box.count += 1
        other.slope = 5.0
        return x

    assert float(plait.function(plait.grad(fn), strict=True)(np.float32(1))) == 2


def test_a_name_that_is_rebound_only_after_each_gradient_is_still_compiled():
    def descend(x, steps):
        for _ in plait.arange(steps):
            slope = x / 2
            x = x - taped(plait.custom_gradient(lambda x: (x * 1, lambda up: up * slope)))(x)  # noqa: B023
        return x

    assert float(plait.function(descend, strict=True)(np.float32(8), np.int32(2))) == 2
