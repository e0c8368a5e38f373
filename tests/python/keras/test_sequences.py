"""Recurrent layers and attention: one trace for any length, with the eager result."""

import keras
import numpy as np
import pytest
from keras import layers
from keras_support import floats, labels

import plait

PLAIN = {"recurrent_initializer": "glorot_uniform"}
BODIES = {
    "lstm": lambda x: layers.LSTM(5, **PLAIN)(x),
    "dropout": lambda x: layers.LSTM(5, dropout=0.3, recurrent_dropout=0.3, **PLAIN)(x),
    "stacked": lambda x: layers.GRU(3, go_backwards=True, **PLAIN)(
        layers.SimpleRNN(4, return_sequences=True, **PLAIN)(x)
    ),
    "bidirectional": lambda x: layers.GlobalAveragePooling1D()(
        layers.Bidirectional(layers.GRU(3, return_sequences=True, **PLAIN))(x)
    ),
    "attention": lambda x: layers.GlobalAveragePooling1D()(
        layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True)
    ),
}


def make_model(body, masked, **options):
    keras.utils.set_random_seed(0)
    tokens = keras.Input((None,), dtype="int32")
    x = BODIES[body](layers.Embedding(6, 4, mask_zero=masked)(tokens))
    model = keras.Model(tokens, layers.Dense(1)(x))
    model.compile(keras.optimizers.SGD(0.5), "mse", **options)
    return model


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("body", BODIES)
def test_lengths_that_change_every_step_trace_once(body, masked):
    def train(model):
        for rows, length in [(3, 7), (5, 2), (2, 11), (4, 4)]:
            tokens = labels(6, rows, length, seed=length)
            tokens[:, 0] = 1
            model.train_on_batch(tokens, floats(rows, 1))
        return model.get_weights()

    expected = train(make_model(body, masked, run_eagerly=True))
    before = plait.stats().traces
    for got, wanted in zip(train(make_model(body, masked)), expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=2e-5)
    assert plait.stats().traces - before == 1


def test_a_recurrent_step_runs_forward_once_and_packs_its_weights_once():
    step = plait.function(make_model("lstm", False).train_step)
    with plait.profile() as profile:
        step((labels(6, 3, 50), floats(3, 1)))
    assert step._graph_text().count("= Scan") == 2
    assert {cost.runs for cost in profile.loops if cost.name == "Pack"} == {1}


class Tally(keras.Layer):
    """Its state is a running sum, and its output ten times the first `width` entries of that."""

    def __init__(self, width):
        super().__init__()
        self.state_size, self.output_size = 3, width

    def call(self, x, states):
        total = states[0] + x
        return 10 * total[:, : self.output_size], [total]


@pytest.mark.filterwarnings("ignore:Layer .* does not support masking")
@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize(("backwards", "sums"), [(False, [0, 1, 1, 3, 3]), (True, [0, 2, 2, 3, 3])])
def test_a_masked_step_repeats_the_last_output_and_not_the_state(width, backwards, sums):
    x = np.float32([0, 1, 0, 2, 0]).reshape(1, 5, 1).repeat(3, axis=2)
    expected = 10 * np.float32(sums).reshape(1, 5, 1).repeat(width, axis=2)
    for sequences in (True, False):
        rnn = keras.layers.RNN(Tally(width), return_sequences=sequences, go_backwards=backwards)
        model = keras.Sequential([keras.Input((None, 3)), keras.layers.Masking(), rnn])
        for result in (model(x), model.predict_on_batch(x)):
            np.testing.assert_array_equal(result, expected if sequences else expected[:, -1])
