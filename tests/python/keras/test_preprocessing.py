"""The parts of Keras that need TensorFlow on other backends."""

import importlib.util
import io

import keras
import numpy as np
import pytest
from event_files import read_summaries
from keras import layers
from keras_support import floats, mlp

import plait
from plait.data import Dataset

TEXTS = np.array(["The cat sat.", "the dog, the cat", "A bird"], object)
without_tensorflow = pytest.mark.skipif(
    importlib.util.find_spec("tensorflow") is not None, reason="the loaders then give tf.data"
)


def test_hashes_are_those_in_the_documentation_of_keras():
    letters = list("ABCDE")
    assert layers.Hashing(3)(letters).tolist() == [1, 0, 1, 1, 2]
    assert layers.Hashing(3, salt=[133, 137])(letters).tolist() == [1, 2, 1, 0, 2]
    crossed = layers.HashedCrossing(5)((np.array(list("ABABA")), np.array([101] * 3 + [102] * 2)))
    assert crossed.tolist() == [1, 4, 1, 1, 3]


def test_lookups_adapt_to_a_dataset_and_invert():
    words = layers.StringLookup(mask_token="")
    words.adapt(Dataset.from_tensor_slices(["b", "a", "b", "é", ""]).batch(2))
    assert words.get_vocabulary() == ["", "[UNK]", "b", "é", "a"]
    back = layers.StringLookup(vocabulary=words.get_vocabulary(), mask_token="", invert=True)
    assert plait.function(lambda x: back(words(x)))(np.array(["a", "z", ""])).tolist() == [
        *("a", "[UNK]", "")
    ]
    numbers = layers.IntegerLookup(vocabulary=[2**40, 7], num_oov_indices=2, output_mode="count")
    assert numbers(np.array([[2**40, 7, 7, 3]])).tolist() == [[0, 1, 1, 2]]


def test_an_unknown_word_with_no_place_raises_in_a_trace():
    strict = layers.StringLookup(vocabulary=["a"], num_oov_indices=0)
    traced = plait.function(lambda x: strict(x))
    assert traced(np.array(["a", "a"])).tolist() == [0, 0]
    with pytest.raises(ValueError, match=r"OOV values \['z'\]"):
        traced(np.array(["a", "z"]))


def test_a_trace_sees_a_new_vocabulary():
    words = layers.StringLookup(vocabulary=["a", "b"])
    model = keras.Sequential([keras.Input((1,), dtype="string"), words])
    assert model.predict_on_batch(np.array([["b"]])).tolist() == [[2]]
    words.set_vocabulary(["b", "a"])
    assert model.predict_on_batch(np.array([["b"]])).tolist() == [[1]]


@pytest.mark.parametrize("options", [{"output_sequence_length": 4}, {"output_mode": "tf_idf"}])
def test_a_model_trains_on_raw_text_and_reloads(options, tmp_path):
    vectors = layers.TextVectorization(ngrams=2, **options)
    vectors.adapt(TEXTS)
    model = keras.Sequential([keras.Input((1,), dtype="string"), vectors, layers.Dense(1)])
    model.compile("sgd", "mse")
    assert model.jit_compile
    data = Dataset.from_tensor_slices((TEXTS[:, None], floats(3, 1))).batch(2)
    before = plait.stats().traces
    model.fit(data, epochs=2, verbose=0)
    assert plait.stats().traces == before + 1
    model.save(tmp_path / "text.keras")
    loaded = keras.saving.load_model(tmp_path / "text.keras")
    np.testing.assert_allclose(loaded.predict(data, verbose=0), model(TEXTS[:, None]), atol=1e-5)


def test_a_width_that_depends_on_the_text_is_the_same_in_a_trace():
    vectors = layers.TextVectorization(vocabulary=["the", "cat"])
    assert vectors(TEXTS).tolist() == [[2, 3, 1, 0], [2, 1, 2, 3], [1, 1, 0, 0]]
    assert plait.function(lambda x: vectors(x))(TEXTS).tolist() == vectors(TEXTS).tolist()


def test_a_feature_space_adapts_to_a_dataset_and_maps_over_it():
    kinds = {"x": "float_normalized", "y": "float_discretized", "pet": "string_categorical"}
    space = keras.utils.FeatureSpace(
        kinds, crosses=[("y", "pet")], num_discretization_bins=2, output_mode="dict"
    )
    x = np.float32([1, 3, 1, 3])
    rows = Dataset.from_tensor_slices({"x": x, "y": x, "pet": ["cat", "cat", "dog", "cat"]})
    space.adapt(rows, verbose=0)
    features = next(iter(rows.map(space).batch(4)))
    np.testing.assert_allclose(features["x"][:, 0], [-1, 1, -1, 1], atol=1e-6)
    assert features["pet"].argmax(1).tolist() == [1, 1, 2, 1]
    assert features["y_X_pet"].sum(1).tolist() == [1] * 4


