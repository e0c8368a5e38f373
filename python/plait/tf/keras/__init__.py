"""`tf.keras`: Keras 3 on plait, with the names that scripts for TensorFlow 2 also expect."""

import sys

import keras

from keras_plait.dense_features import DenseFeatures
from plait.tf import _names
from plait.tf.keras import _legacy, backend


class _Reduction:
    AUTO = SUM_OVER_BATCH_SIZE = "sum_over_batch_size"
    NONE = "none"
    SUM = "sum"


_legacy.install()

layers = _names.module("keras.layers", keras.layers, DenseFeatures=DenseFeatures)
_LOSSES = {
    "mse": keras.losses.mean_squared_error,
    "mae": keras.losses.mean_absolute_error,
    "MSE": keras.losses.mean_squared_error,
    "MAE": keras.losses.mean_absolute_error,
}
losses = _names.module("keras.losses", keras.losses, Reduction=_Reduction, **_LOSSES)
optimizers = _names.module(
    "keras.optimizers",
    keras.optimizers,
    legacy=_names.module("keras.optimizers.legacy", keras.optimizers),
    experimental=_names.module("keras.optimizers.experimental", keras.optimizers),
)

# Keras keeps ImageDataGenerator, Tokenizer and their like only for `tf.keras`.
_older = keras._tf_keras.keras.preprocessing
preprocessing = _names.module(
    "keras.preprocessing",
    _older,
    **{
        name: _names.module(f"keras.preprocessing.{name}", getattr(_older, name))
        for name in ("image", "sequence", "text")
    },
)

# So that `from plait.tf.keras.models import Model` finds Keras's own module.
for _name, _module in list(sys.modules.items()):
    if _name.startswith("keras.") and not _name.startswith(("keras.src", "keras._")):
        sys.modules.setdefault(f"plait.tf.{_name}", _module)

__all__ = ["backend", "layers", "losses", "optimizers"]
__all__ += [name for name in dir(keras) if name[0] != "_" and name not in ("src", *__all__)]
__version__ = keras.__version__
__getattr__ = _names.fallback(globals(), keras)
