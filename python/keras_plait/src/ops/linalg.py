"""`keras.ops.linalg`."""

from keras_plait.src.unsupported import missing_from

__getattr__ = missing_from("keras.ops.linalg")
