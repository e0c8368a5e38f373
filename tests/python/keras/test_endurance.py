"""A model that serves for a long time. Run as a script, this measures a process that does."""

import cProfile
import gc
import json
import os
import pstats

import keras
import numpy as np
import pytest
from keras_support import floats, labels, mlp, output_of
from test_memory import resident


def growth_over(calls, predict):
    rng = np.random.default_rng(0)
    for _ in range(100):
        predict(rng.random((1, 2)))
    before = resident("VmRSS")
    for _ in range(calls):
        predict(rng.random((1, 2)))
    return resident("VmRSS") - before


def exit_codes_of_children(model):
    x = floats(20_000, 2)
    model.compile("adam", "mse")
    model.train_on_batch(x, x)
    answer = model.predict(x, batch_size=len(x), verbose=0)
    children = []
    for _ in range(4):
        children.append(os.fork())
        if children[-1] == 0:
            os._exit(not np.array_equal(model.predict(x, batch_size=len(x), verbose=0), answer))
    return [os.waitpid(child, 0)[1] for child in children]


def measure():
    model = mlp(2, (64, 64))
    gc.disable()
    watcher = [keras.callbacks.Callback()]
    return {
        "plain": growth_over(100_000, lambda x: model.predict(x, verbose=0)),
        "watched": growth_over(2_000, lambda x: model.predict(x, verbose=0, callbacks=watcher)),
        "children": exit_codes_of_children(model),
    }


@pytest.fixture(scope="module")
def measured():
    return json.loads(output_of(__file__, KERAS_BACKEND="plait", PLAIT_NUM_THREADS="2"))


def test_predictions_leave_nothing_behind_with_the_cycle_collector_off(measured):
    assert measured["plain"] < 5e6
    assert measured["watched"] < 5e5


def test_children_forked_after_a_threaded_step_predict_as_the_parent_does(measured):
    assert measured["children"] == [0] * 4


def calls_made_by(function):
    function()
    with cProfile.Profile() as profile:
        function()
    return pstats.Stats(profile).total_calls


def test_predict_of_one_batch_does_little_more_than_predict_on_batch():
    """Calls are counted, since a timing would depend on the machine's load."""
    model, x = mlp(), floats(1, 2)
    bare = calls_made_by(lambda: model.predict_on_batch(x))
    assert calls_made_by(lambda: model.predict(x, verbose=0)) < 2 * bare


class Echo(keras.Model):
    def predict_step(self, data):
        return {"data": data, "scalar": keras.ops.sum(keras.tree.flatten(data)[0])}


@pytest.mark.parametrize(
    "x",
    [
        floats(3, 2).astype("float64"),
        [floats(32).astype("float16"), labels(5, 32, 2).astype("int64")],
        (floats(1, 2), None),
        {"b": floats(2, 2)[:, ::-1], "a": labels(2, 2) > 0},
        floats(33, 2),
    ],
)
def test_predict_gives_the_same_with_and_without_callbacks(x):
    model = Echo()
    watched = model.predict(x, verbose=0, callbacks=[keras.callbacks.Callback()])
    plain = model.predict(x, verbose=0)
    keras.tree.assert_same_structure(plain, watched)
    for a, b in zip(keras.tree.flatten(plain), keras.tree.flatten(watched), strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


if __name__ == "__main__":
    print(json.dumps(measure()))
