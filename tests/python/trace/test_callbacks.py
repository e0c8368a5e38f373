"""Python code that a traced function, or a dataset's, runs on every call."""

import numpy as np
import pytest

import plait
from plait.data import Dataset


@pytest.mark.parametrize("jit_compile", [True, False])
def test_callbacks_and_prints_keep_their_order_in_a_loop(jit_compile, capsys):
    def double(x):
        print("callback", int(x))
        return x * 2

    @plait.function(jit_compile=jit_compile, strict=True)
    def fn(x, n):
        for _ in range(n):
            plait.print("before", x)
            x = plait.callback(double, "int32", x)
        return x

    for n in (1, 3, 0, 2):
        assert int(fn(plait.asarray(1), plait.asarray(n))) == 2**n
        expected = [f"{kind} {2**i}" for i in range(n) for kind in ("before", "callback")]
        assert capsys.readouterr().out.splitlines() == expected
    assert fn.trace_count == 1


def test_results_may_be_nested_and_vary_in_size():
    def split(x):
        return {"kept": x.numpy()[x.numpy() > 0], "name": f"n{x.shape[0]}"}

    specs = {"kept": "float32", "name": plait.TensorSpec((), "string")}
    fn = plait.function(lambda x: plait.callback(split, specs, x + 1), strict=True)
    for given in ([1, -5], [-3], [1, 2, 3]):
        found = fn(np.float32(given))
        assert found["kept"].tolist() == [x + 1 for x in given if x > 0]
        assert found["name"].item() == f"n{len(given)}"
    assert fn.trace_count == 1


def test_a_gradient_flows_through_the_ops_of_a_callback():
    def power(x, n):
        return x ** int(n)

    @plait.function(strict=True)
    def slope(x, n):
        return plait.grad(lambda x: (plait.callback(power, "float32", x * 2, n) * 3).sum())(x)

    for n, given in [(2, [1.0]), (3, [1.0, 2.0]), (1, [5.0, 6.0, 7.0])]:
        found = slope(np.float32(given), plait.asarray(n))
        assert found.tolist() == [6 * n * (2 * x) ** (n - 1) for x in given]
    assert slope.trace_count == 1


def test_a_differentiated_loop_with_a_callback_runs_eagerly_and_calls_it_once_a_turn():
    calls = []

    def square(x):
        calls.append(float(x))
        return x * x

    @plait.function
    def slope(x, n):
        step = lambda _, y: plait.callback(square, "float32", y)  # noqa: E731
        return plait.grad(lambda x: plait.fori_loop(0, n, step, x))(x)

    arguments = plait.asarray(2.0), plait.asarray(2)
    assert float(slope(*arguments)) == 32
    with pytest.warns(plait.EagerWarning, match="flows through a callback"):
        assert float(slope(*arguments)) == 32
    assert calls == [2, 4, 2, 4]


@pytest.mark.parametrize("jit_compile", [True, False])
@pytest.mark.parametrize("loop", ["while", "scan"])
def test_a_gradient_goes_around_the_callbacks_of_a_loop_without_repeating_them(loop, jit_compile):
    def made():
        draws = iter(np.random.default_rng(0).normal(size=(99, 2)))
        draw = lambda i: plait.callback(lambda _: next(draws), "float32", i)  # noqa: E731

        def step(i, h):
            return plait.cond(h.sum() > 0, lambda: h * draw(i), lambda: h + draw(i) * draw(i)[0])

        def loss(x, n):
            if loop == "while":
                return plait.fori_loop(0, n, step, x).sum()
            return plait.scan(lambda h, i: (step(i, h), None), x, plait.arange(6))[0].sum()

        return plait.value_and_grad(loss)

    traced, eager = plait.function(made(), jit_compile=jit_compile, strict=True), made()
    for n in (6, 3, 5):
        arguments = plait.asarray([1.0, -0.5]), plait.asarray(n)
        for a, b in zip(traced(*arguments), eager(*arguments), strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-5)
    assert traced.trace_count == 1


def test_an_episode_that_steps_its_environment_in_a_callback_is_traced_once():
    calls = []

    def act(state):
        calls.append(1)
        return state.numpy() + 1, float(state.sum()) > 4

    @plait.function(strict=True)
    def best(state, w, most):
        with plait.GradientTape() as tape:
            tape.watch(w)
            values = plait.TensorArray("float32", dynamic_size=True)
            for t in range(most):
                values.write(t, (state * w).sum())
                state, done = plait.callback(act, ("int32", "bool"), state)
                if done:
                    break
            values, total = values.stack(), 0.0
            for i in range(values.shape[0]):
                total += values[i]
            loss = total + values.max()
        return tape.gradient(loss, w)

    w = plait.ones(())
    found = [best(np.int32([0, start]), w, most) for start, most in [(0, 9), (1, 9), (0, 2)]]
    assert list(map(float, found)) == [18, 14, 4]
    assert (len(calls), best.trace_count) == (9, 1)
    with pytest.raises(TypeError, match=r"test_callbacks.py:\d+ relies on"):
        best(np.int32([0, 0]), w, 0)


def test_a_callback_that_uses_a_variable_makes_its_function_eager():
    count = plait.Variable(0)

    @plait.function
    def fn():
        count.assign_add(1)
        return plait.callback(lambda: count * 10, "int32")

    assert int(fn()) == 10
    with pytest.warns(plait.EagerWarning, match="uses a variable"):
        assert [int(fn()), int(fn())] == [20, 30]