def test_the_tensorboard_callback_writes_events(tmp_path):
    model = mlp()
    model.compile("sgd", "mse")
    callback = keras.callbacks.TensorBoard(tmp_path, 1, write_images=True, update_freq=2)
    history = model.fit(floats(8, 2), floats(8, 2), 2, 2, 0, [callback]).history
    written = read_summaries(tmp_path / "train")
    losses = [float(value) for tag, _, value in written if tag == "epoch_loss"]
    np.testing.assert_allclose(losses, history["loss"], rtol=1e-6)
    assert [step for tag, step, _ in written if tag == "batch_loss"] == [2, 4, 6, 8]
    assert {"keras", f"{model.weights[0].path}/histogram"} <= {tag for tag, _, _ in written}
    png = [value for tag, _, value in written if tag == f"{model.weights[0].path}/image"][-1][2]
    pixels = np.asarray(pytest.importorskip("PIL.Image").open(io.BytesIO(png)))
    np.testing.assert_allclose(pixels / 255, np.clip(model.get_weights()[0], 0, 1), atol=0.01)


@without_tensorflow
def test_directories_load_as_datasets(tmp_path):
    pytest.importorskip("PIL")
    for level, name in enumerate(["dark", "light"]):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text(f"{name} night")
        keras.utils.save_img(
            tmp_path / name / "a.png", np.full((4, 6, 3), 200 * level), scale=False
        )
    texts = keras.utils.text_dataset_from_directory(tmp_path, max_length=4, shuffle=False)
    assert [x.tolist() for x in next(iter(texts))] == [["dark", "ligh"], [0, 1]]
    images = keras.utils.image_dataset_from_directory(
        tmp_path, label_mode="categorical", image_size=(2, 2)
    )
    assert (len(images), images.class_names) == (1, ["dark", "light"])
    x, y = next(iter(images))
    np.testing.assert_allclose(x.mean((1, 2, 3)), 200 * y[:, 1])


@without_tensorflow
def test_a_time_series_loads_as_windows():
    series = np.arange(10)
    windows = keras.utils.timeseries_dataset_from_array(series, -series, 3, 2, 2, start_index=1)
    x, y = next(iter(windows))
    assert (x.tolist(), y.tolist()) == ([[1, 3, 5], [3, 5, 7], [5, 7, 9]], [-1, -3, -5])


def test_augmentation_compiles_with_its_model():
    model = keras.Sequential([layers.RandomRotation(0.2), layers.RandomZoom(0.2), layers.Dense(1)])
    model.compile("sgd", "mse")
    before = plait.stats().traces
    losses = [model.train_on_batch(floats(n, 6, 6, 3), floats(n, 6, 6, 1)) for n in (2, 5)]
    assert model.jit_compile and np.isfinite(losses).all()
    assert plait.stats().traces == before + 1


@pytest.mark.parametrize(
    "layer", [layers.CenterCrop(5, 6), layers.Resizing(5, 6, crop_to_aspect_ratio=True)]
)
def test_images_of_any_size_give_the_eager_result(layer):
    model = keras.Sequential([keras.Input((None, None, 2)), layer])
    for x in (floats(2, 9, 8, 2), floats(2, 3, 7, 2), floats(1, 6, 11, 2)):
        np.testing.assert_allclose(model.predict_on_batch(x), layer(x), atol=1e-5)


def test_hashing_takes_a_value_as_the_text_that_tensorflow_prints():
    layer = keras.layers.Hashing(1000003)
    # From Keras 3.16 on TensorFlow 2.22.
    assert plait.function(layer)(np.array([True, False])).tolist() == [577534, 206339]
    numbers = [7, 2**64 - 1]
    assert layer(np.array(numbers, "uint64")).tolist() == layer(list(map(str, numbers))).tolist()


@pytest.mark.parametrize("layout", ["channels_last", "channels_first"])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_traced_random_crop_takes_a_new_window_each_time(layout, batch):
    grid = np.arange(30, dtype="float32").reshape(5, 6)
    image = np.expand_dims(grid, -1 if layout == "channels_last" else 0)
    layer = keras.layers.RandomCrop(4, 3, seed=1, data_format=layout)
    crop, corners = plait.function(lambda x: layer(x, training=True)), set()
    for _ in range(80):
        window = crop(np.broadcast_to(image, batch + image.shape)).numpy().reshape(-1, 4, 3)[-1]
        top, left = divmod(int(window[0, 0]), 6)
        np.testing.assert_array_equal(window, grid[top : top + 4, left : left + 3])
        corners.add((top, left))
    assert len(corners) == 2 * 4
    assert crop.trace_count == 1


@pytest.mark.parametrize(
    ("data", "cause"), [("tea".encode("utf-16"), "is in UTF-16"), (b"a\nb\na", "are the same")]
)
def test_a_vocabulary_file_that_cannot_be_used_is_named(data, cause, tmp_path):
    (tmp_path / "words.txt").write_bytes(data)
    with pytest.raises(ValueError, match=rf"words\.txt.* {cause}"):
        keras.layers.StringLookup(vocabulary=str(tmp_path / "words.txt"))
