"""Whether two callables gave the same result, up to rounding."""

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np

from plait._nest import flatten_fully


def snapshot(result: Any) -> Any:
    """A copy in NumPy, which holds no tensor alive and follows no variable."""
    leaves, structure = flatten_fully(result, ordered=False)
    return [np.array(x) if hasattr(x, "__array__") else x for x in leaves], structure


def _tolerance(dtype: np.dtype[Any]) -> float:
    """Long sums in another order lose up to half the digits."""
    describe: Any = ml_dtypes.finfo
    return 0 if dtype.kind in "biu" else float(describe(dtype).eps) ** 0.5


def _values(a: np.ndarray, b: np.ndarray, is_python: bool) -> str | None:
    if a.dtype.kind not in "biufV" or b.dtype.kind not in "biufV" or a.dtype.names or b.dtype.names:
        return None if np.array_equal(a, b) else "values"
    if a.dtype.kind in "biu" and b.dtype.kind in "biu":
        wrong = np.count_nonzero(a != b)
        return f"values, in {wrong:,} of {a.size:,} elements" if wrong else None
    # A Python float was most likely computed in float32.
    dtypes = (a.dtype, b.dtype, np.dtype(np.float32 if is_python else np.float64))
    tolerance = max(map(_tolerance, dtypes))
    x, y = a.astype(np.float64), b.astype(np.float64)
    scale = np.abs(x[np.isfinite(x)]).max(initial=0)
    far = ~np.isclose(x, y, rtol=0, atol=tolerance * scale, equal_nan=True)
    return f"values, by up to {np.abs(x[far] - y[far]).max():.3g}" if far.any() else None


def _leaf(first: Any, second: Any) -> Iterator[str]:
    comparable = (np.ndarray, int, float, str, bytes)
    if not isinstance(first, comparable) or not isinstance(second, comparable):
        if type(first) is not type(second):
            yield f"type: {type(first).__name__} and {type(second).__name__}"
        return
    a, b = np.asarray(first), np.asarray(second)
    is_python = a is not first or b is not second
    if a.dtype != b.dtype and not is_python:
        yield f"dtype: {a.dtype} and {b.dtype}"
    if a.shape != b.shape:
        yield f"shape: {a.shape} and {b.shape}"
    elif how := _values(a, b, is_python):
        yield how


def between(first: Any, second: Any) -> list[str]:
    """For two snapshots, each way in which they differ."""
    (leaves, structure), (others, other_structure) = first, second
    if structure != other_structure:
        counts = f"{len(leaves)} and {len(others)} values"
        return [f"structure: {counts}" if len(leaves) != len(others) else "structure"]
    pairs = zip(leaves, others, strict=True)
    return list(dict.fromkeys(how for a, b in pairs for how in _leaf(a, b)))
