"""`tf.math.bincount` and `confusion_matrix`."""

from typing import Any

import plait
from plait import Tensor, _core
from plait.tf._op import op


def _require(holds: Tensor, message: str) -> None:
    """In a trace too, on each call."""

    def check(arrays: list[Any]) -> None:
        if not arrays[0]:
            raise ValueError(message)

    _core.run_effect(check, [plait.all(holds)])


@op
def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = "int32",
    axis: int | None = None,
    binary_output: bool = False,
) -> Tensor:
    values = plait.asarray(arr)
    if values.dtype.kind not in "iu" and values.size:
        raise TypeError(f"bincount: needs integers, not {values.dtype}.")
    if axis not in (None, 0, -1) or (weights is not None and binary_output):
        raise ValueError("bincount: axis must be 0 or -1, and binary_output takes no weights.")
    values = values.astype("int64")
    _require(values >= 0, "bincount: a value is negative.")
    terms = None if weights is None else plait.asarray(weights)
    if axis != -1:
        values, terms = plait.ravel(values), None if terms is None else plait.ravel(terms)
    length = plait.concatenate([plait.ravel(values), [-1]]).max() + 1
    length = length if minlength is None else plait.maximum(length, minlength)
    length = length if maxlength is None else plait.minimum(length, maxlength)
    is_fixed = isinstance(minlength, int) and isinstance(maxlength, int) and minlength >= maxlength
    counts = plait.bincount(values, terms, length=maxlength if is_fixed else length)
    if terms is not None:
        return counts
    return (counts > 0 if binary_output else counts).astype(dtype)


@op
def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    weights: Any = None,
    dtype: Any = "int32",
) -> Tensor:
    rows, columns = (plait.asarray(x).astype("int64") for x in (labels, predictions))
    rows, columns = (x[:, 0] if x.ndim == 2 and x.shape[1] == 1 else x for x in (rows, columns))
    if rows.ndim != 1 or rows.shape != columns.shape:
        raise ValueError(
            f"confusion_matrix: needs two vectors of one length, not {rows.shape} and "
            f"{columns.shape}."
        )
    both = plait.concatenate([rows, columns])
    count = both.max() + 1 if num_classes is None else num_classes
    _require((both >= 0) & (both < count), "confusion_matrix: a class is negative or too large.")
    terms = plait.ones(rows.shape, dtype) if weights is None else plait.asarray(weights, dtype)
    cells = plait.stack([rows, columns], -1)
    return plait.scatter_update(plait.zeros((count, count), dtype), cells, terms, "add")
