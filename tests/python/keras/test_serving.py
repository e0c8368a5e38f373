"""A served model prepares its weights once, runs few kernels, and is right after they change."""

import platform
import re

import keras
import numpy as np
import pytest
from keras import layers
from keras_support import floats

import plait

pytestmark = pytest.mark.cpu_only


def inverted_residual(x, activation):
    wide = layers.BatchNormalization()(layers.Conv2D(32, 1, use_bias=False)(x))
    wide = layers.DepthwiseConv2D(3)(layers.ZeroPadding2D(1)(activation()(wide)))
    wide = activation()(layers.BatchNormalization()(wide))
    return x + layers.BatchNormalization()(layers.Conv2D(x.shape[-1], 1)(wide))


def image_model(activation=lambda: layers.ReLU(6.0), side=20):
    image = keras.Input((side, side, 3))
    x = layers.Conv2D(16, 3, strides=2)(layers.ZeroPadding2D(1)(image))
    x = layers.ReLU()(layers.BatchNormalization()(x))
    x = layers.MaxPooling2D(3, 1)(layers.ZeroPadding2D(1)(x))
    x = inverted_residual(x, activation)
    return keras.Model(image, layers.Dense(5)(layers.GlobalAveragePooling2D()(x)))


def randomize(model, seed):
    rng = np.random.default_rng(seed)
    for weight in model.weights:
        low = 0.5 if "variance" in weight.name else -0.5
        weight.assign(rng.uniform(low, low + 1, weight.shape).astype("float32"))


def kernels_of_a_call(model, x):
    """The kernels that run after the first call."""
    model.predict_on_batch(x)
    text = model.predict_function.function_for((x,))._graph_text()
    text = re.sub(r"^  %.* = Composite derived.*\n(    .*\n)+", "", text, flags=re.MULTILINE)
    nodes = re.findall(r" = (\w+.*?)(?: %|$)", text, re.MULTILINE)
    skipped = ("Constant", "Reshape", "Transpose", "Tiled", "Bands")
    return [re.sub(r" (at|window|axes)=\(.*?\)", "", n) for n in nodes if not n.startswith(skipped)]


def test_padding_normalization_and_relu6_take_no_kernels():
    assert kernels_of_a_call(image_model(), floats(1, 20, 20, 3)) == [
        "Convolve +bias +centre +scale +bias +relu",
        "WindowMax",
        "PackedMatmul +centre +scale +bias +relu6",
        "WindowDot +bias +centre +scale +bias +relu6",
        "PackedMatmul +bias +centre +scale +bias +add",
        "Reduce sum",
        "divide",
        "PackedMatmul +bias",
    ]


def test_any_activation_is_an_epilogue_and_a_block_is_one_loop():
    model, x = image_model(lambda: layers.Activation("silu")), floats(1, 20, 20, 3)
    kernels = kernels_of_a_call(model, x)
    assert sum(kernel.endswith("+scale +bias then sigmoid multiply") for kernel in kernels) == 2
    assert model.predict_function.function_for((x,))._graph_text().count("= Bands") == 2


def test_a_large_convolution_makes_no_patches_and_no_packs():
    model = keras.Sequential([keras.Input((3, 3, 400)), layers.Conv2D(320, 3, padding="same")])
    assert kernels_of_a_call(model, floats(1, 3, 3, 400)) == ["Convolve +bias"]


def test_attention_s_biases_and_scale_join_their_products():
    tokens = keras.Input((6, 16))
    model = keras.Model(tokens, layers.MultiHeadAttention(2, 8)(tokens, tokens))
    kernels = kernels_of_a_call(model, floats(1, 6, 16))
    assert sorted(kernels[:3]) == [*["PackedMatmul +bias"] * 2, "PackedMatmul +bias +scale"]


