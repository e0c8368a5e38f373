"""`tf.linalg`."""

import math
from typing import Any

import plait
from plait import Tensor
from plait.tf import _names
from plait.tf._op import op
from plait.tf._reductions import l2_normalize, safe_sqrt


@op
def matrix_transpose(a: Any) -> Tensor:
    return plait.swapaxes(a, -1, -2)


@op
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Tensor:
    if any(getattr(x, "ndim", 2) < 2 for x in (a, b)):
        raise ValueError("matmul: it multiplies matrices. For a vector use tf.linalg.matvec.")
    left = plait.swapaxes(a, -1, -2) if transpose_a or adjoint_a else a
    return plait.matmul(left, plait.swapaxes(b, -1, -2) if transpose_b or adjoint_b else b)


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
def eye(
    num_rows: Any, num_columns: Any = None, batch_shape: Any = None, dtype: Any = "float32"
) -> Tensor:
    one = plait.eye(num_rows, num_columns, dtype=dtype)
    return one if batch_shape is None else plait.broadcast_to(one, (*batch_shape, *one.shape))


@op
def norm(tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: bool = False) -> Any:
    """Of vectors, or with two axes of matrices."""
    options: dict[str, Any] = {"axis": axis, "keepdims": bool(keepdims)}
    is_of_matrices = isinstance(axis, tuple | list)
    if ord in ("euclidean", "fro") or (ord == 2 and not is_of_matrices):
        return safe_sqrt(plait.sum(plait.square(tensor), **options))
    if is_of_matrices and ord in (1, 2, math.inf):
        return plait.linalg.norm(tensor, ord, **options)
    if is_of_matrices or isinstance(ord, str) or not ord > 0:
        raise ValueError(f"norm: there is no norm of order {ord!r} over axis={axis}.")
    if ord == math.inf:
        return plait.max(plait.abs(tensor), **options)
    return plait.sum(plait.abs(tensor) ** ord, **options) ** (1 / ord)


@op
def global_norm(t_list: Any) -> Tensor:
    squares = [plait.sum(plait.square(t)) for t in t_list if t is not None]
    return plait.sqrt(plait.sum(plait.stack(squares)))


@op
def normalize(tensor: Any, ord: Any = "euclidean", axis: Any = None) -> tuple[Tensor, Tensor]:
    length = norm(tensor, ord, axis, keepdims=True)
    return plait.divide(tensor, length), length


@op
def band_part(input: Any, num_lower: Any, num_upper: Any) -> Tensor:
    """A negative number keeps all of that triangle."""
    x = plait.asarray(input)
    if x.ndim < 2:
        raise ValueError(f"band_part: expected matrices, not the shape {x.shape}.")
    below = plait.arange(x.shape[-2])[:, None] - plait.arange(x.shape[-1])
    lower, upper = plait.asarray(num_lower), plait.asarray(num_upper)
    is_kept = ((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper))
    return plait.where(is_kept, x, plait.zeros((), x.dtype))


@op
def diag(diagonal: Any, *, k: int = 0) -> Tensor:
    x = plait.asarray(diagonal)
    if x.ndim == 0:
        raise ValueError("diag: expected vectors, not a scalar.")
    rows = plait.pad(x, [(0, 0)] * (x.ndim - 1) + [(max(-k, 0), max(k, 0))])
    is_on = plait.eye(rows.shape[-1], k=k, dtype="bool")
    return plait.where(is_on, rows[..., None], plait.zeros((), x.dtype))


@op
def set_diag(input: Any, diagonal: Any) -> Tensor:
    x = plait.asarray(input)
    values = plait.asarray(diagonal, x.dtype)
    if values.shape != (wanted := diag_part(x).shape):
        raise ValueError(
            f"set_diag: the diagonal must have the shape {wanted}, not {values.shape}."
        )
    rows = plait.pad(values, [(0, 0)] * (x.ndim - 2) + [(0, x.shape[-2] - values.shape[-1])])
    return plait.where(plait.eye(x.shape[-2], x.shape[-1], dtype="bool"), rows[..., None], x)


@op
def cross(a: Any, b: Any) -> Tensor:
    return plait.cross(a, b)


@op
def det(input: Any) -> Tensor:
    return plait.linalg.det(input)


@op
def slogdet(input: Any) -> tuple[Tensor, Tensor]:
    return plait.linalg.slogdet(input)


@op
def inv(input: Any, adjoint: bool = False) -> Tensor:
    return plait.linalg.inv(matrix_transpose(input) if adjoint else input)


@op
def pinv(a: Any, rcond: Any = None) -> Tensor:
    return plait.linalg.pinv(a, rcond)


@op
def cholesky(input: Any) -> Tensor:
    return plait.linalg.cholesky(input)


@op
def solve(matrix: Any, rhs: Any, adjoint: bool = False) -> Tensor:
    return plait.linalg.solve(matrix_transpose(matrix) if adjoint else matrix, rhs)


@op
def triangular_solve(matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False) -> Tensor:
    triangle = matrix_transpose(matrix) if adjoint else matrix
    return plait.linalg.solve_triangular(triangle, rhs, lower != adjoint)


@op
def qr(input: Any, full_matrices: bool = False) -> tuple[Tensor, Tensor]:
    return plait.linalg.qr(input, "complete" if full_matrices else "reduced")


@op
def eigh(tensor: Any) -> tuple[Tensor, Tensor]:
    return plait.linalg.eigh(tensor)


@op
def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    """The singular values, and then `u` and `v`, where NumPy gives `u` first and `v` transposed."""
    found: Any = plait.linalg.svd(tensor, full_matrices, compute_uv)
    return (found[1], found[0], matrix_transpose(found[2])) if compute_uv else found


@op
def logdet(matrix: Any) -> Tensor:
    """Of positive definite matrices."""
    return 2 * plait.sum(plait.log(diag_part(cholesky(matrix))), -1)


@op
def lstsq(matrix: Any, rhs: Any) -> Tensor:
    return plait.linalg.lstsq(matrix, rhs)


@op
def matrix_rank(a: Any, tol: Any = None) -> Tensor:
    return plait.linalg.matrix_rank(a, tol).astype("int32")


__all__ = [
    "band_part",
    "cholesky",
    "cross",
    "det",
    "diag",
    "diag_part",
    "eigh",
    "einsum",
    "eye",
    "global_norm",
    "inv",
    "l2_normalize",
    "logdet",
    "lstsq",
    "matmul",
    "matrix_rank",
    "matrix_transpose",
    "matvec",
    "norm",
    "normalize",
    "pinv",
    "qr",
    "set_diag",
    "slogdet",
    "solve",
    "svd",
    "tensordot",
    "trace",
    "triangular_solve",
]
__getattr__ = _names.fallback(globals())
