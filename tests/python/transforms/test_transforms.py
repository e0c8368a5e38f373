"""Custom gradients, recomputation and associative scans."""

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
