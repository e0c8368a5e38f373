"""A mistake raises an exception that names the op and the shapes, and plait stays usable."""

import re

import numpy as np
import pytest

import plait as p

X = p.ones((2, 3))
Y = p.ones((4, 5))
SHAPE = "(2, 3)"


def holds_itself():
    cycle = [X]
    cycle.append(cycle)
    return cycle


MISTAKES = [
    (lambda: X + Y, ValueError, "add", SHAPE, "(4, 5)"),
    (lambda: X @ Y, ValueError, "matmul", SHAPE, "(4, 5)"),
    (lambda: p.dot(X, Y), ValueError, "dot", SHAPE, "(4, 5)"),
    (lambda: p.tensordot(X, Y, 3), ValueError, "tensordot", SHAPE),
    (lambda: p.einsum("ij,jk", X, Y), ValueError, "einsum", "(4, 5)"),
    (lambda: p.einsum("ijk", X), ValueError, "einsum", SHAPE),
    (lambda: p.einsum("ii", X), ValueError, "einsum", SHAPE),
    (lambda: p.einsum("ij->k", X), ValueError, "einsum", "'k'"),
    (lambda: p.einsum("...j->j", X), ValueError, "einsum", "..."),
    (lambda: p.einsum("i.,", X), ValueError, "einsum", "operands"),
    (lambda: p.clip(X, Y, None), ValueError, "clip", SHAPE),
    (lambda: p.logaddexp(X, Y), ValueError, "logaddexp", SHAPE),
    (lambda: p.where(X > 0, Y, 0), ValueError, "where", SHAPE),
    (lambda: X.reshape(4), ValueError, "reshape", SHAPE),
    (lambda: p.concatenate([X, Y]), ValueError, "concatenate", SHAPE),
    (lambda: p.stack([X, Y]), ValueError, "stack", SHAPE),
    (lambda: p.split(X, 2, 1), ValueError, "split", SHAPE),
    (lambda: p.squeeze(X, 0), ValueError, "squeeze", SHAPE),
    (lambda: p.pad(X, -1), ValueError, "pad", SHAPE),
    (lambda: p.pad(X, [(1, 1)] * 3), ValueError, "pad", SHAPE),
    (lambda: p.pad(X, 1, "median"), ValueError, "pad", "median"),
    (lambda: p.repeat(X, [1, 2], 1), ValueError, "repeat", SHAPE),
    (lambda: p.tile(X, -1), ValueError, "tile", SHAPE),
    (lambda: p.top_k(X, 4), ValueError, "top_k", SHAPE),
    (lambda: p.average(X, 0, p.ones(3)), ValueError, "average", SHAPE),
    (lambda: p.max(X[:0]), ValueError, "max", "(0, 3)"),
    (lambda: p.arange(1, 5, 0), ValueError, "arange", "step"),
    (lambda: p.zeros((2, -3)), ValueError, "zeros", "(2, -3)"),
    (lambda: p.dynamic_slice(X, [0, 0], (3, 1)), ValueError, "dynamic_slice", SHAPE),
    (lambda: p.scatter_update(X, [[0]], Y), ValueError, "scatter_update", "(4, 5)"),
    (lambda: p.segment_sum(X, [0, 0, 0]), ValueError, "segment_sum", SHAPE),
    (lambda: p.Variable(X).assign(Y), ValueError, "assign", "(4, 5)", SHAPE),
    (lambda: p.asarray([[1], [2, 3]]), ValueError, "asarray", "length"),
    (lambda: p.asarray(holds_itself()), ValueError, "asarray", "axes"),
    (lambda: bool(X), ValueError, "bool", SHAPE),
    (lambda: p.grad(lambda x: x)(X), ValueError, "grad", SHAPE),
    (lambda: p.grad(p.sum, 1)(X), ValueError, "grad", "argnums"),
    (lambda: p.cond(X, tuple, tuple), ValueError, "cond", SHAPE),
    (lambda: p.TensorSpec((-1,)), ValueError, "TensorSpec", "None"),
    (lambda: X[2], IndexError, "index", SHAPE),
    (lambda: X[0, 0, 0], IndexError, "index", SHAPE),
    (lambda: X[10**30], IndexError, "index", SHAPE),
    (lambda: X[1.5], IndexError, "index", "float32"),
    (lambda: X[[True] * 3], IndexError, "index", SHAPE),
    (lambda: p.take(X, [-4], 1), IndexError, "take", "-4", "3"),
    (lambda: p.take(X, np.uint64(2**64 - 1)), IndexError, "take", "out of range"),
    (lambda: p.take(X, [0.5]), TypeError, "take", "float32"),
    (lambda: X & X, TypeError, "bitwise_and", "float32"),
    (lambda: p.add(X, None), TypeError, "add", "None"),
    (lambda: p.exp({}), TypeError, "exp", "dict"),
    (lambda: p.exp("text"), TypeError, "exp", "strings"),
    (lambda: X * 1j, TypeError, "multiply", "complex"),
    (lambda: p.asarray(np.ones(2, np.complex64)), TypeError, "asarray", "complex64"),
    (lambda: p.asarray(np.zeros(2, "M8[s]")), TypeError, "asarray", "datetime64"),
    (lambda: p.asarray([1, "a"]), TypeError, "asarray", "strings"),
    (lambda: p.asarray([1, None]), TypeError, "asarray", "None"),
    (lambda: X.astype("float33"), TypeError, "astype", "float33"),
    (lambda: p.zeros(2.0), TypeError, "zeros", "float"),
    (lambda: p.sum(X, "rows"), TypeError, "sum", "str"),
    (lambda: p.sum(X, out=X), TypeError, "sum", "immutable"),
    (lambda: p.Variable(1).assign(0.5), TypeError, "assign", "int32"),
    (lambda: p.grad(p.sum)(1), TypeError, "grad", "int32"),
    (lambda: p.GradientTape().watch(np.ones(2)), TypeError, "watch", "ndarray"),
    (lambda: p.function(3), TypeError, "function", "int"),
    (lambda: X + 2**64, OverflowError, "add", "64 bits"),
    (lambda: p.asarray([1, 300], "int8"), OverflowError, "300", "int8"),
    (lambda: p.asarray([-1, 2**63]), OverflowError, "-1", "uint64"),
]