def test_a_function_is_traced_once_a_call_has_reached_its_callback():
    @plait.function
    def fn(x):
        if x.sum() > 0:
            x = plait.callback(lambda x: x[::-1], "float32", x)
        return x

    with pytest.warns(plait.EagerWarning, match="not known before it has run"):
        assert fn(np.float32([-1, -2])).tolist() == [-1, -2]
    assert [fn(np.float32([1, n])).tolist() for n in (2, 3, -4)] == [[2, 1], [3, 1], [1, -4]]
    assert fn.trace_count == 1


def test_an_error_in_a_callback_is_raised_and_changes_no_variable():
    total = plait.Variable(0)

    @plait.function
    def fn(x):
        total.assign_add(x)
        return plait.callback(lambda x: 6 // int(x), "int32", x)

    assert [int(fn(plait.asarray(x))) for x in (1, 2)] == [6, 3]
    with pytest.raises(ZeroDivisionError):
        fn(plait.asarray(0))
    assert int(total) == 3


@pytest.mark.parametrize(
    ("result", "spec", "error", "message"),
    [
        (np.ones(3), plait.TensorSpec((2,)), ValueError, r"\(3,\), not \(2,\)"),
        (1.5, "int32", TypeError, "to be int32"),
        (None, "float32", TypeError, "gave None"),
    ],
)
def test_a_wrong_result_is_named(result, spec, error, message):
    with pytest.raises(error, match=message):
        plait.callback(lambda: result, spec)


def test_a_map_calls_back_once_for_each_element_in_order():
    calls, source = [], iter(range(4))

    def repeat(n):
        calls.append(int(n))
        return np.full(int(n) + 1, 1.5)

    def widen(x):
        calls.append(f"w{len(x)}")
        return x.numpy()[None]

    # Looking at the first element must not lose it, even from a generator that cannot restart.
    data = Dataset.from_generator(lambda: source, output_signature=plait.TensorSpec((), "int32"))
    data = data.map(lambda n: plait.callback(repeat, "float32", n), num_parallel_calls=2)
    data = data.map(lambda x: plait.callback(widen, "float32", x) * 2)
    assert [x.tolist() for x in data] == [[[3.0] * n] for n in (1, 2, 3, 4)]
    assert [x for x in calls if type(x) is int] == [0, 1, 2, 3]
    assert [x for x in calls if type(x) is str] == ["w1", "w2", "w3", "w4"]


def test_a_filter_may_call_back():
    data = Dataset.range(9).filter(lambda n: plait.callback(lambda n: int(n) % 4 == 0, "bool", n))
    assert list(map(int, data)) == [0, 4, 8]


def test_a_map_looks_for_an_element_that_reaches_its_callback():
    calls = []

    def pair(n):
        calls.append(int(n))
        return np.float32([n, n])

    def fn(n):
        if n < 2:
            return plait.zeros(())
        return plait.callback(pair, "float32", n)[1]

    assert list(map(float, Dataset.range(4).map(fn))) == [0, 0, 2, 3]
    assert calls == [2, 3]


def test_a_callback_sees_each_calls_numbers():
    @plait.function(strict=True)
    def fn(x, k):
        return plait.callback(lambda a: a.numpy() * k, "float32", x)

    assert [float(fn(np.float32(1), k)) for k in (2.0, 3.0, 4.0, 3.0)] == [2, 3, 4, 3]


def takes_a_tensor(x):
    y = x * 2
    return plait.callback(lambda a: a * y, "float32", x)


def takes_a_size(x):
    shape = x.shape
    return plait.callback(lambda a: a / int(shape[0]), "float32", x)


def takes_a_name_that_changes(x):
    for k in (2, 3):
        x = plait.callback(lambda a: a * k, "float32", x)  # noqa: B023
    return x


def changes_a_local(x):
    found = {"total": 0.0}
    plait.callback(lambda a: found.update(total=float(a.sum())), (), x)
    return x + found["total"]


def cubes(x):
    return plait.callback(lambda a: (a**3).sum(), "float32", x)


@pytest.mark.parametrize(
    ("fn", "cause"),
    [
        (takes_a_tensor, "uses y, which is traced"),
        (takes_a_size, "uses shape, which is traced"),
        (takes_a_name_that_changes, "uses k, which changes afterwards"),
        (changes_a_local, "uses found, and changes it"),
        (plait.grad(lambda x: plait.grad(cubes)(x).sum()), "differentiated again"),
        (plait.hessian(cubes), "a gradient flows through a callback"),
    ],
)
def test_a_callback_that_no_trace_suits_gives_the_eager_answer(fn, cause):
    compiled, given = plait.function(fn), [plait.arange(1.0, n) for n in (3, 4, 5)]
    with pytest.warns(plait.EagerWarning, match=cause):
        found = [compiled(x).tolist() for x in given]
    assert found == [fn(x).tolist() for x in given]


def test_a_first_batch_of_one_does_not_make_a_result_broadcast():
    def doubled(x):
        return x + plait.callback(lambda a: a, "float32", x)

    fn, expected = plait.function(doubled, strict=True), [[2] * n for n in (1, 2, 3)]
    assert [fn(plait.ones(n)).tolist() for n in (1, 2, 3)] == expected
    assert [x.tolist() for x in Dataset.range(1, 4).map(plait.ones).map(doubled)] == expected
