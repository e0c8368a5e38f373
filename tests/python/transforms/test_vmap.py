"""`vmap` gives what a loop over the examples does, and Jacobians what differences do."""

import numpy as np
import op_cases
import pytest
import rare_op_cases
from numeric import as_list

import plait

CASES = op_cases.CASES + rare_op_cases.CASES
MODES = [lambda fn: fn, plait.function, lambda fn: plait.function(fn, jit_compile=False)]
modes = pytest.mark.parametrize("mode", MODES, ids=["eager", "compiled", "op by op"])


def uniform(*shape, seed=0):
    return plait.asarray(np.random.default_rng(seed).uniform(-2, 2, shape), "float64")


def looped(fn, args, axes):
    count = next(x.shape[0] for x, axis in zip(args, axes, strict=True) if axis == 0)
    rows = [
        as_list(fn(*(x if axis is None else x[i] for x, axis in zip(args, axes, strict=True))))
        for i in range(count)
    ]
    return [plait.stack(column) for column in zip(*rows, strict=True)]


def assert_same(actual, expected, name=""):
    for got, wanted in zip(as_list(actual), as_list(expected), strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), name
        tolerance = 1e-9 if wanted.dtype == "float64" else 2e-5
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, err_msg=name)


def check(fn, *args, mode=MODES[0], axes=None, name=""):
    """Values, and gradients through the whole batch."""
    axes = axes or (0,) * len(args)
    floats = [i for i, x in enumerate(args) if x.dtype.kind == "f"]

    def with_gradients(batched, *given):
        with plait.GradientTape() as tape:
            tape.watch([given[i] for i in floats])
            results = as_list(batched(*given))
            losses = [plait.sin(y).sum() for y in results if y.dtype.kind == "f"]
        slopes = tape.gradient(losses, [given[i] for i in floats])
        pairs = zip(slopes, floats, strict=True)
        return results + [plait.zeros_like(given[i]) if g is None else g for g, i in pairs]

    expected = with_gradients(lambda *given: looped(fn, given, axes), *args)
    batched = plait.vmap(fn, in_axes=axes)
    assert_same(mode(lambda *given: with_gradients(batched, *given))(*args), expected, name)


@pytest.mark.parametrize("start", range(0, len(CASES), 100))
def test_every_op_has_a_batching_rule(start):
    for index, case in enumerate(CASES[start : start + 100]):
        batches = [plait.asarray(x) for x in case.inputs(2)]
        batches = [plait.stack([x, plait.flip(x), x * 0.99]) for x in batches]
        # With two operands, each is shared in some cases.
        axes = [0] * len(batches)
        if len(axes) > 1 and index % 3 < 2:
            axes[index % 3], batches[index % 3] = None, batches[index % 3][0]
        fn = lambda *xs: case.fn(plait, *xs)  # noqa: B023, E731
        assert_same(plait.vmap(fn, axes)(*batches), looped(fn, batches, axes), case.name)


PRODUCTS = [((4,), (4, 5)), ((3, 4), (4,)), ((3, 1), (1, 5)), ((2, 3, 4), (2, 4, 5))]


@modes
@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0)])
def test_products_gathers_and_windows_with_a_shared_operand(mode, axes):
    def given(*shapes):
        pairs = enumerate(zip(shapes, axes, strict=True))
        return [uniform(*(() if axis is None else (3,)), *s, seed=i) for i, (s, axis) in pairs]

    for shapes in PRODUCTS:
        check(plait.matmul, *given(*shapes), mode=mode, axes=axes)
    pick = lambda x, i: plait.take_along_axis(x, (abs(i) * 2).astype("int32"), 1)  # noqa: E731
    check(pick, *given((2, 5, 3), (2, 4, 1)), mode=mode, axes=axes)
    pooled = lambda x, w: plait.nn.max_pool(plait.nn.conv(x, w, padding="same"), 2)  # noqa: E731
    for layer, filters in [(pooled, 4), (plait.nn.depthwise_conv, 1)]:
        operands = given((2, 6, 6, 3), (3, 3, 3, filters))
        check(layer, *operands, mode=mode, axes=axes)
        slopes = plait.grad(lambda x, w: (layer(x, w) ** 2).sum() / 999, (0, 1))  # noqa: B023
        check(slopes, *operands, mode=mode, axes=axes)