@pytest.mark.parametrize("case", MISTAKES, ids=lambda case: case[2])
def test_a_mistake_is_named(case):
    mistake, error, opening, *parts = case
    with pytest.raises(error, match=".*".join(map(re.escape, [opening, *parts]))):
        mistake()


@pytest.mark.parametrize(
    "name",
    [
        "sum",
        "prod",
        "mean",
        "var",
        "std",
        "min",
        "max",
        "any",
        "all",
        "argmax",
        "argmin",
        "cumsum",
        "cumprod",
        "sort",
        "argsort",
        "count_nonzero",
        "average",
        "diff",
        "flip",
        "squeeze",
        "expand_dims",
        "unstack",
    ],
)
def test_an_axis_out_of_range_is_named(name):
    with pytest.raises(ValueError, match=rf"{name}: axis 3 .*\(2, 3\)"):
        getattr(p, name)(X, axis=3)


def test_an_error_in_a_trace_shows_the_symbolic_shape():
    with pytest.raises(ValueError, match=r"matmul: cannot multiply \(batch, 3\) by \(4, 5\)"):
        p.function(lambda x: x @ Y)(X)


def test_elements_cannot_be_assigned():
    with pytest.raises(TypeError, match="scatter_update"):
        X[0] = 1


HUGE = [
    lambda: p.zeros((2**40, 2**40)),
    lambda: p.zeros(2**50),
    lambda: p.ones(2**70),
    lambda: p.ones((1,) * 13),
    lambda: p.arange(2**50),
    lambda: p.arange(-(2**63), 2**63 - 1),
    lambda: p.arange(0, 1, 1e-300),
    lambda: p.linspace(0, 1, 2**50),
    lambda: p.eye(2**50),
    lambda: p.eye(2**27),
    lambda: p.tile(X, (2**31, 2**31)),
    lambda: p.repeat(X, 2**48),
    lambda: p.repeat(X, [2**62, 2**62], 0),
    lambda: p.pad(X, 2**48),
    lambda: p.pad(X, 2**62),
    lambda: p.diag(X[0], 2**40),
    lambda: p.split(X[:0], 2**40),
    lambda: p.segment_sum(X, [0, 1], 2**48),
    lambda: p.asarray(range(2**50)),
    lambda: p.broadcast_to(1.0, (2**25, 2**25)) + 1,
    lambda: p.broadcast_to(1.0, (2**25, 2**25)).numpy(),
    lambda: p.function(lambda x: p.ones((x.shape[0] * 2**24, 2**24)) * x[0, 0])(X),
]


@pytest.mark.parametrize("make", HUGE)
def test_a_huge_size_fails_at_once(make):
    with pytest.raises((MemoryError, ValueError)):
        make()
    assert float(X.sum()) == 6


def test_an_overflow_is_also_a_value_error():
    with pytest.raises(ValueError) as caught:
        p.zeros((2**40, 2**40))
    assert isinstance(caught.value, OverflowError)
