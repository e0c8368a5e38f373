"""Tensors of strings in traced functions: NumPy's results, from one trace, with nothing freed."""

import functools
import gc

import numpy as np
import pytest

import plait
from plait._trace.function import Function

MODES = {
    "compiled": plait.function,
    "op by op": functools.partial(plait.function, jit_compile=False),
    "small tiles": functools.partial(Function, compile_options={"tile_rows": 3}),
}
traced = pytest.mark.parametrize("trace", MODES.values(), ids=MODES)


def words(*shape, seed=0):
    """Some are too long to be stored inside a std::string."""
    picks = np.random.default_rng(seed).integers(0, 4, shape)
    return np.array(["", "é", "tea", "a word that is well over sixteen bytes"], object)[picks]


def churn():
    """Reuses freed memory, so that a dangling pointer would show."""
    gc.collect(0)
    return [plait.asarray(np.full(50, "x" * 38)) for _ in range(20)]


@traced
def test_new_text_and_sizes_need_no_new_trace(trace):
    def mix(xp, a, b):
        picked = xp.where(a == b, "the same, said at some length", a)
        return picked[:, ::-1], a != "tea", xp.concatenate([a, b], 1), b

    function = trace(functools.partial(mix, plait))
    for rows in (1, 2, 10, 500):
        a, b = words(rows, 3, seed=rows), words(rows, 3, seed=rows + 1)
        results = function(a, b)
        churn()
        assert [x.tolist() for x in results] == [x.tolist() for x in mix(np, a, b)]
    assert function.trace_count == 1


@traced
def test_a_result_outlives_the_function_whose_constant_it_is(trace):
    function = trace(lambda i: plait.take(plait.asarray(["no" * 20, "yes" * 20]), i))
    result = function(np.int32([1, 0]))
    del function
    gc.collect()
    churn()
    assert result.tolist() == ["yes" * 20, "no" * 20]


@traced
def test_strings_pass_through_variables_branches_and_loops(trace):
    last = plait.Variable("", trainable=False)

    @trace
    def find(column):
        before = last.value()
        for word in column:
            if word != "":
                last.assign(word)
        return before, plait.scan(lambda held, word: (word, held), before, column)[1]

    expected = ""
    for seed in range(6):
        column = words(seed + 1, seed=seed)
        before, shifted = find(column)
        churn()
        assert (before.item(), shifted.tolist()) == (expected, [expected, *column[:-1]])
        expected = next((word for word in column[::-1] if word), expected)
        assert last.item() == expected
    assert find.trace_count == 1


def test_a_variable_does_not_hold_its_earlier_values():
    kept = plait.Variable(words(100), trainable=False)
    update = plait.function(lambda x: kept.assign(plait.where(x == "", kept, x)))
    update(words(100))
    before = plait.stats().live_bytes
    for seed in range(50):
        update(words(100, seed=seed))
    assert plait.stats().live_bytes <= before


@pytest.mark.parametrize("op", [plait.less, plait.add, lambda a, _: plait.equal(a, 1)])
def test_strings_have_no_order_or_arithmetic(op):
    with pytest.raises(TypeError, match="string"):
        op(words(2), words(2))


@traced
def test_a_scan_over_no_strings_gives_no_strings(trace):
    def shift(column):
        return plait.scan(lambda held, word: (word, held), plait.zeros((), "string"), column)

    for function in (shift, trace(shift)):
        last, shifted = function(words(0))
        assert (last.item(), shifted.tolist()) == ("", [])
