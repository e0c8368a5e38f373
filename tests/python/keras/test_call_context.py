"""Loops whose layers leave `training` in Keras's call context."""

import keras
import numpy as np
import pytest
from keras import layers, ops
from keras_support import floats

import plait
from plait._core import TracingError

X = plait.asarray(floats(2, 4, 3))


class Shift(layers.Layer):
    def call(self, x, training=False):
        return x + 1 if training else x


class Calls(layers.Layer):
    """Takes no `training`, so it leaves the context to `fn`."""

    def __init__(self, fn, *parts):
        super().__init__()
        self.fn, self.parts = fn, parts

    def build(self, shape):
        pass

    def call(self, x):
        return self.fn(x, *self.parts)


class Cell(layers.Layer):
    """Leaves True in the context, which the recurrent layer overwrites before each step."""

    state_size = 3

    def __init__(self):
        super().__init__()
        self.shift = Shift()

    def build(self, shape):
        pass

    def call(self, x, states, training=False):
        y = self.shift(self.shift(x + states[0]), training=True)
        return y, [y]


class DefaultsToTraining(layers.Layer):
    def call(self, x, training=True):
        return x + 1 if training else x


def scanned_rows(fn, x):
    return plait.scan(lambda state, row: (state, fn(row)), (), x)[1]


LAYERS = {
    "lstm": lambda: layers.LSTM(5),
    "gru": lambda: layers.GRU(5, return_sequences=True, go_backwards=True),
    "simple": lambda: layers.SimpleRNN(5, dropout=0.5),
    "stacked": lambda: layers.RNN([layers.LSTMCell(2), layers.GRUCell(3)]),
    "bidirectional": lambda: layers.Bidirectional(layers.LSTM(2)),
    "convolutional": lambda: Calls(lambda x, rnn: rnn(x[..., None]), layers.ConvLSTM1D(2, 2)),
    "own cell": lambda: layers.RNN(Cell()),
    "inherited later": lambda: Calls(
        lambda x, rnn, last: last(rnn(x)), layers.GRU(2), DefaultsToTraining()
    ),
    "given in a scan": lambda: Calls(
        lambda x, shift: shift(scanned_rows(lambda row: shift(row, training=True), x)), Shift()
    ),
    "lstm in a scan": lambda: Calls(
        lambda x, rnn: scanned_rows(lambda row: rnn(row[None]), x), layers.LSTM(2)
    ),
}


@pytest.mark.parametrize("options", [{}, {"training": False}])
@pytest.mark.parametrize("name", LAYERS)
def test_a_bare_layer_with_a_loop_compiles_to_the_eager_result(name, options):
    layer = LAYERS[name]()
    eager = layer(X, **options)
    compiled = plait.function(lambda x: layer(x, **options), strict=True)
    np.testing.assert_allclose(compiled(X), eager, atol=1e-5)


def test_a_bare_lstm_is_exported(tmp_path):
    lstm = layers.LSTM(5)
    eager = lstm(X)
    plait.export(lambda x: lstm(x), tmp_path / "lstm.plait", [plait.TensorSpec((None, None, 3))])
    np.testing.assert_allclose(plait.load(tmp_path / "lstm.plait")(X), eager, atol=1e-5)


def test_a_model_that_takes_no_training_compiles_its_lstm():
    class Reader(keras.Model):
        def __init__(self):
            super().__init__()
            self.lstm = layers.LSTM(2)

        def call(self, x):
            return self.lstm(x)

    model = Reader()
    eager = model(X)
    compiled = plait.function(lambda x: model.predict_step((x,)), strict=True)
    np.testing.assert_allclose(compiled(X), eager, atol=1e-5)


def inherits_from_the_last_iteration(x, shift):
    return scanned_rows(lambda row: shift(shift(row), training=True), x)


def overwrites_only_in_a_branch(x, shift):
    def body(row):
        row = ops.cond(row[0, 0] > 9, lambda: shift(row, training=False), lambda: row)
        return shift(shift(row), training=True)

    return scanned_rows(body, shift(x, training=False))


def changes_it_in_a_branch(x, shift):
    return shift(ops.cond(x[0, 0, 0] > 9, lambda: shift(x, training=True), lambda: x))


@pytest.mark.parametrize(
    "fn", [inherits_from_the_last_iteration, overwrites_only_in_a_branch, changes_it_in_a_branch]
)
def test_a_change_that_would_alter_the_result_is_refused(fn):
    layer = Calls(fn, Shift())
    layer(X)
    with pytest.raises(TracingError, match=r"changes Keras's call context\.training"):
        plait.function(lambda x: layer(x), strict=True)(X)


def test_a_scan_of_no_rows_leaves_the_context_as_an_eager_one_does():
    def fn(x, shift):
        scanned_rows(lambda row: shift(row, training=True), x[:0])
        return shift(x)

    layer = Calls(fn, Shift())
    eager = layer(X)
    np.testing.assert_array_equal(plait.function(lambda x: layer(x), strict=True)(X), eager)
