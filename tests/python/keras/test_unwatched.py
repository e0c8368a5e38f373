"""With no callback between its steps, `fit` runs many for each return to Python."""

import sys

import keras
import numpy as np
import pytest
from keras_support import floats, mlp

import plait


def compiled(model=None, **options):
    keras.utils.set_random_seed(0)
    model = model or mlp()
    model.compile("adam", "mse", metrics=["mae"], **options)
    return model


def watching():
    return [keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: None)]


@pytest.mark.parametrize("options", [{}, {"jit_compile": False}, {"run_eagerly": True}])
@pytest.mark.parametrize("rows", [3, 64, 101])
@pytest.mark.parametrize("shuffle", [False, True])
def test_it_gives_the_bits_of_one_step_at_a_time(options, rows, shuffle):
    # Reversed rows, so that the arrays have strides.
    x, y, weights = floats(rows, 2)[::-1], floats(rows, 2, seed=1), floats(rows, seed=2) ** 2
    outcomes = []
    for callbacks in (None, watching()):
        model = compiled(**options)
        settings = {"sample_weight": weights, "shuffle": shuffle, "callbacks": callbacks}
        history = model.fit(x, y, 8, 2, 0, validation_data=(x, y), **settings).history
        outcomes.append((history, model.get_weights(), int(model.optimizer.iterations)))
    np.testing.assert_equal(*outcomes)


def test_more_steps_run_no_more_python():
    model = compiled()

    def calls_for(steps):
        x, calls = floats(4 * steps, 2), []
        sys.setprofile(lambda *_: calls.append(None))
        try:
            model.fit(x, x, batch_size=4, verbose=0)
        finally:
            sys.setprofile(None)
        return len(calls)

    calls_for(10)
    assert calls_for(1000) < calls_for(10) + 100


def test_a_step_with_an_effect_can_stop_the_epoch():
    class Stopper:
        def __init__(self):
            self.lines = 0

        def write(self, text):
            self.lines += text.count("\n")
            model.stop_training = self.lines >= 3

        def flush(self):
            pass

    class Printing(keras.Sequential):
        def train_step(self, data):
            plait.print(self.optimizer.iterations, file=stopper)
            return super().train_step(data)

    stopper = Stopper()
    model = compiled(Printing([keras.Input((2,)), keras.layers.Dense(2)]))
    model.fit(floats(80, 2), floats(80, 2), batch_size=4, verbose=0)
    assert int(model.optimizer.iterations) == 3


def test_a_bad_row_raises_after_the_steps_before_it():
    model = compiled(
        keras.Sequential([keras.Input((), dtype="int32"), keras.layers.Embedding(5, 2)])
    )
    ids = np.array([1] * 20 + [7] + [1] * 20, "int32")
    with pytest.raises(IndexError, match="index 7"):
        model.fit(ids, floats(41, 2), batch_size=4, shuffle=False, verbose=0)
    assert int(model.optimizer.iterations) == 5


@pytest.mark.parametrize("verbose", [0, 1])
def test_a_step_may_catch_the_error_of_a_bad_row(verbose):
    class Forgiving(keras.Sequential):
        def train_step(self, data):
            try:
                return super().train_step(data)
            except IndexError:
                return self.get_metrics_result()

    model = compiled(Forgiving([keras.Input((), dtype="int32"), keras.layers.Embedding(5, 2)]))
    ids = np.array([1] * 20 + [7] + [1] * 19, "int32")
    model.fit(ids, floats(40, 2), batch_size=4, shuffle=False, verbose=verbose)
    assert int(model.optimizer.iterations) == 9
