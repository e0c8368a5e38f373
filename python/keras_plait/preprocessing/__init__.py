"""Puts the parts of Keras that need TensorFlow on every backend onto plait's kernels.

Keras's classes stay, with their checks, configurations and files. Their modules get a stand-in for
the few names of TensorFlow that those use, and the methods that compute are replaced.
"""

from keras.src import layers

from keras_plait.preprocessing import (
    cropping,
    feature_space,
    hashing,
    loaders,
    lookup,
    tensorboard,
    text,
)

# Keras marks these as unfit for compiling, which would make their whole model run op by op.
_COMPILABLE = """HashedCrossing Hashing IntegerLookup RandomCrop RandomPerspective RandomRotation
    RandomShear RandomTranslation RandomZoom StringLookup TextVectorization"""


def install() -> None:
    for part in (lookup, hashing, text, feature_space, loaders, tensorboard, cropping):
        part.install()
    for name in _COMPILABLE.split():
        getattr(layers, name).supports_jit = property(lambda _: True, lambda _, value: None)
