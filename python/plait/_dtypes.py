"""Questions about the dtypes that tensors have."""

from typing import Any

import numpy as np


def is_float(dtype: np.dtype[Any]) -> bool:
    # NumPy gives bfloat16 the kind "V".
    return dtype.kind in "fV"


def name_of(dtype: np.dtype[Any]) -> str:
    """As Keras and TensorFlow spell it. NumPy's name for strings is "object"."""
    return "string" if dtype.hasobject else dtype.name
