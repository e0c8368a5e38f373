"""`fit` on one batch goes without Keras's adapter and callbacks, and nothing else can tell."""

import keras
import numpy as np
import pytest
from keras import layers
from keras_support import floats, fractions, labels, mlp

from keras_plait.src import epochs


@pytest.fixture
def adapters(monkeypatch):
    """Gains an entry each time that `fit` takes the ordinary path."""
    made, make = [], epochs.Batches.__init__

    def counting(self, *args, **kwargs):
        made.append(None)
        make(self, *args, **kwargs)

    monkeypatch.setattr(epochs.Batches, "__init__", counting)
    return made


def compiled(model, optimizer="adam", loss="mse", **options):
    model.compile(optimizer, loss, **options)
    return model


def subclassed(**methods):
    kind = type("Custom", (keras.Sequential,), methods)
    return compiled(kind([keras.Input((2,)), layers.Dense(2)]), metrics=["mae"])


def state_of(model):
    variables = [*model.variables, *model.optimizer.variables, *model.metrics_variables]
    history = model.history
    assert type(history) is keras.callbacks.History and history.model is model
    entries = [(name, [(type(v), v) for v in values]) for name, values in history.history.items()]
    own = entries, history.epoch, history.params, model.stop_training
    return own, [np.array(variable) for variable in variables]


def assert_as_ordinary(make_model, adapters, *data, is_quick=True, **options):
    """A list of callbacks, though empty, asks for the ordinary path."""
    outcomes = []
    for callbacks in ([], None):
        keras.utils.set_random_seed(0)
        model, states = make_model(), []
        for _ in range(3):
            model.stop_training = True
            adapters.clear()
            earlier = getattr(model, "history", None)
            history = model.fit(*data, **{"verbose": 0, "callbacks": callbacks} | options)
            assert history is model.history is not earlier
            states.append(state_of(model))
        assert (not adapters) == (is_quick and callbacks is None)
        outcomes.append(states)
    np.testing.assert_equal(*outcomes)


class Calls(keras.metrics.Mean):
    """It keeps state in Python, which only an eager call of these methods can change."""

    resets = 0

    def update_state(self, y_true, y_pred, sample_weight=None):
        super().update_state(y_pred)

    def reset_state(self):
        self.resets += 1
        self.total.assign(self.resets)


def with_noise():
    return mlp(after_each=lambda: [layers.Dropout(0.5), layers.BatchNormalization()])


def extra_logs(self, data):
    return keras.Sequential.train_step(self, data) | {"mean": keras.ops.mean(data[0], 1)[:1]}


def doubled_logs(self, data):
    return {name: 2 * value for name, value in keras.Sequential.train_step(self, data).items()}


def doubled_metrics(self, *args, **kwargs):
    logs = keras.Sequential.compute_metrics(self, *args, **kwargs)
    return {name: 2 * value for name, value in logs.items()}


class Shrinking(keras.optimizers.SGD):
    def finalize_variable_values(self, var_list):
        for variable in var_list:
            variable.assign(variable / 2)


MODELS = {
    "plain": lambda: compiled(mlp(), metrics=["mae"], weighted_metrics=["mae"]),
    "seeded": lambda: compiled(with_noise(), "sgd"),
    "eager": lambda: compiled(mlp(), run_eagerly=True),
    "op by op": lambda: compiled(mlp(), jit_compile=False, steps_per_execution=4),
    "averaged": lambda: compiled(mlp(), keras.optimizers.SGD(use_ema=True, ema_momentum=0.5)),
    "finalized": lambda: compiled(mlp(), Shrinking()),
    "other metrics": lambda: compiled(mlp(), metrics=[keras.metrics.RootMeanSquaredError()]),
    "own metric": lambda: compiled(mlp(), metrics=[Calls()]),
    "extra logs": lambda: subclassed(train_step=extra_logs),
    "doubled logs": lambda: subclassed(train_step=doubled_logs),
    "own compute_metrics": lambda: subclassed(compute_metrics=doubled_metrics),
    "own reset_metrics": lambda: subclassed(reset_metrics=lambda self: None),
}


