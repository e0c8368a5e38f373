"""Where TensorFlow's datasets and tensors meet plait's. Nothing here imports TensorFlow."""

import contextlib
import traceback
from collections.abc import Iterator
from typing import Any

from plait._trace.signature import TensorSpec
from plait._trace.user_code import package_of


def is_dataset(value: object) -> bool:
    return any(
        kind.__name__ == "DatasetV2" and kind.__module__.startswith("tensorflow.")
        for kind in type(value).__mro__
    )


def spec_from(spec: Any) -> TensorSpec:
    if type(spec).__name__ != "TensorSpec":
        raise NotImplementedError(
            f"from_tf: plait has only dense tensors, and the dataset has a {type(spec).__name__}. "
            "Make it dense in TensorFlow first."
        )
    if spec.shape.rank is None:
        raise ValueError(
            "from_tf: the rank of a tensor is unknown. Give it one with tf.ensure_shape in a map."
        )
    return TensorSpec(spec.shape.as_list(), spec.dtype.name)


@contextlib.contextmanager
def explained(op: str) -> Iterator[None]:
    """TensorFlow rewords the error that it gets when it tries to read a traced tensor."""
    try:
        yield
    except Exception as error:
        frames = traceback.walk_tb(error.__traceback__)
        if not any(package_of(frame.f_globals) == "tensorflow" for frame, _ in frames):
            raise
        raise TypeError(
            f"{op}: the function gives plait's tensors to TensorFlow, and the two do not mix. Use "
            "plait's ops, or map the TensorFlow dataset before Dataset.from_tf."
        ) from error
