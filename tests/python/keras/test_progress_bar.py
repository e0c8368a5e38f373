"""The progress bar hears of a few steps at a time, and ends each epoch as if it heard of all."""

import itertools
import re
import types

import keras
import numpy as np
import pytest
from keras_support import floats, mlp

from keras_plait.src import unwatched


def compiled(**options):
    keras.utils.set_random_seed(0)
    model = mlp()
    model.compile("adam", "mse", metrics=["mae"], **options)
    return model


@pytest.fixture
def updates(monkeypatch):
    """The step that each update of a bar names."""
    seen, update = [], keras.utils.Progbar.update

    def recording(self, current, *args, **kwargs):
        seen.append(current)
        update(self, current, *args, **kwargs)

    monkeypatch.setattr(keras.utils.Progbar, "update", recording)
    return seen


def set_clock(monkeypatch, tick):
    """Each run of steps seems to take `tick` seconds."""
    clock = types.SimpleNamespace(perf_counter=itertools.count(0, tick).__next__)
    monkeypatch.setattr(unwatched, "time", clock)


def final_lines(output):
    """What stays on a terminal, without the times."""
    lines = (line.rpartition("\r")[2].rstrip() for line in output.split("\n"))
    return [re.sub(r"\d+(s|ms|us)", "", line) for line in lines]


@pytest.mark.parametrize("options", [{}, {"run_eagerly": True}, {"steps_per_execution": 4}])
@pytest.mark.parametrize("verbose", [1, 2])
def test_the_lines_and_the_bits_are_those_of_one_step_at_a_time(options, verbose, capsys):
    x, y = floats(101, 2), floats(101, 2, seed=1)
    watching = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: None, on_test_batch_end=lambda batch, logs: None
    )
    outcomes = []
    for callbacks in (None, [watching]):
        model = compiled(**options)
        history = model.fit(x, y, 8, 2, verbose, callbacks, validation_data=(x, y)).history
        scores = model.evaluate(x, y, 8, verbose, callbacks=callbacks)
        lines = final_lines(capsys.readouterr().out)
        assert sum("13/13" in line and "mae" in line for line in lines) == 3
        outcomes.append((lines, history, scores, model.get_weights()))
    np.testing.assert_equal(*outcomes)


def test_quick_steps_are_reported_together(monkeypatch, updates):
    set_clock(monkeypatch, 1e-6)
    compiled().fit(floats(4000, 2), floats(4000, 2), batch_size=4)
    assert updates == [1, 9, 73, 585, 1000, 1000]


def test_slow_steps_are_each_reported(monkeypatch, updates):
    set_clock(monkeypatch, 0.1)
    compiled().fit(floats(40, 2), floats(40, 2), batch_size=4)
    assert updates == [*range(1, 11), 10]


def test_a_logger_of_the_users_own_hears_of_every_step(monkeypatch, updates):
    class Logger(keras.callbacks.ProgbarLogger):
        pass

    set_clock(monkeypatch, 1e-6)
    compiled().fit(floats(40, 2), floats(40, 2), batch_size=4, callbacks=[Logger()])
    assert updates == [*range(1, 11), 10]

    changed, heard = keras.callbacks.ProgbarLogger(), []
    changed.on_train_batch_end = lambda batch, logs: heard.append(batch)
    compiled().fit(floats(40, 2), floats(40, 2), batch_size=4, callbacks=[changed])
    assert heard == list(range(10))
