"""Recurrent layers, which plait does not support."""

from keras_plait.src.unsupported import missing_from

__getattr__ = missing_from("recurrent layers, which need keras.backend.rnn")