@modes
def test_each_example_takes_its_own_branch(mode):
    def guarded(x, index, table):
        return plait.cond((x > 0) & (index < 4), lambda: plait.sqrt(x) * table[index], lambda: -x)

    x, indices = plait.asarray([-1.0, 4.0, 9.0, 2.0], "float64"), plait.asarray([0, 99, 3, 1])
    check(guarded, x, indices, uniform(4), mode=mode, axes=(0, 0, None))
    check(guarded, -abs(x), indices, uniform(4), mode=mode, axes=(0, 0, None))
    check(guarded, x[2], indices[2], uniform(3, 4), mode=mode, axes=(None, None, 0))


@modes
def test_each_example_loops_as_often_as_it_needs(mode):
    def halve(x, w):
        count = plait.zeros((), "int32")
        while x > 1:
            x, count = x * w, count + 1
        return x, count

    x = plait.asarray([0.5, 3.0, 40.0], "float64")
    check(halve, x, plait.asarray(0.6, "float64"), mode=mode, axes=(0, None))


@modes
def test_a_scan_keeps_shared_state_shared(mode):
    def recur(xs, w):
        def step(state, x):
            h, count = state
            return (plait.tanh(h @ w + x * count), count + 1), (h.sum(), count)

        start = plait.zeros((3,), "float64"), plait.ones((), "float64")
        (h, _), rows = plait.scan(step, start, xs, reverse=True)
        return h, *rows

    check(recur, uniform(4, 5, 3), uniform(3, 3), mode=mode, axes=(0, None))
    check(recur, uniform(5, 3), uniform(4, 3, 3), mode=mode, axes=(None, 0))


@modes
def test_sizes_may_differ_between_examples_within_the_function(mode):
    check(lambda x: (x[x > 0] ** 2).sum(), uniform(4, 6), mode=mode)
    check(lambda x, m: x[m > 0].sum(), uniform(4, 6), uniform(6), mode=mode, axes=(0, None))


@modes
def test_a_custom_gradient_holds_inside_and_outside(mode):
    @plait.custom_gradient
    def scaled(x, w):
        return x * w, lambda g: (g * 7, (g * x).sum() * 3)

    check(scaled, uniform(4, 2), uniform(), mode=mode, axes=(0, None))
    check(plait.grad(lambda x: scaled(x, x[0]).sum()), uniform(4, 2), mode=mode)


@modes
def test_assignments_and_prints_happen_for_each_example_in_turn(mode, capsys):
    total = plait.Variable(0)

    def count(x):
        plait.print(x)
        return total.assign_add(x) + 0

    assert mode(plait.vmap(count))(plait.asarray([1, 2, 3])).tolist() == [1, 3, 6]
    assert capsys.readouterr().out.split() == ["1", "2", "3"]


def test_python_that_no_trace_can_follow_runs_for_each_example_with_a_warning():
    seen = []
    with pytest.warns(plait.EagerWarning, match=r"in turn.*test_vmap.py"):
        assert plait.vmap(lambda x: x * x.numpy())(plait.arange(3)).tolist() == [0, 1, 4]
    with pytest.warns(plait.EagerWarning, match="changes seen"):
        plait.vmap(lambda x: seen.append(x) or x)(plait.arange(3))
    assert list(map(int, seen)) == [0, 1, 2]


def test_one_trace_serves_every_number_of_examples_and_has_no_loop():
    w = uniform(3, 2)
    slopes = plait.function(plait.vmap(plait.grad(lambda w, x: plait.tanh(x @ w).sum()), (None, 0)))
    for count in (4, 0, 1, 9):
        x = uniform(count, 3)
        expected = x[:, :, None] * (1 - plait.tanh(x @ w) ** 2)[:, None]
        assert_same(slopes(w, x), expected)
    assert slopes.trace_count == 1 and "Scan" not in slopes._graph_text()


def test_axes_may_be_nested_and_placed_anywhere():
    x, y = uniform(2, 3, 4), uniform(4, 5)
    fn = lambda d, scale: {"a": d["x"] * d["y"][0] * scale, "b": 1.5}  # noqa: E731
    found = plait.vmap(fn, ({"x": -1, "y": 0},), {"a": 1, "b": 0})({"x": x, "y": y}, scale=2)
    assert_same(found["a"], plait.moveaxis(x * y[:, 0] * 2, 2, 1))
    assert found["b"].tolist() == [1.5] * 4
    outer = plait.vmap(plait.vmap(plait.dot, (None, 0)), (0, None))
    assert_same(outer(x[0], x[1]), x[0] @ x[1].T)


