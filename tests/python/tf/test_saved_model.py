"""`tf.saved_model` keeps functions and variables, and loses nothing when it fails."""

import json
import os

import keras
import numpy as np
import pytest

import plait.tf as tf


class Scale(tf.Module):
    def __init__(self):
        self.w = tf.Variable(2.0, name="w")
        self.generator = tf.random.Generator.from_seed(1)

    @tf.function
    def __call__(self, x, times=1):
        return x * self.w * times

    @tf.function
    def draw(self):
        return self.generator.normal([])

    @tf.function(input_signature=[tf.TensorSpec(None)])
    def grow(self, x):
        self.w.assign_add(tf.reduce_sum(x))


def saved(folder, module=None, **options):
    tf.saved_model.save(module or Scale(), folder, **options)
    return tf.saved_model.load(folder)


def test_functions_share_their_variables_and_serve_other_sizes(tmp_path, caplog):
    module = Scale()
    for shape in ([2, 3], [2, 4]):
        module(tf.ones(shape))
    loaded = saved(tmp_path / "first", module)
    assert "plait's format" in caplog.text
    loaded.grow(tf.ones([2, 1]))
    loaded.grow(1.0)
    assert loaded(np.ones((1, 7))).tolist() == [[5] * 7] and float(module.w) == 2
    assert float(loaded.draw()) == float(module.draw())
    assert [v.name for v in loaded.trainable_variables] == ["w"]
    with pytest.raises(ValueError, match=r"not saved for these arguments(.|\n)*'times': 1"):
        loaded(tf.ones([2, 3]), times=2)
    again = saved(tmp_path / "second", loaded)
    again.grow(1.0)
    assert tf.function(again)(tf.ones([1, 2])).tolist() == [[6, 6]]
    assert float(again.draw()) == float(module.draw())


def test_functions_share_a_variable_that_no_attribute_leads_to(tmp_path):
    module, hidden = tf.Module(), tf.Variable(0)
    module.count = tf.function(lambda: hidden.assign_add(1))
    module.read_function = tf.function(lambda: hidden * 1)
    loaded = saved(tmp_path, module)
    assert [int(loaded.count()), int(loaded.count()), int(loaded.read_function())] == [1, 2, 2]


def test_a_branch_on_a_size_stays_right(tmp_path):
    module = tf.Module()
    module.f = tf.function(lambda x: x[0] if len(x.shape) and x.shape[0] < 3 else -x[2])
    for size in (2, 4):
        module.f(tf.ones([size]))
    loaded = saved(tmp_path, module)
    assert [float(loaded.f(tf.range(1.0, n + 1))) for n in (2, 4)] == [1, -3]


@pytest.mark.parametrize("is_subclassed", [False, True])
def test_a_keras_model_is_served(tmp_path, is_subclassed):
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = keras.layers.Dense(2)

        def call(self, x):
            return self.dense(x)

    layers = [keras.Input((3,), name="rows"), keras.layers.Dense(2), keras.layers.Dropout(0.5)]
    model = Net() if is_subclassed else keras.Sequential(layers)
    model.compile("sgd", "mse")
    model.train_on_batch(np.ones((2, 3), "float32"), np.ones((2, 2)))
    loaded, x = saved(tmp_path, model), tf.random.normal([5, 3])
    serve = loaded.signatures["serving_default"]
    (name,) = serve.structured_input_signature[1]
    assert name == ("inputs" if is_subclassed else "rows")
    for y in (loaded(x), serve(**{name: x})["output_0"]):
        np.testing.assert_allclose(y, model(x), rtol=1e-6, atol=1e-6)
    with pytest.raises(ValueError, match="not built"):
        saved(tmp_path, Net())


def test_a_print_is_left_out_with_a_warning(tmp_path):
    module = tf.Module()
    module.f = tf.function(lambda x: (tf.print(x), x + 1)[1], [tf.TensorSpec([])])
    with pytest.warns(UserWarning, match="leave out the print at .*test_saved_model.py"):
        assert float(saved(tmp_path, module).signatures["serving_default"](x=1.0)["output_0"]) == 2


def test_a_failed_save_leaves_the_earlier_model_and_a_good_one_replaces_it(tmp_path):
    module = Scale()
    (tmp_path / "notes.txt").write_text("mine")
    saved(tmp_path, module)
    before = sorted(os.listdir(tmp_path))
    module.w.assign(3.0)
    module.z = tf.function(lambda: tf.debugging.assert_positive(module.w))
    with pytest.raises((NotImplementedError, ValueError), match="export"):
        saved(tmp_path, module)
    assert sorted(os.listdir(tmp_path)) == before and float(tf.saved_model.load(tmp_path).w) == 2
    del module.z
    assert float(saved(tmp_path, module).w) == 3
    assert set(os.listdir(tmp_path)) & set(before) == {"notes.txt", "saved_model.json"}


@pytest.mark.parametrize(
    "damage",
    [
        lambda manifest: manifest.update(version=2),
        lambda manifest: manifest.update(variables="../other"),
        lambda manifest: manifest.pop("functions"),
        lambda manifest: manifest["objects"].update({"0": {"length": 2**40}}),
        lambda manifest: manifest["traces"][0].update(variables=[manifest["root"]]),
        lambda manifest: manifest["traces"][0].update(variables=manifest["traces"][1]["variables"]),
        lambda manifest: manifest["traces"][1].update(pattern={"dict": []}),
    ],
)
def test_a_damaged_manifest_is_named(tmp_path, damage):
    saved(tmp_path)
    manifest = json.loads((tmp_path / "saved_model.json").read_text())
    damage(manifest)
    (tmp_path / "saved_model.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match=f"{tmp_path} is damaged"):
        tf.saved_model.load(tmp_path)


def test_tensorflows_own_folder_gets_advice(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(b"\x08\x01")
    with pytest.raises(ValueError, match=r"TensorFlow's SavedModel format.*model\.keras"):
        tf.saved_model.load(tmp_path)
