"""`tf.linalg`."""

import math
from typing import Any

import plait
from plait import Tensor
from plait.tf import _names
from plait.tf._op import op
from plait.tf.math import l2_normalize


@op
def matrix_transpose(a: Any) -> Tensor:
    return plait.swapaxes(a, -1, -2)


@op
def matmul(a: Any, b: Any, transpose_a: bool = False, transpose_b: bool = False) -> Tensor:
    left = plait.swapaxes(a, -1, -2) if transpose_a else a
    return plait.matmul(left, plait.swapaxes(b, -1, -2) if transpose_b else b)


@op
def matvec(a: Any, b: Any, transpose_a: bool = False) -> Tensor:
    return plait.squeeze(matmul(a, plait.expand_dims(b, -1), transpose_a), -1)


@op
def tensordot(a: Any, b: Any, axes: Any) -> Tensor:
    return plait.tensordot(a, b, axes)


@op
def einsum(equation: str, *inputs: Any) -> Tensor:
    return plait.einsum(equation, *inputs)


@op
def trace(x: Any) -> Tensor:
    return plait.trace(x, 0, -2, -1)


@op
def diag_part(input: Any) -> Tensor:
    return plait.diagonal(input, 0, -2, -1)


@op
def eye(num_rows: Any, num_columns: Any = None, *, dtype: Any = "float32") -> Tensor:
    return plait.eye(num_rows, num_columns, dtype=dtype)


@op
def norm(tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: bool = False) -> Any:
    """Of vectors, or the Frobenius norm of matrices."""
    options: dict[str, Any] = {"axis": axis, "keepdims": bool(keepdims)}
    is_of_matrices = isinstance(axis, tuple | list)
    if ord in ("euclidean", "fro") or (ord == 2 and not is_of_matrices):
        return plait.sqrt(plait.sum(plait.square(tensor), **options))
    if is_of_matrices or isinstance(ord, str) or not ord > 0:
        raise NotImplementedError(f"norm: plait has no norm of order {ord!r} over axis={axis}.")
    if ord == math.inf:
        return plait.max(plait.abs(tensor), **options)
    return plait.sum(plait.abs(tensor) ** ord, **options) ** (1 / ord)


@op
def global_norm(t_list: Any) -> Tensor:
    squares = [plait.sum(plait.square(t)) for t in t_list if t is not None]
    return plait.sqrt(plait.sum(plait.stack(squares)))


__all__ = [
    "diag_part",
    "einsum",
    "eye",
    "global_norm",
    "l2_normalize",
    "matmul",
    "matrix_transpose",
    "matvec",
    "norm",
    "tensordot",
    "trace",
]
__getattr__ = _names.fallback(globals())