@pytest.mark.parametrize(
    ("args", "options", "message"),
    [
        ((np.ones(2), np.ones(3)), {}, "one size, but have 2 and 3"),
        ((1.0,), {}, "no axis"),
        ((np.ones(2),), {"in_axes": None}, "needs a tensor"),
        ((np.ones(2),), {"in_axes": (0, 0)}, "in_axes is not nested"),
        ((np.ones(2),), {"out_axes": None}, "cannot be None"),
    ],
)
def test_mistakes_are_named(args, options, message):
    with pytest.raises(ValueError, match=message):
        plait.vmap(lambda *xs: xs[0], **options)(*args)


def differences(fn, x):
    steps = np.eye(x.size).reshape((-1, *x.shape)) * 1e-6
    rows = np.stack([(fn(x + step) - fn(x - step)).numpy() / 2e-6 for step in steps], -1)
    return rows.reshape(rows.shape[:-1] + x.shape)


@modes
def test_jacobians_and_hessians_match_differences(mode):
    w, x = uniform(3, 2, seed=1), uniform(2, 3)

    def fn(x):
        y = plait.fori_loop(0, 2, lambda _, h: plait.tanh(h) + x, x)
        return plait.cond(x[0, 0] > 0, lambda: y @ w, lambda: -(y @ w))

    total = lambda x: (fn(x) ** 2).sum()  # noqa: E731
    np.testing.assert_allclose(mode(plait.jacobian(fn))(x), differences(fn, x), atol=1e-7)
    second = differences(plait.grad(total), x)
    np.testing.assert_allclose(mode(plait.hessian(total))(x), second, atol=1e-6)


def test_a_jacobian_is_nested_like_the_result_and_then_the_arguments():
    found = plait.jacobian(lambda a, b: {"y": a * 2}, (0, 1))(uniform(2), [uniform(3)])
    assert found["y"][0].tolist() == [[2, 0], [0, 2]] and found["y"][1][0].tolist() == [[0] * 3] * 2


def test_vjp_pulls_back_any_number_of_cotangents():
    x = uniform(3)
    y, pull_back, note = plait.vjp(lambda a, b: ([a * b], "aux"), x, x + 1, has_aux=True)
    assert note == "aux"
    assert_same(y, x * (x + 1))
    for weight in (x, x * 2):
        assert_same(pull_back([weight]), [weight * (x + 1), weight * x])
    with pytest.raises(ValueError, match="does not suit"):
        pull_back([x[:2]])


@modes
@pytest.mark.parametrize("vectorize", [True, False])
def test_a_tape_gives_jacobians_for_variables_and_for_rows(mode, vectorize):
    w, unused = plait.Variable(uniform(3, 2)), plait.Variable(1.0)

    def both(x):
        with plait.GradientTape() as tape:
            tape.watch(x)
            y = x @ w
        whole = tape.jacobian(y, [w, unused], vectorize=vectorize)
        return whole, tape.batch_jacobian(y, x, vectorize=vectorize)

    x = uniform(4, 3)
    (for_w, nothing), for_rows = mode(both)(x)
    assert nothing is None
    np.testing.assert_allclose(for_w, np.einsum("bi,jk->bjik", x, np.eye(2)))
    np.testing.assert_allclose(for_rows, np.broadcast_to(w.numpy().T, (4, 2, 3)))


def test_a_rule_that_needs_its_gradients_elements_still_has_a_jacobian():
    double = plait.custom_gradient(lambda x: (x, lambda g: g.numpy() * 2))
    assert plait.jacobian(double)(uniform(2)).tolist() == [[2, 0], [0, 2]]


def test_a_tape_can_pause_forget_and_tell_its_variables():
    a, b, c = (plait.Variable(value) for value in (2.0, 3.0, 4.0))
    with plait.GradientTape() as tape:
        y = a * a
        tape.reset()
        with tape.stop_recording():
            y = y + b * b
        y = y + c * c
    assert tape.gradient(y, [a, b]) == [None, None] and float(tape.gradient(y, c)) == 8
    assert len(tape.watched_variables()) == 1 and tape.watched_variables()[0] is c
    with pytest.raises(RuntimeError, match="not recording"), tape.stop_recording():
        pass