@pytest.mark.parametrize("layer", [layers.LSTM, layers.GRU, layers.SimpleRNN])
def test_a_recurrent_layer_on_few_rows_multiplies_all_its_inputs_at_once(layer):
    model = keras.Sequential([keras.Input((None, 5)), layers.Bidirectional(layer(8))])
    model.predict_on_batch(floats(1, 7, 5))
    for x in floats(1, 7, 5), floats(20, 3, 5):
        np.testing.assert_allclose(model.predict_on_batch(x), model(x), atol=1e-6)
    text = model.predict_function.function_for((x,))._graph_text()
    loops = re.findall(r"^  %.* = Scan.*\n((?:    .*\n)+)", text, flags=re.MULTILINE)
    assert [loop.count("Matmul") for loop in loops] == [1, 1]


def test_a_weight_is_cast_once():
    model = keras.Sequential([keras.Input((8,)), layers.Dense(24, dtype="mixed_bfloat16")])
    x = floats(1, 8)
    model.predict_on_batch(x)
    text = model.predict_function.function_for((x,))._graph_text()
    assert "(8, 24) = to_bfloat16" in text
    assert not re.search(r"^  %\d+: \w+\(8, 24\) = ", text, re.MULTILINE)


@pytest.mark.parametrize("side", [20, None])
def test_new_weights_reach_a_served_model_however_they_come(side, tmp_path):
    model, other, x = image_model(side=side), image_model(side=side), floats(2, 20, 20, 3)
    model.compile("sgd", "mse")
    other.compile("sgd", "mse")
    randomize(other, 1)
    other.save_weights(tmp_path / "other.weights.h5")
    changes = [
        lambda: randomize(model, 2),
        lambda: model.load_weights(tmp_path / "other.weights.h5"),
        lambda: model.train_on_batch(x, floats(2, 5)),
        lambda: model(x, training=True),
        lambda: model.set_weights([w * 0.9 for w in model.get_weights()]),
    ]
    before = model.predict_on_batch(x)
    for change in changes:
        change()
        after = model.predict_on_batch(x)
        np.testing.assert_allclose(after, model(x), rtol=1e-4, atol=1e-4)
        assert np.abs(after - before).max() > 1e-3
        before = after
    assert model.predict_function.function_for((x,)).trace_count == 1


def test_a_frozen_layer_is_not_packed_again_at_each_training_step():
    model = keras.Sequential(
        [keras.Input((8,)), layers.Dense(24, trainable=False), layers.Dense(3)]
    )
    model.compile("sgd", "mse")
    data = (floats(4, 8), floats(4, 3))
    model.train_on_batch(*data)
    with plait.profile() as profile:
        model.train_on_batch(*data)
    packed = {layer for cost in profile.loops if cost.name == "Pack" for layer in cost.layers}
    assert [layer.split("/")[-1] for layer in packed] == [model.layers[1].name]


def test_adam_s_moments_do_not_stay_subnormal():
    model = keras.Sequential([keras.Input((2,)), layers.Dense(1, use_bias=False)])
    model.compile(keras.optimizers.Adam(beta_1=0.5, beta_2=0.9), "mse")
    model.train_on_batch(np.ones((1, 2), "float32"), np.ones((1, 1), "float32"))
    # The second weight's gradient is zero from here on.
    model.fit(np.tile([[1.0, 0.0]], (1200, 1)), np.ones((1200, 1)), batch_size=1, verbose=0)
    moments = np.abs([np.array(v)[1, 0] for v in model.optimizer.variables if v.ndim == 2])
    if platform.machine() == "x86_64":
        assert not ((moments > 0) & (moments < np.finfo("float32").tiny)).any()
    assert moments.max() < 1e-35


def test_explain_lists_what_is_kept_and_what_runs_in_bands():
    compiled = plait.function(image_model())
    compiled(floats(1, 20, 20, 3))
    text = compiled.explain()
    assert text.count("kept until its variables change") == 1
    assert "fused loop over the lines of an image" in text
