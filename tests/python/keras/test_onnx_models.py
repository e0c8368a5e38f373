"""Keras models give plait's answers in ONNX Runtime, and `Model.export` takes Keras's arguments."""

import keras
import numpy as np
import pytest
from keras import layers
from onnx_files import Exported, leaves

import plait

pytestmark = pytest.mark.filterwarnings("ignore:The structure of `inputs`")


@pytest.fixture
def export(tmp_path):
    keras.utils.set_random_seed(0)

    def run(model, **options):
        model.export(tmp_path / "m.onnx", format="onnx", verbose=False, **options)
        return Exported(tmp_path / "m.onnx")

    return run


def assert_close(results, expected):
    """To 1e-4 of the largest result."""
    for got, wanted in zip(results, leaves(expected), strict=True):
        np.testing.assert_allclose(got, wanted, 0, 1e-4 * abs(wanted).max(), strict=True)


def floats(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


def mlp():
    stack = [layers.Dense(n, "relu") for n in (384, 384, 256, 128)]
    return keras.Sequential([keras.Input((256,), 1), *stack, layers.Dense(32)])


def application(name, **options):
    def build():
        image = keras.Input((64, 64, 3), 1)
        model = getattr(keras.applications, name)(
            weights=None, input_tensor=image, classifier_activation=None, **options
        )
        # With fresh statistics the activations would vanish, and any answer would look right.
        for layer in model.layers:
            if isinstance(layer, layers.BatchNormalization):
                layer.momentum = 0.0
            # ResNet's untrained branches amplify rounding, which differs from one CPU to the next.
            if layer.name.endswith("_3_bn"):
                layer.gamma.assign(layer.gamma * 0.2)
        model(floats(8, 64, 64, 3), training=True)
        return model

    return build


def encoder():
    x = start = keras.Input((16, 48), 1)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 12)(x, x))
        wide = keras.ops.gelu(layers.Dense(96)(x), approximate=True)
        x = layers.LayerNormalization()(x + layers.Dense(48)(wide))
    return keras.Model(start, x)


SERVED = {
    "mlp": mlp,
    "mobilenet": application("MobileNetV2", alpha=0.35),
    "efficientnet": application("EfficientNetV2B0", include_preprocessing=False),
    "resnet50": application("ResNet50"),
    "encoder": encoder,
}


@pytest.mark.parametrize("name", SERVED)
def test_the_served_models(name, export):
    model = SERVED[name]()
    file = export(model)
    for batch in (1, 3):
        x = floats(batch, *model.input_shape[1:])
        assert_close(file(x), model.predict_on_batch(x))
    if name in ("mobilenet", "resnet50"):
        kinds = layers.Conv2D | layers.DepthwiseConv2D
        assert file.ops.count("Conv") == sum(isinstance(layer, kinds) for layer in model.layers)
    assert "Range" not in file.ops, "patches are gathered"


def test_recurrent_layers_take_any_length(export):
    stack = [layers.Bidirectional(layers.GRU(6, return_sequences=True)), layers.LSTM(8)]
    model = keras.Sequential([keras.Input((None, 5)), *stack, layers.Dense(3)])
    file = export(model)
    for shape in (1, 1, 5), (4, 37, 5):
        assert_close(file(floats(*shape)), model(floats(*shape)))


def test_a_classifier_of_masked_token_ids(export):
    ids = keras.Input((None,), dtype="int32", name="ids")
    x = layers.Embedding(50, 8, mask_zero=True)(ids)
    x = layers.LSTM(8, return_sequences=True)(x + layers.MultiHeadAttention(2, 4)(x, x))
    x = layers.Dropout(0.5)(layers.GlobalAveragePooling1D()(x))
    model = keras.Model(ids, layers.Dense(4, "softmax")(x))
    file = export(model)
    assert file.inputs == ["ids"]
    for batch in [[3]], [[5, 49, 7, 0, 0], [1, 2, 3, 4, 5], [9, 0, 0, 0, 0]]:
        assert_close(file(np.int32(batch)), model(np.int32(batch)))


