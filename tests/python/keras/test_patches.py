"""Every patch of Keras takes effect, and that of a feature not before the feature is used."""

import inspect

import keras
from keras_support import output_of

from keras_plait.patches.table import PATCHES

PROGRAM = """
import sys, keras, numpy as np
from keras import layers
from keras_plait.patches.applying import fired
from keras_plait.patches.table import PATCHES

assert fired == {patch for patch in PATCHES if not patch.on_first_use}
assert not [name for name in sys.modules if name.startswith("keras_plait.preprocessing")]
uses = {
    "hashing": lambda: layers.Hashing(3)(["a"]),
    "lookup": lambda: layers.StringLookup(vocabulary=["a"])(["a"]),
    "text": lambda: layers.TextVectorization(vocabulary=["a"])(["a"]),
    "feature_space": lambda: layers.Normalization().adapt(np.ones((2, 2))),
    "cropping": lambda: layers.RandomCrop(1, 1)(np.ones((2, 2, 1))),
    "loaders": lambda: list(keras.utils.timeseries_dataset_from_array(np.ones(4), None, 2)),
    "tensorboard": keras.callbacks.TensorBoard,
}
for part, use in uses.items():
    before = set(fired)
    use()
    assert {patch.by for patch in fired - before} == {f"preprocessing.{part}.install"}, part
print(len(fired))
"""
WITHOUT_TENSORFLOW = """
import sys
class Absent:
    def find_spec(self, name, path, target):
        if name in ("jax", "tensorflow", "torch"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
"""


def test_every_patch_fires_and_a_features_only_on_its_first_use():
    assert int(output_of("-c", WITHOUT_TENSORFLOW + PROGRAM, KERAS_BACKEND="plait")) == len(PATCHES)


def test_every_patch_gives_its_reason():
    assert [patch for patch in PATCHES if not patch.reason.endswith(".")] == []


def test_a_layer_keeps_its_arguments_while_its_patch_waits():
    assert inspect.getfullargspec(keras.layers.CenterCrop.__init__).args[1:3] == ["height", "width"]
