"""Subscripts follow NumPy, and the block, scatter and segment ops follow their definitions."""

import hypothesis.extra.numpy as arrays
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numeric import assert_gradient, assert_matches

import plait

X = np.arange(120.0).reshape(2, 3, 4, 5)
seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)

SUBSCRIPT = st.one_of(
    st.integers(-3, 3),
    st.slices(5),
    st.sampled_from([None, Ellipsis, True, False, []]),
    arrays.arrays(np.int32, st.sampled_from([(), (2,), (3, 1)]), elements=st.integers(-2, 1)),
    arrays.arrays(np.bool_, st.sampled_from([(2,), (3,), (2, 3), (4, 5)])),
)


@seeded
@given(st.lists(SUBSCRIPT, max_size=5).map(tuple))
def test_any_subscripts_give_what_numpy_gives(key):
    try:
        expected = X[key]
    except IndexError:
        with pytest.raises((IndexError, ValueError), match="index"):
            plait.asarray(X)[key]
    else:
        assert_matches(plait.asarray(X)[key], expected)


BOUND = st.none() | st.tuples(st.integers(-1, 2), st.integers(-6, 6))


@seeded
@given(BOUND, BOUND, st.sampled_from([1, 2, 3, -1, -2]))
def test_slices_with_symbolic_bounds_need_no_second_trace(start, stop, step):
    def cut(x):
        first, last = (bound and bound[0] * x.shape[0] + bound[1] for bound in (start, stop))
        return x[first:last:step]

    traced = plait.function(cut)
    for size in (1, 0, 2, 3, 8):
        assert_matches(traced(np.arange(size)), cut(np.arange(size)))
    assert traced.trace_count == 1


def test_slices_take_integers_of_any_length():
    x = np.arange(4)
    for key in np.s_[-(10**30) : 10**30, 10**30 :: -1, :: 10**30, :: -(10**30)]:
        assert_matches(plait.asarray(x)[key], x[key])


def test_each_index_is_checked_against_its_own_axis():
    with pytest.raises(IndexError, match="index 3 is out of range for an axis of size 3"):
        plait.asarray(X)[[0], [3]]
    with pytest.raises(IndexError, match="out of range"):
        plait.scatter_update(X, [[0, 3]], 0.0)


def test_nonzero_equals_numpy():
    assert_matches(plait.nonzero(X % 7 == 0), np.nonzero(X % 7 == 0))


def test_top_k_puts_the_first_of_equal_elements_first():
    pick = plait.function(lambda x: plait.top_k(x, 3))
    values, indices = pick(np.array([[1, 5, 5, 2], [7, 0, 9, 7]], np.uint8))
    assert values.tolist() == [[5, 5, 2], [9, 7, 7]]
    assert indices.tolist() == [[1, 2, 3], [2, 0, 3]]


@pytest.mark.parametrize("wrap", [lambda fn: fn, plait.function], ids=["eager", "traced"])
@pytest.mark.parametrize(
    ("starts", "row", "column"), [((1, 2), 1, 2), ((9, -4), 2, 1), ((-9, 4), 0, 2)]
)
def test_a_block_is_moved_until_it_fits(wrap, starts, row, column):
    x, starts, block = X[0], np.array([0, *starts]), -np.ones((3, 2, 3))
    read = wrap(lambda x, at: plait.dynamic_slice(x, [0, at[1], at[2]], (x.shape[0], 2, 3)))
    assert_matches(read(x, starts), x[:, row : row + 2, column : column + 3])
    expected = x.copy()
    expected[:, row : row + 2, column : column + 3] = block
    write = wrap(lambda x, y, at: plait.dynamic_update_slice(x, y, [0, at[1], at[2]]))
    assert_matches(write(x, block, starts), expected)


@pytest.mark.parametrize(
    ("reduction", "combine"),
    [(None, None), ("add", np.add), ("mul", np.multiply), ("min", np.minimum), ("max", np.maximum)],
)
def test_scatter_update_combines_repeated_positions(reduction, combine):
    indices = np.array([[0, 1], [-1, 2], [0, 1]])
    updates = np.random.default_rng(0).uniform(0, 120, (3, 4, 5))
    expected = X.copy()
    if combine is None:
        expected[tuple(indices.T)] = updates
    else:
        combine.at(expected, tuple(indices.T), updates)
    assert_matches(plait.scatter_update(X, indices, updates, reduction), expected)


def test_segments_drop_ids_that_are_out_of_range():
    x, ids = np.array([[1.0], [2], [4], [8], [16]]), np.array([2, 0, -1, 2, 3])
    both = plait.function(
        lambda x, ids: [f(x, ids, 3) for f in (plait.segment_sum, plait.segment_max)]
    )
    assert [y.tolist() for y in both(x, ids)] == [[[2], [0], [9]], [[2], [-np.inf], [8]]]
    assert plait.segment_sum(x, ids).tolist() == [[2], [0], [9], [16]]
    assert plait.segment_max([-5, -3], [0, 0], 2).tolist() == [-3, -(2**31)]


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, y: plait.top_k(x, 2)[0] * y[0, 0],
        lambda x, y: plait.dynamic_slice(x, [1, 1], (2, 3)) * y,
        lambda x, y: plait.dynamic_update_slice(x[:3], y[:, :2], [1, 1]),
        lambda x, y: plait.scatter_update(x, [[1], [1]], y),
        lambda x, y: plait.scatter_update(x, [[1], [1]], y, "add"),
        lambda x, y: plait.scatter_update(x, [[1], [1]], y, "max"),
        lambda x, y: plait.segment_sum(x, [1, 0, 1, 5], 2) * y,
        lambda x, y: plait.segment_max(x, [1, 0, 1, 5], 2) * y,
    ],
)
def test_gradients_of_placing_ops_equal_finite_differences(fn):
    rng = np.random.default_rng(0)
    inputs = [rng.normal(size=(4, 3)), rng.normal(size=(2, 3))]

    def scalar(x, y):
        return plait.sum(plait.sin(fn(plait.asarray(x), plait.asarray(y))))

    assert_gradient(scalar, inputs, plait.grad(scalar, (0, 1))(*inputs))
