"""`while_loop`, `fori_loop` and `scan`, eager and traced, against NumPy and finite differences."""

import functools

import numpy as np
import pytest

import plait

MODES = pytest.mark.parametrize(
    "wrap",
    [lambda fn: fn, plait.function, functools.partial(plait.function, jit_compile=False)],
    ids=["eager", "compiled", "op by op"],
)
RNG = np.random.default_rng(0)
W = RNG.normal(size=(3, 3))


def recurrent(w, xs, reverse):
    def step(state, x):
        h = plait.tanh(state["h"] @ w + x)
        return {"h": h, "turns": state["turns"] + 1}, (h * 2, state["turns"])

    return plait.scan(step, {"h": plait.zeros(3, "float64"), "turns": 0}, xs, reverse=reverse)


@MODES
@pytest.mark.parametrize("reverse", [False, True])
def test_scan_matches_a_numpy_loop(wrap, reverse):
    fn = wrap(lambda w, xs: recurrent(w, xs, reverse))
    for length in (1, 0, 5):
        xs, h = RNG.normal(size=(length, 3)), np.zeros(3)
        rows, order = np.zeros((length, 3)), np.arange(length)[:: -1 if reverse else 1]
        for i in order:
            h = np.tanh(h @ W + xs[i])
            rows[i] = 2 * h
        state, (ys, turns) = fn(plait.asarray(W), plait.asarray(xs))
        np.testing.assert_allclose(state["h"], h)
        np.testing.assert_allclose(ys, rows, strict=True)
        assert turns.tolist() == order.tolist()
    assert getattr(fn, "trace_count", 1) == 1


def by_scan(w, xs):
    state, (ys, _) = recurrent(w, xs, True)
    return state["h"].sum() + (ys**2).sum()


def by_while(w, xs):
    def turn(state):
        return plait.sin(state[0] @ w) + xs[0], state[1] + 1

    return plait.while_loop(lambda state: state[1] < len(xs), turn, (xs[1], 0))[0].sum()


def by_nested_loops(w, xs):
    def outer(i, h):
        return plait.fori_loop(0, i, lambda j, h: plait.tanh(h @ w + xs[j]), h)

    return plait.fori_loop(1, len(xs), outer, xs[0]).prod()


def finite_differences(fn, x):
    steps = np.eye(x.size).reshape(-1, *x.shape) * 1e-6
    return np.reshape([(fn(x + step) - fn(x - step)) / 2e-6 for step in steps], x.shape)


@MODES
@pytest.mark.parametrize("loss", [by_scan, by_while, by_nested_loops])
def test_gradients_and_their_gradients_match_finite_differences(wrap, loss):
    def steepness(w, xs):
        return sum((g**2).sum() for g in plait.grad(loss, argnums=(0, 1))(w, xs))

    xs = np.random.default_rng(1).normal(size=(4, 3))
    for fn in (loss, steepness):

        def value(w, xs, fn=fn):
            return float(fn(plait.asarray(w), plait.asarray(xs)))

        dw, dxs = wrap(plait.grad(fn, argnums=(0, 1)))(plait.asarray(W), plait.asarray(xs))
        expected = finite_differences(lambda w: value(w, xs), W)
        np.testing.assert_allclose(dw, expected, rtol=1e-5, atol=1e-7)
        expected = finite_differences(lambda xs: value(W, xs), xs)
        np.testing.assert_allclose(dxs, expected, rtol=1e-5, atol=1e-7)


@MODES
def test_bodies_assign_variables_and_swap_their_state(wrap):
    total = plait.Variable(0)

    def turn(i, state):
        total.assign_add(i)
        return state[1], state[0] + state[1]

    fn = wrap(lambda n: plait.fori_loop(0, n, turn, (0, 1))[0])
    assert [int(fn(n)) for n in (10, 0, -1, 3)] == [55, 0, 0, 2]
    assert total == 45 + 3


@MODES
def test_a_gradient_does_not_repeat_effects_or_assignments(wrap, capsys):
    turns = plait.Variable(0)

    def turn(i, x):
        turns.assign_add(1)
        plait.print("turn", i)
        return x * x

    gradient = wrap(plait.grad(lambda x: plait.fori_loop(0, 2, turn, x)))(plait.asarray(2.0))
    assert (gradient, turns) == (32, 2)
    assert capsys.readouterr().out == "turn 0\nturn 1\n"


@MODES
def test_a_state_that_changes_its_type_is_refused(wrap):
    def grow(x):
        return plait.while_loop(lambda x: x.sum() < 9, lambda x: plait.stack([x, x]), x)

    with pytest.raises(ValueError, match=r"while_loop: .*float32\(2,\)"):
        wrap(grow)(plait.ones(()))
    renest = wrap(lambda x: plait.fori_loop(0, 2, lambda i, x: [x], x))
    with pytest.raises(ValueError, match="fori_loop: the state"):
        renest(plait.ones(()))
    uneven = wrap(lambda x: plait.scan(lambda s, row: (s, None), 0, (x, x[1:])))
    with pytest.raises(ValueError, match="scan: "):
        uneven(plait.ones(3))


@pytest.mark.cpu_only
def test_the_compilers_passes_apply_inside_a_body():
    w, b = plait.asarray(W, "float32"), plait.ones(3)
    fn = plait.function(
        lambda x, n: plait.fori_loop(0, n, lambda i, h: plait.nn.relu(h @ w + b), x)
    )
    fn(np.ones((5, 3), np.float32), 2)
    body = fn._graph_text().partition("While")[2]
    assert "Tiled" in body
    assert "PackedMatmul +bias +relu" in body
