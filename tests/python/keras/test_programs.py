"""Counts the loops and kernels of models' programs, so that no transformation stops unnoticed."""

import re

import keras
import numpy as np
from keras import layers
from keras_support import floats


def program_of(stack, x, optimizer="adam"):
    model = keras.Sequential([keras.Input(x.shape[1:], dtype=x.dtype.name), *stack])
    model.compile(optimizer, "mse")
    data = (x, np.zeros((len(x), *model.output_shape[1:]), "float32"), None)
    model.train_on_batch(*data)
    return model.train_function._alone.function_for(data)._graph_text()


def kernels(text, name, depth=r"\s*"):
    return re.findall(rf"^{depth}%.* = {name}\b.*", text, re.MULTILINE)


def test_an_optimizer_takes_one_kernel_for_each_weight():
    text = program_of([layers.Dense(8, "relu"), layers.Dense(3)], floats(5, 4))
    assert len(kernels(text, "Chain .* sqrt add divide subtract")) == 4
    assert not kernels(text, "sqrt")


def test_a_transformer_block_is_one_loop_forward_and_back():
    class Block(layers.Layer):
        def build(self, shape):
            self.attention, self.norm = layers.MultiHeadAttention(2, 4), layers.LayerNormalization()
            self.attention.build(shape, shape)
            self.norm.build(shape)

        def call(self, x):
            return keras.ops.gelu(self.norm(x + self.attention(x, x)))

    text = program_of([Block()], floats(3, 6, 8))
    assert len(kernels(text, "Tiled")) == 1
    assert not kernels(text, "Matmul", depth="  ")
    assert not kernels(text, "(?:erf|exp)")


def test_a_convolution_has_patches_only_inside_the_loop():
    stack = [layers.Conv2D(4, 3, activation="relu"), layers.MaxPooling2D(), layers.Flatten()]
    text = program_of(stack, floats(3, 8, 8, 2))
    assert len(kernels(text, "Tiled")) == len(kernels(text, "Unfold")) == 1
    assert "rows" in kernels(text, "Unfold")[0]


def test_a_recurrent_layer_packs_and_takes_its_weights_gradients_outside_its_turns():
    text = program_of([layers.LSTM(8)], floats(9, 5, 4))
    assert len(kernels(text, "Scan")) == 2
    assert kernels(text, "Pack") == kernels(text, "Pack", depth="  ")
    assert len(kernels(text, "Matmul", depth="  ")) == 2
    assert len(kernels(text, "Chain .*tanh")) == 1
    # The states that a turn saves are copied by the workers, tile by tile.
    assert not [line for line in kernels(text, "Convert", depth=" " * 6) if "batch" in line]


def test_wide_layers_at_a_small_batch_are_updated_as_their_gradients_are_made():
    text = program_of([layers.Dense(512, "relu") for _ in range(3)], floats(4, 512), "sgd")
    assert len(kernels(text, r"\w*Matmul \+scale \+subtract")) == 3
    assert not kernels(text, r"Matmul \+accumulate")
