"""The initializers at the top of `tf` that differ from Keras's."""

import math
from typing import Any

import keras

from plait.tf import _arrays


@keras.saving.register_keras_serializable("plait.tf")
class constant_initializer(keras.initializers.Constant):  # type: ignore[misc]
    """A list with as many values as the shape has elements fills it. Any other broadcasts."""

    def __call__(self, shape: Any, dtype: Any = None) -> Any:
        values = _arrays.constant(self.value, dtype or keras.backend.floatx())
        if values.size == math.prod(shape):
            return values.reshape(shape)
        return super().__call__(shape, dtype)
