"""The reductions of `tf.math` over segments of rows."""

from typing import Any

import plait
from plait import Tensor, _core
from plait._core import as_operand
from plait.tf import _op
from plait.tf._dtypes import as_dtype
from plait.tf._elementwise import divide, truncatediv
from plait.tf._op import op


@op
def unsorted_segment_sum(data: Any, segment_ids: Any, num_segments: Any) -> Tensor:
    return plait.segment_sum(data, _segments(segment_ids, num_segments), num_segments)


def _segments(ids: Any, count: Any) -> Tensor:
    """A negative id drops its row, and one beyond the last segment raises."""
    given = as_operand(ids)
    return plait.take(plait.arange(count + 1) - 1, plait.maximum(given.astype("int64") + 1, 0), 0)


def _counts(data: Tensor, ids: Any, count: Any) -> Tensor:
    rows = plait.segment_sum(plait.ones_like(ids, data.dtype), ids, count)
    return rows.reshape((rows.shape[0], *[1] * (data.ndim - as_operand(ids).ndim)))


@op
def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any) -> Any:
    x = plait.asarray(data)
    counts = plait.maximum(_counts(x, segment_ids, num_segments), 1)
    return divide(unsorted_segment_sum(x, segment_ids, num_segments), counts)


def _extremes(reduce: _op.Op, empty: str, data: Any, ids: Any, count: Any) -> Tensor:
    x = plait.asarray(data)
    found = reduce(x, _segments(ids, count), count)
    limit = plait.asarray(getattr(as_dtype(x.dtype), empty), x.dtype)
    return plait.where(_counts(x.astype("int32"), ids, count) > 0, found, limit)


@op
def unsorted_segment_max(data: Any, segment_ids: Any, num_segments: Any) -> Tensor:
    return _extremes(plait.segment_max, "min", data, segment_ids, num_segments)


@op
def unsorted_segment_min(data: Any, segment_ids: Any, num_segments: Any) -> Tensor:
    return _extremes(plait.segment_min, "max", data, segment_ids, num_segments)


@op
def segment_sum(data: Any, segment_ids: Any) -> Tensor:
    return plait.segment_sum(data, _core.checked_indices(segment_ids))


@op
def segment_mean(data: Any, segment_ids: Any) -> Tensor:
    x = plait.asarray(data)
    totals = segment_sum(x, segment_ids)
    counts = plait.maximum(_counts(x, segment_ids, totals.shape[0]), 1)
    return truncatediv(totals, counts) if x.dtype.kind in "iu" else totals / counts  # type: ignore[no-any-return]


def _sorted_extremes(reduce: _op.Op, data: Any, ids: Any) -> Tensor:
    """An empty segment gives 0."""
    x = plait.asarray(data)
    found = reduce(x, _core.checked_indices(ids))
    return plait.where(_counts(x.astype("int32"), ids, found.shape[0]) > 0, found, 0)


@op
def segment_max(data: Any, segment_ids: Any) -> Tensor:
    return _sorted_extremes(plait.segment_max, data, segment_ids)


@op
def segment_min(data: Any, segment_ids: Any) -> Tensor:
    return _sorted_extremes(plait.segment_min, data, segment_ids)


__all__ = [
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_sum",
    "unsorted_segment_max",
    "unsorted_segment_mean",
    "unsorted_segment_min",
    "unsorted_segment_sum",
]
