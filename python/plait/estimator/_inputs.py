"""From a user's `input_fn` to batches that Keras takes."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from plait.data import INFINITE_CARDINALITY, Dataset
from plait.estimator._config import RunConfig

_UNTIL_INTERRUPTED = 2**62


def batches(input_fn: Callable[..., Any], mode: str, config: RunConfig, steps: int | None) -> Any:
    """At most `steps` of them. `mode` is one of TensorFlow's: "train", "eval" or "infer"."""
    if not callable(input_fn):
        raise TypeError(
            f"input_fn must be a function that gives the data, not {type(input_fn).__name__}. "
            "Pass `lambda: dataset`."
        )
    offered = {"mode": mode, "config": config, "params": {}}
    wanted = inspect.signature(input_fn).parameters
    with config._seeded():
        data = input_fn(**{name: value for name, value in offered.items() if name in wanted})
    if isinstance(data, Dataset):
        if steps is None and mode != "infer" and int(data.cardinality()) == INFINITE_CARDINALITY:
            if mode == "eval":
                raise ValueError("evaluate: input_fn gives an endless dataset, so give steps too.")
            steps = _UNTIL_INTERRUPTED
        return data if steps is None else data.take(steps)
    if (isinstance(data, tuple) and _is_pair(data)) or isinstance(data, Mapping):
        if mode == "train" and steps is None:
            raise ValueError("train: input_fn gives one batch to repeat, so give steps too.")
        data = itertools.repeat(data, steps or 1)
    if not isinstance(data, Iterable) or type(data).__module__.startswith("tensorflow"):
        raise TypeError(
            "input_fn must give a plait.data.Dataset, an iterable of batches or one batch, "
            f"not {type(data).__name__}. Dataset.from_tf adopts a dataset of TensorFlow's."
        )
    return _checked(itertools.islice(data, steps), mode)


def _is_pair(batch: Any) -> bool:
    return isinstance(batch, tuple | list) and len(batch) == 2 and hasattr(batch[0], "keys")


def check_labelled(batch: Any) -> None:
    if not _is_pair(batch) or batch[1] is None:
        raise ValueError(
            "To train or evaluate, input_fn must give (features, labels) pairs, "
            "where features is a dict."
        )


def _checked(given: Iterable[Any], mode: str) -> Iterator[Any]:
    batch = None
    for batch in given:
        if mode != "infer":
            check_labelled(batch)
        yield batch
    if batch is None and mode != "infer":
        raise ValueError("input_fn gave no batches.")
