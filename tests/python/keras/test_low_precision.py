"""Mixed precision and quantised layers compile to narrow products, and give the eager answer."""

import keras
import numpy as np
import pytest
from keras import layers
from keras.quantizers import Int4QuantizationConfig, Int8QuantizationConfig
from keras_support import floats, labels

import plait

pytestmark = [pytest.mark.cpu_only, pytest.mark.filterwarnings("ignore:.*quantiz")]

CONFIGS = {
    "int8": lambda: Int8QuantizationConfig(),
    "int8 weights": lambda: Int8QuantizationConfig(activation_quantizer=None),
    "int4 by group": lambda: Int4QuantizationConfig(block_size=16),
    "int4 by channel": lambda: Int4QuantizationConfig(block_size=None),
}


class Tied(keras.Model):
    """An odd width leaves half a byte over."""

    def __init__(self, dtype=None, ties=True):
        super().__init__(dtype=dtype)
        self.table = layers.ReversibleEmbedding(50, 37, tie_weights=ties, dtype=dtype)
        self.split = layers.EinsumDense("btm,mhd->bthd", (None, 3, 11), bias_axes="hd", dtype=dtype)
        self.join = layers.EinsumDense("bthd,hdm->btm", (None, 40), "relu", dtype=dtype)
        self.dense = layers.Dense(37, dtype=dtype)
        self(labels(50, 1, 2))

    def call(self, tokens):
        return self.table(self.dense(self.join(self.split(self.table(tokens)))), reverse=True)


def quantised(mode, **options):
    model = Tied(**options)
    config = CONFIGS[mode]()
    model.quantize(config.mode, config=config)
    return model


def assert_close(actual, expected, tolerance):
    actual, expected = (np.asarray(x, "float32") for x in (actual, expected))
    np.testing.assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("ties", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "mixed_bfloat16"])
@pytest.mark.parametrize("mode", CONFIGS)
def test_every_product_reads_the_narrow_weights(mode, dtype, ties):
    model = quantised(mode, dtype=dtype, ties=ties)
    compiled = plait.function(model)
    for rows in (1, 9):
        tokens = labels(50, rows, 4)
        assert_close(compiled(tokens), model(tokens), 1e-5 if dtype == "float32" else 2**-7)
    text = compiled._graph_text()
    assert text.count("IntegerMatmul" if mode == "int8" else "QuantisedMatmul") == 4
    assert compiled.trace_count == 1


@pytest.mark.parametrize("mode", CONFIGS)
def test_new_weights_replace_the_packed_ones(mode):
    model, other, tokens = quantised(mode), quantised(mode), labels(50, 2, 4)
    model.predict_on_batch(tokens)
    model.set_weights(other.get_weights())
    assert_close(model.predict_on_batch(tokens), other(tokens), 1e-5)


@pytest.mark.parametrize("mode", CONFIGS)
def test_lora_trains_through_quantised_weights(mode):
    tokens = labels(50, 8, 4)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    losses = []
    for is_eager in (True, False):
        keras.utils.set_random_seed(1)
        model = quantised(mode)
        model.split.enable_lora(2)
        model.compile(keras.optimizers.SGD(3.0), loss, run_eagerly=is_eager)
        losses.append([model.train_on_batch(tokens, tokens) for _ in range(4)])
    assert losses[1][-1] < losses[1][0]
    assert np.any(model.split.lora_kernel_b.numpy())
    np.testing.assert_allclose(losses[1], losses[0], rtol=1e-4)


def test_a_quantisation_that_plait_cannot_run_says_so():
    model = Tied()
    with pytest.raises((NotImplementedError, TypeError), match="float8"):
        model.quantize("float8")
        model(labels(50, 1, 2))


def network(dtype):
    stack = [keras.Input((8, 8, 3)), layers.Conv2D(16, 3, activation="relu", dtype=dtype)]
    stack += [layers.MaxPooling2D(dtype=dtype), layers.Flatten(dtype=dtype)]
    return keras.Sequential(
        [*stack, layers.Dense(32, "relu", dtype=dtype), layers.Dense(20, dtype=dtype)]
    )


@pytest.mark.parametrize("dtype", ["mixed_bfloat16", "mixed_float16", "bfloat16"])
def test_a_step_in_half_precision_is_the_eager_one(dtype):
    x, y = floats(24, 8, 8, 3), floats(24, 20, seed=1)
    changes = []
    for is_eager in (True, False):
        keras.utils.set_random_seed(1)
        model = network(dtype)
        model.compile(keras.optimizers.SGD(1.0), "mse", run_eagerly=is_eager, auto_scale_loss=False)
        before = model.get_weights()
        model.train_on_batch(x, y)
        changes.append(
            [
                np.float32(a) - np.float32(b)
                for a, b in zip(model.get_weights(), before, strict=True)
            ]
        )
    for eager, compiled in zip(*changes, strict=True):
        assert_close(compiled, eager, 2**-6)


def test_mixed_precision_keeps_the_fusions_of_float32():
    compiled = plait.function(network("mixed_bfloat16"))
    compiled(floats(4, 8, 8, 3))
    text = compiled._graph_text()
    assert text.count("+round +bias +round +relu") == 2
    assert "Unfold" not in text
