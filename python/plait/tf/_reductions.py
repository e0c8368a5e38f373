"""The ops of `tf.math` that work along an axis."""

import functools
from typing import Any, NamedTuple

import plait
from plait import Tensor, _core, nn
from plait._core import as_operand
from plait.tf import _op
from plait.tf._dtypes import as_dtype
from plait.tf._op import op

_reduction = functools.partial(_op.reduction, __name__)


def safe_sqrt(squares: Tensor) -> Tensor:
    """The square root of a sum of squares, with the slope 0 where that is 0."""
    if not _core.must_inline():
        return plait.sqrt(squares)
    return plait.where(squares == 0, 0, plait.sqrt(plait.where(squares == 0, 1, squares)))


def _mean(x: Tensor, **options: Any) -> Tensor:
    """That of integers is an integer, rounded towards zero."""
    if x.dtype.kind not in "iu":
        return plait.mean(x, **options)
    total = plait.sum(x, dtype="int64" if x.dtype.kind == "i" else "uint64", **options)
    count = plait.maximum(plait.sum(plait.ones_like(x, total.dtype), **options), 1)
    return (plait.sign(total) * (plait.abs(total) // count)).astype(x.dtype)


def _own_dtype(reduce: _op.Op) -> _op.Op:
    def apply(x: Tensor, **options: Any) -> Any:
        if x.dtype.kind == "b":
            raise TypeError(f"{reduce.__name__}: cannot add or multiply bools. Use tf.cast first.")
        return reduce(x, **options).astype(x.dtype)

    return apply


def _or_identity(reduce: _op.Op, sign: int) -> _op.Op:
    """The extreme of nothing is the end of the dtype that any element would beat."""

    def apply(x: Tensor, **options: Any) -> Any:
        try:
            return reduce(x, **options)
        except ValueError:
            shape, dtype = plait.any(x, **options).shape, as_dtype(x.dtype)
            if x.size != 0:
                raise
        end = sign * float("inf") if dtype.is_floating else dtype.max if sign > 0 else dtype.min
        return plait.full(shape, end, x.dtype)

    return apply


reduce_all = _reduction("reduce_all", plait.all)
reduce_any = _reduction("reduce_any", plait.any)
reduce_logsumexp = _reduction("reduce_logsumexp", _or_identity(nn.logsumexp, -1))
reduce_max = _reduction("reduce_max", _or_identity(plait.max, -1))
reduce_mean = _reduction("reduce_mean", _mean)
reduce_min = _reduction("reduce_min", _or_identity(plait.min, 1))
reduce_prod = _reduction("reduce_prod", _own_dtype(plait.prod))
reduce_std = _reduction("reduce_std", plait.std)
reduce_sum = _reduction("reduce_sum", _own_dtype(plait.sum))
reduce_variance = _reduction("reduce_variance", plait.var)


@op
def argmax(input: Any, axis: Any = None, output_type: Any = "int64") -> Tensor:
    return plait.argmax(input, 0 if axis is None else axis).astype(output_type)


@op
def argmin(input: Any, axis: Any = None, output_type: Any = "int64") -> Tensor:
    return plait.argmin(input, 0 if axis is None else axis).astype(output_type)


@op
def count_nonzero(
    input: Any, axis: Any = None, keepdims: bool = False, dtype: Any = "int64"
) -> Tensor:
    return plait.sum(plait.astype(input, "bool"), axis, dtype, keepdims=bool(keepdims))


def _running(
    total: _op.Op, start: int, x: Any, axis: int, exclusive: bool, reverse: bool
) -> Tensor:
    rows = plait.moveaxis(x, axis, 0)
    rows = rows[::-1] if reverse else rows
    if exclusive:
        rows = plait.pad(rows, [(1, 0)] + [(0, 0)] * (rows.ndim - 1), constant_values=start)[:-1]
    totals = total(rows, 0).astype(rows.dtype)
    return plait.moveaxis(totals[::-1] if reverse else totals, 0, axis)


@op
def cumsum(x: Any, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return _running(plait.cumsum, 0, x, axis, exclusive, reverse)


@op
def cumprod(x: Any, axis: int = 0, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return _running(plait.cumprod, 1, x, axis, exclusive, reverse)


class TopK(NamedTuple):
    values: Tensor
    indices: Tensor


@op
def top_k(input: Any, k: Any = 1, sorted: bool = True, index_type: Any = "int32") -> TopK:
    values, indices = plait.top_k(input, k)
    return TopK(plait.asarray(values), indices.astype(index_type))


@op
def in_top_k(targets: Any, predictions: Any, k: Any) -> Any:
    """Ties count as in. A target out of range, or a row that is not finite, does not."""
    scores, ids = as_operand(predictions), as_operand(targets)
    if scores.ndim != 2 or ids.shape != scores.shape[:1]:
        raise ValueError(f"in_top_k: {ids.shape} is not a target for each row of {scores.shape}.")
    inside = plait.clip(ids, 0, scores.shape[1] - 1)
    own = plait.take_along_axis(scores, inside[:, None], 1)
    return ((scores > own).sum(1) < k) & (ids == inside) & plait.isfinite(scores).all(1)


@op
def softmax(logits: Any, axis: int | None = None) -> Tensor:
    return nn.softmax(logits, -1 if axis is None else axis)


@op
def log_softmax(logits: Any, axis: int | None = None) -> Tensor:
    return nn.log_softmax(logits, -1 if axis is None else axis)


@op
def l2_normalize(x: Any, axis: Any = None, epsilon: float = 1e-12) -> Tensor:
    squares = plait.sum(plait.square(x), axis, keepdims=True)
    return plait.multiply(x, plait.rsqrt(plait.maximum(squares, epsilon)))


@op
def zero_fraction(value: Any) -> Tensor:
    return plait.mean(plait.equal(value, 0).astype("float32"))


@op
def reduce_euclidean_norm(input_tensor: Any, axis: Any = None, keepdims: bool = False) -> Tensor:
    x = plait.asarray(input_tensor)
    return safe_sqrt(plait.sum(plait.square(x), axis, keepdims=bool(keepdims))).astype(x.dtype)


__all__ = [
    "argmax",
    "argmin",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "in_top_k",
    "l2_normalize",
    "log_softmax",
    "reduce_all",
    "reduce_any",
    "reduce_euclidean_norm",
    "reduce_logsumexp",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_std",
    "reduce_sum",
    "reduce_variance",
    "softmax",
    "top_k",
    "zero_fraction",
]