@pytest.mark.parametrize("mode", ["int", "tf_idf"])
def test_a_classifier_of_texts(mode, export):
    texts = np.array(["A fine film, isn't it?", "Dull.\tDULL and dull", "Été à Paris", ""], object)
    if mode == "int":
        words = layers.TextVectorization(output_sequence_length=5)
        stack = [layers.Embedding(20, 8), layers.Conv1D(4, 2), layers.GlobalMaxPooling1D()]
    else:
        words, stack = layers.TextVectorization(ngrams=2, output_mode=mode), []
    words.adapt(texts[:2])
    start = keras.Input((1,), dtype="string")
    model = keras.Sequential([start, words, *stack, layers.Dense(2, "softmax")])
    file = export(model)
    for batch in texts[:1, None], texts[:, None]:
        assert_close(file(batch), model(batch))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: layers.Hashing(9, name="buckets"), "uses hash, which plait cannot write in ONNX"),
        (
            lambda: layers.TextVectorization(
                split="character", output_sequence_length=4, vocabulary=["a"]
            ),
            "whose split is characters",
        ),
    ],
)
def test_text_that_onnx_cannot_process_is_refused(make, message, export):
    with pytest.raises(NotImplementedError, match=message):
        export(keras.Sequential([keras.Input((1,), dtype="string"), make()]))


def test_a_stateful_layer_is_refused(export):
    model = keras.Sequential([keras.Input((3, 2), 1), layers.SimpleRNN(2, stateful=True)])
    with pytest.raises(NotImplementedError, match="an ONNX graph has no state"):
        export(model)


def test_a_segmenter_takes_images_of_any_size_that_it_can_halve(export):
    image = keras.Input((None, None, 3))
    wide = layers.Conv2D(4, 3, padding="same", activation="relu")(image)
    small = layers.SeparableConv2D(4, 3, padding="same")(layers.MaxPooling2D()(wide))
    ups = layers.Conv2DTranspose(4, 3, 2, "same"), layers.UpSampling2D(interpolation="bilinear")
    joined = layers.Concatenate()([wide, *(up(small) for up in ups)])
    model = keras.Model(image, layers.Conv2D(2, 1, activation="softmax")(joined))
    file = export(model, example_sizes=16)
    for shape in (1, 8, 12, 3), (2, 6, 4, 3):
        assert_close(file(floats(*shape)), model(floats(*shape)))
    with pytest.raises(Exception, match=r"right only where|Concat"):
        file(floats(1, 7, 8, 3))


def two_inputs():
    left, right = keras.Input((2,), name="left"), keras.Input((None,), name="right", dtype="int32")
    total = layers.Dense(1)(left) + keras.ops.sum(right, 1, keepdims=True)
    return keras.Model([left, right], {"total": total})


@pytest.mark.parametrize(
    ("signature", "names", "shapes"),
    [
        (None, ["left", "right"], [["batch", 2], ["arg1_dim0", "arg1_dim1"]]),
        (
            [[keras.InputSpec(shape=(3, 2), name="a"), keras.InputSpec(shape=(3, 4))]],
            ["a", "right"],
            [[3, 2], [3, 4]],
        ),
        (
            [plait.TensorSpec((3, 2)), plait.TensorSpec((3, None), "int32")],
            ["left", "right"],
            [[3, 2], [3, "arg1_dim1"]],
        ),
        (
            [[keras.KerasTensor((1, 2)), np.zeros((1, 4), np.int32)]],
            ["left", "right"],
            [["batch", 2], ["arg1_dim0", 4]],
        ),
    ],
)
def test_keras_s_signatures(signature, names, shapes, export):
    model = two_inputs()
    file = export(model, input_signature=signature, opset_version=17)
    assert (file.inputs, file.outputs) == (names, ["total"])
    assert [x.shape for x in file.session.get_inputs()] == shapes
    given = [floats(3, 2), np.ones((3, 4), np.int32)]
    assert_close(file(*given), model(given))


def test_a_dict_of_inputs_gives_its_keys(export):
    inputs = {"b": keras.Input((2,), name="b"), "a": keras.Input((1,), name="a")}
    model = keras.Model(inputs, inputs["b"] - inputs["a"])
    file, given = export(model), {"a": floats(3, 1), "b": floats(3, 2)}
    assert_close(file.session.run(None, given), model(given))


def test_a_subclassed_model_takes_the_shapes_of_its_first_call(export):
    class Model(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(2)

        def call(self, x):
            return self.dense(x)

    model = Model()
    with pytest.raises(ValueError, match="not yet been built"):
        export(model)
    model(floats(2, 3))
    assert_close(export(model)(floats(5, 3)), model(floats(5, 3)))


def test_export_writes_plait_s_format_too_and_says_so(tmp_path, capsys):
    model, path = mlp(), tmp_path / "m.plait"
    model.export(path, format="plait")
    assert str(path) in capsys.readouterr().out
    assert_close([np.asarray(plait.load(path)(floats(2, 256)))], model(floats(2, 256)))
    model.export(path, format="plait", verbose=False)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("options", [{}, {"format": "litert"}, {"format": "openvino"}])
def test_other_formats_point_to_these_two(options, tmp_path):
    with pytest.raises(ValueError, match=r'format="onnx".*format="plait"'):
        two_inputs().export(tmp_path / "m", **options)
