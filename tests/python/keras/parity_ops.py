"""`keras.ops` on any backend, given NumPy's float64 and int64. Dtypes are compared too."""

from functools import partial

import numpy as np
from keras import ops
from keras_support import floats, fractions, labels

A, B = floats(3, 4).astype(np.float64), floats(3, 4, seed=1)
UNIT = fractions(3, 4).astype(np.float64)
WHOLE = labels(3, 3, 4).astype(np.int64)
ODD = np.array([np.nan, np.inf, -np.inf, 1.5])


def each(names, *arguments, **options):
    return {name: getattr(ops, name)(*arguments, **options) for name in names.split()}


UNARY = """abs arccos arcsin arcsinh arctan arctanh ceil copy cos cosh erf erfinv exp exp2 expm1
    floor log log10 log1p log2 negative ones_like ravel reciprocal round rsqrt sign sin sinh sort
    sqrt square stop_gradient tan tanh trace transpose tril triu trunc diag diagonal diff flip"""
BINARY = """add arctan2 divide divide_no_nan equal floor_divide greater greater_equal isclose less
    less_equal logaddexp logical_and logical_or logical_xor maximum minimum mod multiply not_equal
    outer subtract"""
REDUCTIONS = "all any argmax argmin logsumexp max mean min norm prod std sum var"


def shapes():
    return [
        ops.reshape(A, (-1, 2)),
        ops.squeeze(ops.expand_dims(A, 1), 1),
        ops.broadcast_to(A, (2, 3, 4)),
        ops.moveaxis(A, 0, 1),
        ops.tile(A, (2, 1)),
        ops.repeat(A, 2, axis=1),
        ops.roll(A, 1, axis=0),
        ops.pad(A, ((1, 0), (0, 2))),
        ops.split(A, 2, axis=1),
        ops.unstack(A),
        ops.stack([A, B], axis=1),
        ops.concatenate([A, B]),
    ]


def indexing():
    return [
        ops.take(A, [2, 0], axis=1),
        ops.take_along_axis(A, WHOLE, axis=0),
        ops.slice(A, (1, 1), (2, -1)),
        ops.slice_update(B, (1, 1), B[:2, :2]),
        ops.scatter(np.array([[0], [0], [2]]), B, (4, 4)),
        ops.scatter_update(B, np.array([[0, 1]]), np.float32([5])),
        ops.segment_sum(A, np.array([0, 0, 1]), 3),
        ops.segment_max(A, np.array([0, 0, 1]), 2),
        list(ops.top_k(B, 2)),
        ops.in_top_k(WHOLE[:, 0], A, 2),
        ops.argsort(A),
        ops.one_hot(WHOLE - 1, 2, axis=1),
        ops.multi_hot(WHOLE, 4),
        ops.where(WHOLE > 0, A, 0),
    ]


def creation():
    return [
        ops.zeros((2,)),
        ops.ones((2,), "int32"),
        ops.full((2,), 3.0),
        ops.full_like(WHOLE, 7),
        ops.eye(2, 3, 1),
        ops.identity(2),
        ops.arange(4),
        ops.arange(0, 1, 0.25),
        ops.linspace(0, 1, 5),
        [ops.convert_to_tensor(value) for value in (1, 1.5, True, [1, 2], [1.5], A, WHOLE)],
    ]


def others():
    return [
        ops.matmul(A, B.T),
        ops.dot(A, B.T),
        ops.tensordot(A, B),
        ops.einsum("ij,kj->ik", A, B),
        ops.power(UNIT, A),
        ops.clip(A, -0.5, 0.5),
        ops.average(A, 1, UNIT),
        ops.max(A, 1, initial=1),
        ops.moments(B, [0]),
        ops.nan_to_num(ODD, posinf=9, neginf=-9),
        ops.vectorized_map(lambda pair: pair[0] * pair[1], (B, B)),
        [ops.norm(A, order, axis=1) for order in (0, 1, 3, np.inf, -np.inf)],
    ]


CASES = {
    "ops-unary": partial(each, UNARY, UNIT),
    "ops-unary_on_integers": partial(each, "abs ceil cumprod cumsum exp count_nonzero", WHOLE),
    "ops-tests": partial(each, "isfinite isinf isnan isneginf isposinf logical_not", ODD),
    "ops-binary": partial(each, BINARY, A, B),
    "ops-with_a_number": partial(each, "add divide maximum multiply power less", WHOLE, 2),
    "ops-bits": partial(
        each, "bitwise_and bitwise_or bitwise_xor left_shift right_shift", WHOLE, 1
    ),
    "ops-reductions": partial(each, REDUCTIONS, A, axis=1, keepdims=True),
    "ops-shapes": shapes,
    "ops-indexing": indexing,
    "ops-creation": creation,
    "ops-others": others,
}