@pytest.mark.parametrize("name", MODELS)
def test_models(name, adapters):
    assert_as_ordinary(MODELS[name], adapters, floats(5, 2), floats(5, 2, seed=1))


@pytest.mark.parametrize("rows", [1, 32])
@pytest.mark.parametrize("shuffle", [False, True])
def test_rows_are_shuffled_and_cast_as_by_keras(rows, shuffle, adapters):
    x, y = floats(rows, 2).astype("float64")[::-1], labels(2, rows).astype("int64")
    options = {"shuffle": shuffle, "sample_weight": fractions(rows).astype("float16")}
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    assert_as_ordinary(lambda: compiled(with_noise(), loss=loss), adapters, x, y, **options)


def two_outputs():
    a, b = keras.Input((2,), name="a"), keras.Input((2,), name="b")
    model = keras.Model({"a": a, "b": b}, [layers.Dense(1, name="p")(a + b), 2 * b])
    model.output_names = ["p", "q"]
    return compiled(model, loss=["mse", "mae"])


@pytest.mark.parametrize("weights", [None, fractions(3)])
def test_nests(weights, adapters):
    x, y = {"b": floats(3, 2), "a": floats(3, 2, seed=1)}, [floats(3, 1), floats(3, 2, seed=2)]
    assert_as_ordinary(two_outputs, adapters, x, y, sample_weight=weights, is_quick=weights is None)


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 3},
        {"epochs": 2},
        {"epochs": 2, "initial_epoch": 1},
        {"verbose": 2},
        {"shuffle": "batch"},
        {"steps_per_epoch": 1},
        {"class_weight": {0: 2.0}},
        {"validation_split": 0.5},
        {"validation_data": (floats(2, 2), floats(2, 2))},
    ],
    ids=lambda options: "-".join(options),
)
def test_other_options_take_the_ordinary_path(options, adapters):
    data = floats(4, 2), floats(4, 2, seed=1)
    assert_as_ordinary(lambda: compiled(mlp(), "sgd"), adapters, *data, is_quick=False, **options)


def test_a_limit_on_steps_still_warns():
    model, x = compiled(mlp()), floats(1, 2)
    model.fit(x, x, verbose=0)
    keras.config.set_max_steps_per_epoch(1)
    try:
        with pytest.warns(UserWarning, match="Limiting steps_per_epoch"):
            model.fit(x, x, verbose=0)
    finally:
        keras.config.set_max_steps_per_epoch(None)


@pytest.mark.parametrize(
    "data",
    [
        (np.array([7], "int32"), floats(1, 2)),
        (np.array([1, 2], "int32"), floats(1, 2)),
        (np.array([1], "int32"), floats(1, 3)),
        (np.array([1], "int32"), None),
        ([1], floats(1, 2)),
    ],
    ids=["index", "rows", "shape", "no targets", "list"],
)
def test_an_error_is_the_ordinary_one_and_leaves_the_same_state(data):
    outcomes = []
    for callbacks in ([], None):
        keras.utils.set_random_seed(0)
        table = layers.Embedding(5, 2, name="table")
        model = compiled(keras.Sequential([keras.Input((), dtype="int32"), table]))
        model.fit(np.array([1], "int32"), floats(1, 2), verbose=0)
        with pytest.raises((IndexError, TypeError, ValueError)) as caught:
            model.fit(*data, verbose=0, callbacks=callbacks)
        outcomes.append((caught.type, str(caught.value), state_of(model)))
    np.testing.assert_equal(*outcomes)


def test_it_makes_no_second_trace():
    model, x = compiled(mlp()), floats(8, 2)
    for rows in (8, 8, 3):
        model.fit(x[:rows], x[:rows], verbose=0)
    step = model.train_function
    assert step._accumulating.function_for((x, x)).trace_count == 1
    assert not step._alone._functions
