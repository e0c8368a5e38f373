"""The ops under test, each written once for both plait and NumPy.

A case takes the module `m` and tensors of the given shapes, in which B stands for the batch.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

B = -1


@dataclass(frozen=True)
class Case:
    name: str
    fn: Callable
    shapes: tuple = ((B, 3, 4),)
    low: float = -2.0
    high: float = 2.0
    # The op has no result for an empty batch.
    needs_rows: bool = False

    def inputs(self, batch, dtype=np.float64):
        rng = np.random.default_rng(batch)
        shapes = [[batch if size == B else size for size in shape] for shape in self.shapes]
        return [rng.uniform(self.low, self.high, shape).astype(dtype) for shape in shapes]


def call(name, *args, shapes=((B, 3, 4),), needs_rows=False, low=-2.0, high=2.0, **kwargs):
    """The case `m.name(*tensors, *args, **kwargs)`."""
    label = ",".join([*map(str, args), *(f"{key}={value}" for key, value in kwargs.items())])
    return Case(
        f"{name}({label})",
        lambda m, *xs: getattr(m, name)(*xs, *args, **kwargs),
        shapes,
        low,
        high,
        needs_rows,
    )


PAIR = ((B, 1, 4), (3, 1))
ROWS = {"needs_rows": True}

ANYWHERE = """negative positive abs absolute sign floor ceil rint trunc round square exp exp2 expm1
    sin cos arctan sinh cosh tanh arcsinh isnan isinf isfinite logical_not nan_to_num"""
BINARY = """add subtract multiply minimum maximum arctan2 logaddexp equal not_equal less less_equal
    greater greater_equal isclose logical_and logical_or logical_xor"""
DIVIDING = "divide true_divide floor_divide remainder mod power"

ELEMENTWISE = [
    *(call(name) for name in ANYWHERE.split()),
    *(call(name, low=0.5) for name in ["sqrt", "log", "log1p", "log2", "log10", "reciprocal"]),
    *(call(name, low=-0.9, high=0.9) for name in ["tan", "arcsin", "arccos", "arctanh"]),
    call("arccosh", low=1.2),
    *(call(name, shapes=PAIR) for name in BINARY.split()),
    *(call(name, shapes=PAIR, low=0.5) for name in DIVIDING.split()),
    call("round", 1),
    call("round", -1, low=-90, high=90),
    call("clip", -1, 0.5),
    call("clip", None, 0.5),
    Case("clip by tensors", lambda m, x, y: m.clip(x, y - 1, y), PAIR),
    Case("where", lambda m, x, y: m.where(x > y, x, y * 2), PAIR),
    Case("operators", lambda m, x, y: (1 - x) * 2 / (3 + abs(y)) + -(x**2) + 2**y, PAIR),
]

REDUCTIONS = [
    *(
        call(name, axis=axis, keepdims=keepdims, needs_rows=name not in ("sum", "prod"))
        for name in ["sum", "prod", "mean", "min", "max", "var", "std"]
        for axis, keepdims in [(None, False), ((0, 2), True), (-1, False)]
    ),
    *(
        call(name, axis=axis, keepdims=keepdims, **ROWS)
        for name in ["argmin", "argmax"]
        for axis, keepdims in [(None, False), (None, True), (0, True), (1, False)]
    ),
    *(
        Case(f"{name} {axis}", lambda m, x, name=name, axis=axis: getattr(m, name)(x > 1, axis))
        for name in ["any", "all", "count_nonzero"]
        for axis in [None, 0, 2]
    ),
    *(
        call(name, axis=axis)
        for name in ["cumsum", "cumprod", "sort", "argsort"]
        for axis in [None, 0, 1]
    ),
    call("amin", 0, **ROWS),
    call("amax", 0, **ROWS),
    call("mean", 0, **ROWS),
    call("sum", axis=()),
    call("var", axis=(0, 1), ddof=1, **ROWS),
    call("std", axis=1, ddof=2),
    call("average", axis=1, **ROWS),
    Case("average", lambda m, x, w: m.average(x, 0, w), ((B, 3), (B,)), low=0.5, **ROWS),
    Case("average along 1", lambda m, x, w: m.average(x, 1, w), ((B, 3, 2), (3,)), low=0.5),
    Case("average of all", lambda m, x, w: m.average(x, weights=w), ((B, 3),) * 2, low=1, **ROWS),
    call("diff"),
    call("diff", 2, 0),
    call("diff", 9, 1),
    Case("methods", lambda m, x: x.sum(1).T.mean(0) + x.max(axis=(1, 2)) + x.std((1, 2))),
]

SHAPES = [
    call("reshape", (-1, 2)),
    Case("reshape by size", lambda m, x: x.reshape(x.shape[0] * 3, 4)),
    Case("broadcast_to", lambda m, x: m.broadcast_to(x, (2, x.shape[0], 5)), ((B, 1),)),
    call("transpose"),
    call("transpose", (1, -1, 0)),
    call("swapaxes", 0, -1),
    call("moveaxis", 0, -1),
    call("moveaxis", (0, 1), (-1, 0)),
    call("expand_dims", (0, -1)),
    call("squeeze", 1, shapes=((B, 1, 4),)),
    call("ravel"),
    call("flip"),
    call("flip", 0),
    *(
        Case(
            f"{name} {axis}",
            lambda m, x, y, name=name, axis=axis: getattr(m, name)([x, y, x], axis=axis),
            ((B, 3),) * 2,
        )
        for name in ["concatenate", "stack"]
        for axis in [0, -1]
    ),
    *([call("unstack", axis=1)] if hasattr(np, "unstack") else []),  # From NumPy 2.1.
    call("split", 2, axis=-1),
    call("split", [1, 3]),
    Case("split the batch", lambda m, x: m.split(m.concatenate([x, x * 2]), 2)),
    call("tile", 2),
    call("tile", (2, 3, 1, 0)),
    Case("tile by size", lambda m, x, y: m.tile(y, (x.shape[0], 2)), PAIR),
    call("repeat", 2),
    call("repeat", 3, axis=0),
    call("repeat", [2, 0, 1], axis=1),
    call("pad", 1),
    call("pad", ((2, 0), (0, 0), (1, 3)), constant_values=0.1),
    *(
        call("pad", ((3, 9), (1, 0), (0, 5)), mode=mode, **ROWS)
        for mode in ["edge", "reflect", "symmetric", "wrap"]
    ),
    call("roll", 5),
    call("roll", -3, axis=0),
    call("roll", (1, 2), axis=(0, 2)),
]

SUBSCRIPTS = [
    np.s_[1:],
    np.s_[:-1],
    np.s_[-2:],
    np.s_[:3],
    np.s_[::-1],
    np.s_[5:0:-2, 1],
    np.s_[1:100:3, ..., -1],
    np.s_[None, :, None, 1:],
    np.s_[:, [2, 0, -1]],
    np.s_[:, [[0], [2]], [1, 3]],
    np.s_[:, np.array([True, False, True])],
]

INDEXING = [
    *(Case(f"x[{key}]", lambda m, x, key=key: x[key]) for key in SUBSCRIPTS),
    Case("x[0]", lambda m, x: x[0] + x[-1], **ROWS),
    Case("x[n - 1]", lambda m, x: x[x.shape[0] - 1], **ROWS),
    Case("x[n - 2:]", lambda m, x: x[x.shape[0] - 2 :]),
    Case("x[:n // 2]", lambda m, x: x[: x.shape[0] // 2]),
    Case("x[1:] - x[:-1]", lambda m, x: x[1:] - x[:-1]),
    Case("x[rows, :, i]", lambda m, x: x[m.arange(x.shape[0]), :, x[:, 0].argmax(1)]),
    call("take", [[0, 11], [-1, 0]], **ROWS),
    call("take", [2, 2, 0], axis=1),
    Case("take rows", lambda m, x, w: m.take(w, x.argmax(1), axis=0), ((B, 5), (5, 2))),
    *(
        Case(
            f"take_along_axis {axis}",
            lambda m, x, axis=axis: m.take_along_axis(x, m.argsort(x[..., :1], axis), axis),
        )
        for axis in [0, 1, 2]
    ),
]

EINSUMS = [
    ("ij,jk", (B, 3), (3, 2)),
    ("bij,bjk->bik", (B, 2, 3), (B, 3, 4)),
    ("bi,bj->ij", (B, 2), (B, 3)),
    ("bi,bj->bji", (B, 2), (B, 3)),
    ("...i,ijk->...kj", (B, 2, 3), (3, 4, 2)),
    ("...i,...i", (B, 1, 3), (2, 3)),
    ("bii->bi", (B, 3, 3)),
    ("bii", (B, 3, 3)),
    ("ba", (B, 3)),
    ("bij->", (B, 3, 2)),
    ("bi,ij,bj->b", (B, 2), (2, 3), (B, 3)),
    ("bi, -> ib", (B, 2), ()),
]

LINALG = [
    *(
        call(name, shapes=shapes)
        for name in ["matmul", "dot"]
        for shapes in [((B, 3), (3, 5)), ((B, 2, 3), (3,)), ((B,), (B,)), ((B, 2, 3), (B, 3, 4))]
    ),
    call("tensordot", shapes=((B, 3, 4), (3, 4, 2))),
    call("tensordot", ([2, 0], [2, 0]), shapes=((B, 3, 4), (B, 2, 4))),
    call("tensordot", 0, shapes=((B, 2), (3,))),
    call("outer", shapes=((B, 2), (3,))),
    *(
        Case(f"einsum {text}", lambda m, *xs, text=text: m.einsum(text, *xs), tuple(shapes))
        for text, *shapes in EINSUMS
    ),
    *(call(name, k) for name in ["diagonal", "trace", "tril", "triu"] for k in [0, 1, -2]),
    call("diagonal", 1, -1, 1),
    call("tril", shapes=((B,),)),
    *(call("diag", k, shapes=(shape,)) for k in [0, 2, -1] for shape in [(B,), (B, 3)]),
]

CREATION = [
    Case("zeros", lambda m, x: m.zeros((x.shape[0], 2), x.dtype)),
    Case("ones", lambda m, x: m.ones(x.shape[0] + 1, x.dtype)),
    Case("full", lambda m, x: m.full(x.shape[:2], 0.1, x.dtype)),
    call("zeros_like"),
    call("ones_like"),
    call("full_like", 0.1),
    Case("arange", lambda m, x: m.arange(x.shape[0])),
    Case("arange down", lambda m, x: m.arange(x.shape[0] * 2, 1, -3)),
    Case("arange of reals", lambda m, x: m.arange(0.1, 2, 0.3, dtype=x.dtype)),
    Case("linspace", lambda m, x: m.linspace(0.1, 1, x.shape[0], dtype=x.dtype)),
    Case("linspace between", lambda m, x, y: m.linspace(x, y, 4, False, axis=-1), PAIR),
    Case("eye", lambda m, x: m.eye(x.shape[0], 4, 1, x.dtype)),
]

CASES = ELEMENTWISE + REDUCTIONS + SHAPES + INDEXING + LINALG + CREATION
