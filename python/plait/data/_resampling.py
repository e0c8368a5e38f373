"""Rejection sampling: each class is dropped as often as it is too common."""

from typing import Any

from plait import _core
from plait._core import Tensor
from plait.data._draws import random_key

# What each class counts as before any is seen, so that the first elements are not all dropped.
_PRIOR_COUNT = 10


def resampled(dataset: Any, class_of: Any, target_dist: Any, initial_dist: Any, seed: Any) -> Any:
    target = _core.as_data(target_dist, "float64")
    pairs = dataset._keyed("rejection_resample", class_of, "int32")

    def with_chance(shares: Tensor, pair: Any) -> Any:
        wanted = _core.where(shares > 0, target / shares, 0)
        return wanted[pair[0]] / wanted.max(), pair

    def counting(counts: Tensor, pair: Any) -> Any:
        counts = counts + _core.nn.one_hot(pair[0], len(target), dtype="float64")
        return counts, with_chance(counts, pair)

    if initial_dist is None:
        rated = pairs.scan(_core.full(target.shape, _PRIOR_COUNT, "float64"), counting)
    else:
        initial = _core.as_data(initial_dist, "float64")
        rated = pairs.map(lambda *pair: with_chance(initial, pair), seed=0)
    kept = rated.filter(
        lambda chance, _: _core.random.uniform(random_key(), ()) < chance, seed=seed
    )
    return kept.map(lambda _, pair: pair, seed=0)
