"""Lets KerasHub's tasks take a `plait.data.Dataset` wherever they take TensorFlow's."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.trainers.data_adapters.data_adapter_utils import unpack_x_y_sample_weight

from keras_plait.src.conversion import convert_to_tensor
from keras_plait.src.datasets import check_batches
from keras_plait.src.step import spec_of
from plait import TensorSpec
from plait._internal import generated_dataset, split_element
from plait.data import Dataset

Function = Callable[..., Any]


def _with_lists_of_text(batch: Any) -> Any:
    """Tokenizers take lists of `str`."""

    def as_text(array: np.ndarray) -> Any:
        return array.tolist() if array.dtype.kind in "OSTU" else array

    return tree.map_structure(as_text, batch, none_is_leaf=False)


def _preprocessed(dataset: Dataset, preprocess: Function) -> Dataset:
    """Tokenizers are Python's, so this is no `map`, which would trace them."""

    def new_pass() -> Iterator[Any]:
        for batch in dataset.as_numpy_iterator():
            yield preprocess(*_with_lists_of_text(unpack_x_y_sample_weight(batch)))

    rest = new_pass()
    first = next(rest, None)
    if first is None:
        raise ValueError("The dataset has no batches.")
    # The pass that showed the types goes on as the first, since a generator may have no other.
    begun = [itertools.chain([first], rest)]

    def elements() -> Iterator[Any]:
        yield from begun.pop() if begun else new_pass()

    leaves, structure = split_element(first)
    specs = [TensorSpec([None] * len(spec.shape), spec.dtype) for spec in map(spec_of, leaves)]
    return generated_dataset(elements, specs, structure, int(dataset.cardinality()))


def building_from_datasets(build: Function) -> Function:
    @functools.wraps(build)
    def build_dataset(x: Any, y: Any, weights: Any, batch_size: Any, preprocess: Any) -> Any:
        if not isinstance(x, Dataset):
            return build(x, y, weights, batch_size, preprocess)
        check_batches(x, y, weights, batch_size)
        is_stock = preprocess.__module__.startswith("keras_hub.")
        if is_stock and getattr(preprocess.__self__, "preprocessor", None) is None:
            return x
        return _preprocessed(x, preprocess)

    return build_dataset


def _narrowed(x: Any) -> Any:
    """An eager op would do this to NumPy's integers, and a trace would not."""
    is_wide = isinstance(x, np.ndarray) and x.dtype == np.int64
    return x.astype(convert_to_tensor(x).dtype) if is_wide else x


def generating_from_datasets(normalize: Function) -> Function:
    @functools.wraps(normalize)
    def normalize_inputs(task: Any, inputs: Any) -> Any:
        if task.preprocessor is None and isinstance(inputs, dict):
            inputs = tree.map_structure(_narrowed, inputs)
        if not isinstance(inputs, Dataset):
            return normalize(task, inputs)
        check_batches(inputs)
        batches = map(_with_lists_of_text, inputs.as_numpy_iterator())
        return [each for batch in batches for each in normalize_inputs(task, batch)[0]], False

    return normalize_inputs
