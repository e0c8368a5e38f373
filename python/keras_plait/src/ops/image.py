"""`keras.ops.image`, whose backend ops plait does not support."""

from keras_plait.src.unsupported import missing_from

__getattr__ = missing_from("keras.ops.image")
