"""Eager code that raises does so compiled too, even where nothing uses the result."""

import contextlib

import pytest
from test_failing_closed import DOWN, UP, assert_as_eager, outcome

import plait


def unused_row(x, i):
    x[i]
    return x


def unused_quotient(x, i):
    4 // (int(i) - 5)
    return x


def unused_in_a_branch(x, i):
    if x.sum() > 0:
        x[i]
    return x


def unused_in_a_loop(x, i):
    plait.fori_loop(0, i + 1, lambda k, total: total + x[k], 0.0)
    return x


def unused_beside_its_gradient(x, i):
    return plait.grad(lambda y: y[i])(x)


@pytest.mark.parametrize(
    "fn",
    [unused_row, unused_quotient, unused_in_a_branch, unused_in_a_loop, unused_beside_its_gradient],
)
def test_an_op_raises_although_nothing_uses_its_result(fn):
    calls = [(x, plait.asarray(i)) for x in (UP, DOWN) for i in (1, 5)]
    assert outcome(fn, calls[1]) in (IndexError, ZeroDivisionError)
    assert assert_as_eager(fn, calls).trace_count == 1


def test_an_unused_op_that_cannot_raise_is_dropped():
    compiled = plait.function(lambda x: plait.top_k(x, 1)[1])
    assert compiled(UP).tolist() == [1]
    assert "Gather" not in compiled.explain()


def test_a_division_by_a_size_raises_although_nothing_uses_its_result():
    def fn(x):
        with contextlib.suppress(ValueError):
            4 // (len(x) - 2), 4 % (len(x) - 3)
        return x

    assert_as_eager(fn, [(plait.ones(size),) for size in (4, 2, 3, 5)])


def test_an_unused_gather_does_not_compute_its_table():
    compiled = plait.function(lambda x, i: (plait.exp(x)[i], x + 1)[1])
    compiled(UP, plait.asarray(1))
    assert "exp" not in compiled._graph_text()
    with pytest.raises(IndexError):
        compiled(UP, plait.asarray(5))
