"""Reads summaries back as TensorBoard does."""

from typing import NamedTuple

import numpy as np
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.util.tensor_util import make_ndarray


class Written(NamedTuple):
    tag: str
    step: int
    value: np.ndarray


def read_summaries(logdir):
    """In the order they were written."""
    return [
        Written(value.tag, event.step, make_ndarray(value.tensor))
        for path in sorted(logdir.glob("*tfevents*"))
        for event in EventFileLoader(str(path)).Load()
        for value in event.summary.value
    ]
