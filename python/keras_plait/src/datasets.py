"""Lets `fit`, `evaluate` and `predict` take a `plait.data.Dataset`."""

from collections.abc import Iterator, Mapping
from typing import Any

from keras.src import tree
from keras.src.trainers.data_adapters.data_adapter import DataAdapter
from keras.src.trainers.data_adapters.data_adapter_utils import unpack_x_y_sample_weight

import plait
from keras_plait.src.class_weights import ClassWeights, by_class, span_of
from plait._internal import warn_of_data
from plait.data import INFINITE_CARDINALITY, Dataset


class _Adapter(DataAdapter):  # type: ignore[misc]
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def get_numpy_iterator(self) -> Iterator[Any]:
        # Keras asks for iterators that it never uses, and each real one takes a shuffle's turn.
        yield from self._dataset

    @property
    def element_spec(self) -> Any:
        return self._dataset.element_spec

    @property
    def num_batches(self) -> int | None:
        length = int(self._dataset.cardinality())
        return length if length >= 0 else None


def _weighted(dataset: Dataset, class_weight: Mapping[Any, float]) -> Dataset:
    _, labels, sample_weight = unpack_x_y_sample_weight(dataset.element_spec)
    if labels is None or sample_weight is not None:
        raise ValueError("class_weight needs a dataset of (inputs, labels) pairs, with no weights.")
    weights = by_class(class_weight)
    # A dataset's functions run on the host.
    with plait.device("cpu"):
        table = ClassWeights(span_of(weights))
    table.set(weights)
    return dataset.map(lambda x, y, *_: (x, y, table.of(y)), seed=0)


def check_batches(
    x: Dataset, y: Any = None, sample_weight: Any = None, batch_size: int | None = None
) -> None:
    if y is not None or sample_weight is not None:
        raise ValueError(
            "With a Dataset, leave out y and sample_weight, and make its elements "
            "(inputs, targets) or (inputs, targets, sample weights)."
        )
    if any(spec is not None and not spec.shape for spec in tree.flatten(x.element_spec)):
        raise ValueError(
            f"The dataset's elements are not batches: they are {x.element_spec}. "
            "Call dataset.batch(...) first."
        )
    if int(x.cardinality()) == 0:
        raise ValueError("The dataset has no batches.")
    if batch_size is not None and not x._core.is_batched():
        warn_of_data("batch_size has no effect on a Dataset. Call dataset.batch(...) instead.")


def adapted(
    x: Any,
    y: Any,
    sample_weight: Any,
    batch_size: int | None,
    steps: int | None,
    shuffle: Any = False,
    class_weight: Mapping[Any, float] | None = None,
) -> tuple[Any, ...]:
    """The arguments of Keras's EpochIterator, with an adapter in place of a Dataset."""
    if not isinstance(x, Dataset):
        return x, y, sample_weight, batch_size, steps, shuffle, class_weight
    check_batches(x, y, sample_weight, batch_size)
    if int(x.cardinality()) == INFINITE_CARDINALITY and not steps:
        raise ValueError(
            "The dataset is endless. Say how many batches to take, with steps_per_epoch, "
            "validation_steps or steps, or leave out repeat()."
        )
    return _Adapter(_weighted(x, class_weight) if class_weight else x), None, None, None, steps
