"""Custom gradients, recomputation and associative scans."""

import types

import numpy as np
import pytest

import plait


@plait.custom_gradient
def rounded(x, scale):
    """Its rule uses a value that the function computed."""
    slope = plait.cos(x)
    return plait.rint(x) * scale, lambda upstream: (upstream * slope, None)


def in_a_loop(x, scale):
    return plait.scan(lambda _, row: (None, rounded(row, scale)), None, x)[1]


def in_a_branch(x, scale):
    return plait.cond(plait.all(x < 9), lambda: rounded(x, scale), lambda: x)


@pytest.mark.parametrize("run", [lambda fn: fn, plait.function], ids=["eager", "traced"])
@pytest.mark.parametrize("fn", [rounded, in_a_loop, in_a_branch, plait.remat(rounded)])
def test_a_custom_rule_replaces_the_gradient(run, fn):
    both = run(plait.value_and_grad(lambda x, scale: plait.sum(3 * fn(x, scale)), (0, 1)))
    for rows in (2, 3, 5):
        x = np.linspace(-2.2, 3.3, rows * 2, dtype=np.float32).reshape(rows, 2)
        value, (slope, unused) = both(x, np.float32(2))
        assert float(value) == 6 * np.rint(x).sum()
        np.testing.assert_allclose(slope, 3 * np.cos(x), rtol=1e-5)
        assert float(unused) == 0


def test_a_custom_rule_reaches_a_variable_and_has_a_gradient_itself():
    v = plait.Variable(0.5)
    with plait.GradientTape() as outer:
        with plait.GradientTape() as inner:
            y = rounded(v, 1.0)
        slope = inner.gradient(y, v)
    np.testing.assert_allclose(outer.gradient(slope, v), -np.sin(0.5), rtol=1e-6)


@pytest.mark.parametrize(
    ("gradient", "message"),
    [((1.0, 1.0), "1 parts, and its gradient 2"), (np.ones((2, 3)), "does not suit the input")],
)
def test_a_rule_that_gives_the_wrong_gradients_is_refused(gradient, message):
    fn = plait.custom_gradient(lambda x: (plait.sum(x), lambda _: gradient))
    with pytest.raises(ValueError, match=message):
        plait.grad(fn)(np.ones(3))


def test_remat_assigns_once_and_differentiates_what_it_captures():
    calls, w = plait.Variable(0), plait.Variable(2.0)

    @plait.remat
    def layer(x):
        calls.assign_add(1)
        return {"y": plait.tanh(x * w), "name": "layer"}

    @plait.function
    def slope(x):
        with plait.GradientTape() as tape:
            result = layer(x)
        assert result["name"] == "layer"
        return tape.gradient(result["y"], w)

    x = np.float32([0.1, -0.4])
    np.testing.assert_allclose(slope(x), np.sum(x / np.cosh(2 * x) ** 2), rtol=1e-5)
    assert int(calls) == 1


@pytest.mark.parametrize("reverse", [False, True])
def test_an_associative_scan_keeps_the_order_of_its_operands(reverse):
    def compose(first, then):
        return first[0] * then[0], first[1] * then[0] + then[1]

    def scanned(a, b):
        return plait.associative_scan(compose, (a, b), reverse)[1]

    traced = plait.function(scanned)
    for length in range(1, 10):
        a, b = np.random.default_rng(length).integers(1, 4, (2, length))
        expected, state = np.zeros(length), 0
        for i in reversed(range(length)) if reverse else range(length):
            expected[i] = state = state * a[i] + b[i]
        assert scanned(a, b).tolist() == traced(a, b).tolist() == expected.tolist()
    assert traced.trace_count == 1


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
    with pytest.warns(plait.EagerWarning, match="gradient rule in a branch or a loop uses slope"):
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
    with pytest.warns(plait.EagerWarning, match=f"rule in a branch or a loop uses {changed},"):
        assert float(plait.function(gradient)(x)) == float(gradient(x)) == 5


class Settings:
    slope = 2.0

    @property
    def steepness(self):
        return self.slope

    @staticmethod
    def scale(up):
        return up * Settings.slope

    def __call__(self, up):
        return up * self.slope


class Slotted:
    __slots__ = ("slope",)


def scale_by(box, up):
    return up * box.slope


@pytest.mark.parametrize(
    "way",
    ["class", "instance", "property", "static", "call", "module", "slot", "getattr", "helper"],
)
def test_a_rule_in_a_branch_sees_an_attribute_change_wherever_it_is_kept(way):
    def fn(x):
        settings, module, slotted = Settings(), types.ModuleType("settings"), Slotted()
        Settings.slope = module.slope = slotted.slope = 2.0
        rule = {
            "class": lambda up: up * Settings.slope,
            "instance": lambda up: up * settings.slope,
            "property": lambda up: up * settings.steepness,
            "static": lambda up: Settings.scale(up),
            "call": settings,
            "module": lambda up: up * module.slope,
            "slot": lambda up: up * slotted.slope,
            "getattr": lambda up: up * getattr(module, "slope", 1.0),
            "helper": lambda up: scale_by(slotted, up),
        }[way]
        if x > 0:
            x = plait.custom_gradient(lambda x: (x * 1, rule))(x)
        Settings.slope = module.slope = slotted.slope = 5.0
        return x

    gradient, x = plait.grad(fn), plait.asarray(1.0, "float32")
    with pytest.warns(plait.EagerWarning, match="rule in a branch or a loop uses slope,"):
        assert float(plait.function(gradient)(x)) == float(gradient(x)) == 5


def test_an_attribute_that_a_rule_does_not_read_may_change():
    def fn(x):
        box = types.SimpleNamespace(slope=2.0, count=0)
        if x > 0:
            x = plait.custom_gradient(lambda x: (x * 1, lambda up: up * box.slope))(x)
        box.count += 1
        return x

    assert float(plait.function(plait.grad(fn), strict=True)(np.float32(1))) == 2


def test_a_name_that_is_rebound_only_after_each_gradient_is_still_compiled():
    def descend(x, steps):
        for _ in plait.arange(steps):
            slope = x / 2
            x = x - taped(plait.custom_gradient(lambda x: (x * 1, lambda up: up * slope)))(x)  # noqa: B023
        return x

    assert float(plait.function(descend, strict=True)(np.float32(8), np.int32(2))) == 2
