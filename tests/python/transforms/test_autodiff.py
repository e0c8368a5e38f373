"""Tapes, `grad` and `cond`."""

import numpy as np
import pytest

import plait

eager_and_traced = pytest.mark.parametrize(
    "wrap", [lambda fn: fn, plait.function], ids=["eager", "traced"]
)


def test_a_tape_gives_a_nest_with_none_where_unconnected():
    x, unwatched = plait.asarray([1.0, 2.0]), plait.asarray(3.0)
    used, unused, frozen = plait.Variable(2.0), plait.Variable(1.0), plait.Variable(1.0, False)
    with plait.GradientTape(persistent=True) as tape:
        tape.watch({"x": x})
        y = x * x * used * frozen * unwatched
    gradients = tape.gradient(y, {"some": (x, used), "none": [unused, frozen, unwatched]})
    assert [g.tolist() for g in gradients["some"]] == [[12, 24], 15]
    assert gradients["none"] == [None, None, None]
    assert tape.gradient([y, y], x, [1.0, np.array([0, 1.0])]).tolist() == [12, 48]


def test_a_tape_can_be_told_to_watch_only_some_variables():
    a, b = plait.Variable(2.0), plait.Variable(3.0, trainable=False)
    with plait.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(b)
        y = a * b
    assert tape.gradient(y, a) is None
    assert float(tape.gradient(y, b)) == 2


def test_nested_tapes_give_a_second_derivative():
    v = plait.Variable(2.0)
    with plait.GradientTape() as outer:
        with plait.GradientTape() as inner:
            y = v**3
        slope = inner.gradient(y, v)
    assert float(outer.gradient(slope, v)) == 12


def test_a_tape_follows_a_tensor_through_lists_and_conversions():
    x = plait.asarray(2.0)
    with plait.GradientTape() as tape:
        tape.watch(x)
        y = plait.sum([[x, 1.0], [plait.asarray(x, "float64"), x * x]])
    assert float(tape.gradient(y, x)) == 6


@eager_and_traced
def test_grad_takes_nests_argnums_and_aux(wrap):
    def loss(params, x, unused):
        y = params["w"] * x + params["b"][0]
        return y * y, {"y": y}

    args = {"w": np.float32(2), "b": [np.float32(1)]}, np.float32(3), np.ones(2)
    (value, aux), (params, unused) = wrap(plait.value_and_grad(loss, (0, -1), has_aux=True))(*args)
    assert (float(value), float(aux["y"])) == (49, 7)
    assert (float(params["w"]), float(params["b"][0]), unused.tolist()) == (42, 14, [0, 0])
    gradient, aux = wrap(plait.grad(loss, 1, has_aux=True))(*args)
    assert (float(gradient), float(aux["y"])) == (28, 7)


def test_stop_gradient_makes_a_constant():
    assert float(plait.grad(lambda x: x * plait.stop_gradient(x))(3.0)) == 3


@eager_and_traced
def test_cond_assigns_only_in_the_branch_taken(wrap):
    hits, total = plait.Variable(0), plait.Variable(0.0)

    def step(x):
        def count():
            hits.assign_add(1)
            plait.cond(hits > 1, lambda: total.assign(total * 10), lambda: total)

        def add():
            total.assign_add(x.sum())

        assert plait.cond(x.sum() > 0, count, add) is None
        return total * 1

    step = wrap(step)
    results = [float(step(np.array(x, np.float32))) for x in ([1], [-1, -2], [2, 3, 4], [-1])]
    assert (results, int(hits)) == ([0, -3, -30, -31], 2)


@eager_and_traced
def test_cond_has_first_and_second_gradients(wrap):
    w = plait.Variable(2.0)

    def value(x):
        chosen = plait.cond(x > 0, lambda: {"y": w * x**3}, lambda: {"y": x * x})
        return chosen["y"]

    def gradients(x):
        with plait.GradientTape() as tape:
            slope = plait.grad(value)(x)
        through_w = tape.gradient(slope, w)
        return slope, plait.grad(plait.grad(value))(x), 0 if through_w is None else through_w

    gradients = wrap(gradients)
    assert [float(g) for g in gradients(np.float32(3))] == [54, 36, 27]
    assert [float(g) for g in gradients(np.float32(-3))] == [-6, 2, 0]


def test_a_branch_that_is_not_taken_cannot_fail():
    table = plait.asarray([5.0, 6.0])
    lookup = plait.function(lambda i: plait.cond(i < 2, lambda: table[i], lambda: -1.0))
    assert [float(lookup(np.int32(i))) for i in (1, 7)] == [6, -1]


@pytest.mark.parametrize(
    "other", [lambda x: (x, x), lambda x: None, lambda x: x.sum(), lambda x: x > 0]
)
def test_traced_branches_must_agree(other):
    fn = plait.function(lambda x: plait.cond(x.sum() > 0, lambda: x, lambda: other(x)), strict=True)
    with pytest.raises((ValueError, TypeError), match="cond"):
        fn(np.ones(2, np.float32))


def pauses(w, n):
    with plait.GradientTape() as tape:
        y = w * 1
        for _ in range(n):
            with tape.stop_recording():
                constant = w * w
            y = y * w + constant
    return tape.gradient(y, w)


def resets(w, n):
    with plait.GradientTape() as tape:
        y = w * w
        if n > 0:
            tape.reset()
        y = y * w
    return tape.gradient(y, w)


def records_in_a_loop(w, n):
    tape, y = plait.GradientTape(), plait.ones(())
    for _ in range(n + 1):
        with tape:
            y = y * w
    return tape.gradient(y, w)


def makes_its_target_in_a_branch(w, n):
    with plait.GradientTape() as tape:
        y = w * w
        if n > 0:
            return tape.gradient([y, y * y], w)
    return y


@pytest.mark.parametrize("fn", [pauses, resets, records_in_a_loop, makes_its_target_in_a_branch])
def test_a_block_that_works_a_tape_from_outside_it_runs_eagerly(fn):
    w, compiled = plait.Variable(2.0), plait.function(fn)
    with pytest.warns(plait.EagerWarning, match="a tape"):
        found = [float(compiled(w, plait.asarray(n))) for n in (0, 2)]
    assert found == [float(fn(w, n)) for n in (0, 2)]


def test_a_block_may_ask_an_open_tape_or_use_a_closed_one():
    @plait.function(strict=True)
    def fn(w, n):
        with plait.GradientTape() as tape:
            y = w * w
            slope = tape.gradient(y, w) if n > 0 else y * 0
        spare = plait.GradientTape()
        for _ in range(n):
            with spare:
                z = w * slope
            slope = slope + spare.gradient(z, w)
        return slope

    assert float(fn(plait.Variable(3.0), plait.asarray(2))) == 24


def test_a_custom_gradient_serves_a_result_that_numpy_computed():
    sine = plait.custom_gradient(lambda x: (np.sin(x.numpy()), lambda g: g * np.cos(x.numpy())))
    assert plait.grad(lambda x: (sine(x) + x).sum())(plait.zeros(2)).tolist() == [2, 2]


def test_a_vmap_body_may_ask_the_tape_around_it():
    w = plait.Variable([1.0, 2.0])
    with plait.GradientTape() as tape, pytest.warns(plait.EagerWarning, match="a tape"):
        y = w * w
        rows = plait.vmap(lambda i: tape.gradient(y[i], w))(plait.arange(2))
    assert rows.tolist() == [[2, 0], [0, 4]]
