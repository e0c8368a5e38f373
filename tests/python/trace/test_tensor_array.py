"""A TensorArray gives the same in a traced loop as in Python's."""

import warnings

import numpy as np
import pytest

import plait


def recurrent(x, n):
    states, h = plait.TensorArray("float32", x.shape[0]), plait.zeros((2,))
    for i in range(x.shape[0]):
        h = plait.tanh(h + x[i])
        states = states.write(i, h)
    return states.stack()


def fibonacci(x, n):
    terms = plait.TensorArray("float32", n + 2).write(0, x[0]).write(1, x[0] * 2)
    for i in plait.arange(2, n + 2):
        terms.write(i, terms.read(i - 1) + terms.read(i - 2))
    return terms.stack()


def filtered(x, n):
    kept = plait.TensorArray("float32", 0, dynamic_size=True).write(0, x[0] * 0)
    for row in x:
        if row[0] > 0:
            kept = kept.write(kept.size(), row)
    return kept.write(kept.size(), x[0]).concat()


def stopped(x, n):
    squares = plait.TensorArray("float32", 0, dynamic_size=True, element_shape=())
    for i in plait.arange(n):
        squares = squares.write(i, x.sum() * i.astype("float32"))
        if i > 2:
            break
    return squares.stack()


def shuffled(x, n):
    rows = plait.TensorArray("float32", x.shape[0] + 1).unstack(x)
    return rows.scatter([0], x[-1:] * 3).gather(plait.stack([n * 0, n * 0 + x.shape[0]]))


@pytest.mark.parametrize("fn", [recurrent, fibonacci, filtered, stopped, shuffled])
def test_values_and_gradients_are_the_eager_ones(fn):
    def both(x, n):
        with plait.GradientTape() as tape:
            tape.watch(x)
            y = fn(x, n)
            loss = plait.sin(y).sum() + x.sum()
        return y, tape.gradient(loss, x)

    traced = plait.function(both, strict=True)
    for rows, n in [(4, 2), (7, 9), (2, 0)]:
        x = plait.asarray(np.random.default_rng(rows).normal(size=(rows, 2)), "float32")
        for a, b in zip(traced(x, plait.asarray(n)), both(x, plait.asarray(n)), strict=True):
            assert a.shape == b.shape
            np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)
    assert traced.trace_count == 1


def test_growth_that_a_trace_cannot_foresee_still_gives_the_eager_answer():
    def twice(n):
        items = plait.TensorArray("int32", 0, dynamic_size=True)
        for i in plait.arange(n):
            items.write(items.size(), i).write(items.size(), -i)
        return items.stack()

    def until(n):
        items = plait.TensorArray("int32", 0, dynamic_size=True)
        while n > 0:
            items, n = items.write(items.size(), n), n - 1
        return items.stack()

    assert plait.function(twice)(plait.asarray(3)).tolist() == [0, 0, 1, -1, 2, -2]
    with pytest.warns(plait.EagerWarning, match="loop of unknown length"):
        assert plait.function(until)(plait.asarray(2)).tolist() == [2, 1]


@pytest.mark.parametrize("mode", [lambda fn: fn, plait.function])
@pytest.mark.parametrize("index", [-1, 2])
def test_an_index_outside_raises(mode, index):
    made = lambda: plait.TensorArray("int32", 2).write(0, 5)  # noqa: E731
    for use in (lambda i: made().write(i, 1).stack(), lambda i: made().read(i)):
        with pytest.raises(IndexError):
            mode(use)(plait.asarray(index))


def test_elements_may_differ_in_length_until_they_are_stacked():
    parts = plait.TensorArray("int32", 2).write(0, [1]).write(1, [2, 3])
    assert parts.concat().tolist() == [1, 2, 3] and parts.read(1).tolist() == [2, 3]
    with pytest.raises(ValueError, match="stack"):
        parts.stack()
    with pytest.raises(TypeError, match="holds int32"):
        parts.write(0, plait.ones((1,)))


def test_an_empty_stack_warns_unless_the_shape_of_an_element_is_given():
    with pytest.warns(UserWarning, match="Give it an element_shape"):
        assert plait.TensorArray("float32", dynamic_size=True).stack().shape == (0,)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert plait.TensorArray("float32", element_shape=(3,)).stack().shape == (0, 3)


def test_a_function_sees_a_write_to_an_array_outside_it():
    rows = plait.TensorArray("float32", 1).write(0, 2.0)
    scale = plait.function(lambda x: x * rows.read(0))
    assert float(scale(np.float32(1))) == 2
    rows.write(0, 5.0)
    assert float(scale(np.float32(1))) == 5
