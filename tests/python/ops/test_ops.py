"""Ops give NumPy's results, eagerly and from one trace, and have the right gradients."""

import numpy as np
import op_cases
import pytest
import rare_op_cases
from numeric import as_list, assert_gradient, assert_matches

import plait

CASES = op_cases.CASES + rare_op_cases.CASES
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)


@every_case
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_eager_op_equals_numpy(case, dtype):
    for batch in (1, 5) if case.needs_rows else (0, 1, 5):
        arrays = case.inputs(batch, dtype)
        assert_matches(case.fn(plait, *map(plait.asarray, arrays)), case.fn(np, *arrays))


@every_case
def test_one_trace_serves_every_batch_size(case):
    traced = plait.function(lambda *xs: case.fn(plait, *xs))
    for batch in (1, 2, 3, 4, 17):
        arrays = case.inputs(batch)
        assert_matches(traced(*arrays), case.fn(np, *arrays))
    assert traced.trace_count == 1
    if not case.needs_rows:
        assert_matches(traced(*case.inputs(0)), case.fn(np, *case.inputs(0)))


def gives_floats(case):
    return np.asarray(as_list(case.fn(np, *case.inputs(2)))[0]).dtype.kind == "f"


@pytest.mark.parametrize("case", [*filter(gives_floats, CASES)], ids=lambda case: case.name)
def test_first_and_second_gradients_equal_finite_differences(case):
    arrays = case.inputs(2)
    every = tuple(range(len(arrays)))

    def scalar(*xs):
        results = as_list(case.fn(plait, *map(plait.asarray, xs)))
        return sum(plait.sum(plait.sin(y + np.arange(y.size).reshape(y.shape))) for y in results)

    def slope(*xs):
        return sum(plait.sum(plait.sin(g)) for g in plait.grad(scalar, every)(*xs))

    assert_gradient(scalar, arrays, plait.grad(scalar, every)(*arrays))
    assert_gradient(slope, arrays, plait.grad(slope, every)(*arrays))
