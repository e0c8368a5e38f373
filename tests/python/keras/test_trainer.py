"""What `fit`, `evaluate` and `predict` do beyond the arithmetic."""

import copy
import gc
import pickle
import weakref

import keras
import numpy as np
import pytest
from keras import callbacks, layers
from keras_support import floats, fractions, labels, mlp

import plait

X, Y = floats(50, 2), floats(50, 2, seed=1)


def compiled(optimizer="sgd", **options):
    keras.utils.set_random_seed(0)
    model = mlp()
    model.compile(optimizer, "mse", **options)
    return model


def assert_same_weights(a, b):
    for ours, theirs in zip(a.get_weights(), b.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


class Recorder(callbacks.Callback):
    def __init__(self):
        self.batches, self.kernels = [], set()

    def on_train_batch_end(self, batch, logs):
        self.batches.append(batch)
        self.kernels.add(self.model.get_weights()[0].tobytes())
        assert isinstance(logs["loss"], float)


def test_evaluate_weights_a_short_last_batch_by_its_rows():
    model = compiled(metrics=["mae"])
    error = model.predict(X, batch_size=16, verbose=0) - Y
    expected = [np.mean(error**2), np.mean(abs(error))]
    assert model.evaluate(X, Y, batch_size=16, verbose=0) == pytest.approx(expected, rel=1e-5)


def test_a_batch_alone_reports_only_itself():
    model = compiled(metrics=["mae"])
    for rows in (slice(0, 7), slice(7, 50)):
        error = model.predict_on_batch(X[rows]) - Y[rows]
        expected = {"loss": np.mean(error**2), "mean_absolute_error": np.mean(abs(error))}
        tested = model.test_on_batch(X[rows], Y[rows], return_dict=True)
        assert list(tested.values()) == pytest.approx(list(expected.values()), rel=1e-5)
        assert model.train_on_batch(X[rows], Y[rows]) == pytest.approx(list(tested.values()))


def test_a_step_does_not_keep_or_change_the_callers_arrays():
    model = keras.Sequential([keras.Input((2,)), layers.Identity()])
    x = X.copy()
    output = model.predict_on_batch(x)
    x[:] = 0
    np.testing.assert_array_equal(output, X)


def test_callbacks_see_current_weights_after_each_batch():
    recorder = Recorder()
    compiled().fit(X, Y, batch_size=10, callbacks=[recorder], verbose=0)
    assert recorder.batches == [0, 1, 2, 3, 4]
    assert len(recorder.kernels) == 5


def test_steps_per_execution_changes_only_how_often_callbacks_run():
    single, grouped, recorder = compiled(), compiled(steps_per_execution=3), Recorder()
    single.fit(X, Y, batch_size=8, verbose=0)
    grouped.fit(X, Y, batch_size=8, callbacks=[recorder], verbose=0)
    assert len(recorder.batches) == 3
    assert int(grouped.optimizer.iterations) == 7
    assert_same_weights(single, grouped)
    np.testing.assert_allclose(grouped.predict(X, 8, 0), single.predict(X, 8, 0), atol=1e-5)


def test_validation_runs_as_often_as_asked_and_can_stop_training():
    model = compiled()
    history = model.fit(X, Y, epochs=4, validation_data=(Y, X), validation_freq=2, verbose=0)
    assert [len(history.history[name]) for name in ("loss", "val_loss")] == [4, 2]
    assert history.history["val_loss"][-1] == pytest.approx(model.evaluate(Y, X, verbose=0))
    impatient = callbacks.EarlyStopping(min_delta=100)
    history = model.fit(X, Y, epochs=9, validation_split=0.2, callbacks=[impatient], verbose=0)
    assert len(history.epoch) == 2


def test_the_progress_bar_shows_the_metrics(capsys):
    compiled(metrics=["mae"]).fit(X, Y, batch_size=25, verbose=1)
    shown = capsys.readouterr().out
    assert "2/2" in shown
    assert "loss: " in shown


def test_generators_and_datasets_give_what_arrays_give():
    class Batches(keras.utils.PyDataset):
        def __len__(self):
            return 5

        def __getitem__(self, index):
            return X[10 * index : 10 * index + 10], Y[10 * index : 10 * index + 10]

    expected = compiled()
    expected.fit(X, Y, batch_size=10, shuffle=False, verbose=0)
    for data in (Batches(), (Batches()[index] for index in range(5))):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([layers.Dense(8, activation="relu"), layers.Dense(2)])
        model.compile("sgd", "mse")
        model.fit(data, shuffle=False, verbose=0)
        assert_same_weights(model, expected)


def test_an_overridden_train_step_uses_the_tape():
    class Custom(keras.Model):
        def train_step(self, data):
            x, y = data
            with plait.GradientTape() as tape:
                loss = keras.ops.mean((self(x, training=True) - y) ** 2)
            self.optimizer.apply(tape.gradient(loss, self.weights), self.weights)
            return {"own": loss, "steps": self.optimizer.iterations}

    expected, inner = compiled("adam"), compiled()
    model = Custom(inner.inputs[0], inner.outputs[0])
    model.compile("adam")
    history = model.fit(X, Y, batch_size=16, verbose=0).history
    expected.fit(X, Y, batch_size=16, verbose=0)
    assert history.keys() == {"own", "steps"}
    assert history["steps"] == [4]
    assert_same_weights(model, expected)


def test_fit_ends_on_the_moving_average():
    model = compiled(keras.optimizers.SGD(0.1, use_ema=True))
    model.fit(X, Y, batch_size=10, verbose=0)
    average = model.optimizer._model_variables_moving_average[0]
    np.testing.assert_array_equal(model.get_weights()[0], average.numpy())


def test_loss_scaling_skips_a_step_that_overflows():
    model = compiled(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(), 2.0**127))
    model.train_on_batch(X, 1e6 * Y)
    assert float(model.optimizer.dynamic_scale) == 2.0**126
    assert_same_weights(model, compiled())


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16", "float64"])
def test_other_dtype_policies_train(policy):
    model = keras.Sequential([keras.Input((2,)), layers.Dense(2, dtype=policy)])
    model.compile(keras.optimizers.SGD(0.3), "mse")
    assert model.fit(X, 2 * X, epochs=20, verbose=0).history["loss"][-1] < 1e-3
    assert model(X).dtype.name == policy.removeprefix("mixed_")


def saved_and_loaded(model, directory):
    model.save(directory / "model.keras")
    return keras.saving.load_model(directory / "model.keras")


@pytest.mark.parametrize(
    "duplicate",
    [saved_and_loaded, lambda m, _: copy.deepcopy(m), lambda m, _: pickle.loads(pickle.dumps(m))],
    ids=["file", "deepcopy", "pickle"],
)
def test_a_saved_model_trains_on_as_the_original_does(duplicate, tmp_path):
    model = mlp(after_each=lambda: [layers.BatchNormalization()])
    model.compile("adam", "mse", metrics=["mae"])
    model.fit(X, Y, epochs=2, verbose=0)
    restored = duplicate(model, tmp_path)
    assert restored.train_on_batch(X, Y) == model.train_on_batch(X, Y)
    assert_same_weights(restored, model)


def test_a_trained_model_is_freed():
    model = compiled()
    model.fit(X, Y, verbose=0)
    model.train_on_batch(X, Y)
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_wrong_data_raises_and_leaves_the_model_usable():
    model = mlp(outputs=3)
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    y = labels(3, 50)
    with pytest.raises(ValueError, match=r"\(50,\)"):
        model.train_on_batch(X, y[:7])
    with pytest.raises(ValueError, match="not both"):
        model.train_on_batch(X, y, fractions(50), class_weight={0: 1})
    with pytest.raises(ValueError, match="class indices"):
        model.train_on_batch(X, y, class_weight={"cat": 1})
    for wrong in (y + 1, y - 1):
        with pytest.raises(IndexError, match="out of range"):
            model.train_on_batch(X, wrong)
    assert model.train_on_batch(X, y) > 0
    assert int(model.optimizer.iterations) == 1


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda: keras.ops.convert_to_tensor(X, sparse=True), "sparse"),
        (lambda: keras.device("tpu:0").__enter__(), "the device 'tpu:0'"),
    ],
)
def test_what_plait_lacks_raises_an_error_that_names_it(use, name):
    with pytest.raises(NotImplementedError, match=f"plait does not support {name}") as caught:
        use()
    assert isinstance(caught.value, AttributeError)


@keras.saving.register_keras_serializable("tests")
class BuiltByItsFirstCall(keras.Model):
    def __init__(self, **options):
        super().__init__(**options)
        self.dense = keras.layers.Dense(2)

    def call(self, x):
        return self.dense(x)


@pytest.mark.parametrize(
    "first_call",
    [
        lambda model, x: model.fit(x, x, verbose=0),
        lambda model, x: model.train_on_batch(x, x),
        lambda model, x: model.predict(x, verbose=0),
        lambda model, x: plait.function(lambda x: model(x))(x),
    ],
)
def test_a_model_that_was_built_in_a_trace_loads_with_its_weights(first_call, tmp_path):
    model, x = BuiltByItsFirstCall(), floats(3, 2)
    model.compile("sgd", "mse")
    first_call(model, x)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.built
    np.testing.assert_array_equal(loaded(x), model(x))


@pytest.mark.parametrize("eagerly", [True, False])
def test_a_batch_of_no_rows_teaches_nothing(eagerly):
    def trained(batches):
        keras.utils.set_random_seed(0)
        model = mlp(after_each=lambda: [layers.BatchNormalization()])
        model.compile("adam", "mse", metrics=["mae"], run_eagerly=eagerly)
        history = model.fit((batch for batch in batches), shuffle=False, verbose=0).history
        return model, history

    full, empty = (X, Y), (X[:0], Y[:0])
    (model, history), (other, expected) = trained([empty, full, empty]), trained([full])
    assert history == expected
    assert model.train_on_batch(*empty) == [0, 0]
    assert_same_weights(model, other)


@pytest.mark.parametrize("mode", ["train", "test", "predict"])
def test_a_step_written_for_jax_is_told_how_to_change(mode):
    stateless = type("Stateless", (keras.Model,), {f"{mode}_step": lambda self, state, data: state})
    with pytest.raises(TypeError, match=rf"write {mode}_step\(self, data\).*GradientTape"):
        getattr(stateless(), f"make_{mode}_function")()


def test_a_predict_callback_sees_every_batch_of_an_execution():
    class Collector(callbacks.Callback):
        def on_predict_batch_end(self, batch, logs):
            seen.append(logs["outputs"])

    seen = []
    result = compiled(steps_per_execution=3).predict(X, 10, verbose=0, callbacks=[Collector()])
    assert list(map(len, seen)) == [30, 20]
    np.testing.assert_array_equal(np.concatenate(seen), result)


@pytest.mark.parametrize("steps_per_execution", [1, 2])
def test_every_epoch_takes_all_of_a_dataset_of_unknown_length(steps_per_execution):
    model, ends, lengths = compiled(steps_per_execution=steps_per_execution), [], [4, 2, 9, 4]
    spec = plait.TensorSpec((None, 2))
    data = plait.data.Dataset.from_generator(
        lambda: [(X, Y)] * lengths[len(ends)], output_signature=(spec, spec)
    )
    watch = callbacks.LambdaCallback(
        on_epoch_end=lambda *_: ends.append(int(model.optimizer.iterations.numpy()))
    )
    model.fit(data, epochs=4, callbacks=[watch], verbose=0)
    assert np.diff([0, *ends]).tolist() == lengths


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("steps_per_execution", [1, 3, 5])
@pytest.mark.parametrize("shuffle", [True, "batch"])
def test_steps_per_epoch_that_covers_the_data_changes_nothing(shuffle, steps_per_execution):
    plain, counted = compiled(), compiled(steps_per_execution=steps_per_execution)
    options = {"batch_size": 5, "epochs": 3, "verbose": 0, "shuffle": shuffle}
    plain.fit(X, Y, **options)
    counted.fit(X, Y, steps_per_epoch=10, validation_data=(X, Y), validation_steps=10, **options)
    assert_same_weights(plain, counted)


def test_each_pass_over_the_data_takes_the_shuffle_of_the_epoch_that_begins_it():
    seen = []

    class Records(keras.Sequential):
        def train_step(self, data):
            seen.append(int(keras.utils.unpack_x_y_sample_weight(data)[0][0, 0]))
            return {}

    model = Records([keras.Input((1,)), layers.Identity()])
    model.compile(run_eagerly=True)
    model.fit(np.arange(6.0)[:, None], batch_size=1, epochs=4, steps_per_epoch=3, verbose=0)
    # Keras seeds a shuffle with the number of its epoch, counted from 1.
    assert seen == [row for epoch in (1, 3) for row in np.random.default_rng(epoch).permutation(6)]


def test_a_short_last_group_warns_only_if_steps_are_missing():
    model = compiled(steps_per_execution=3)
    with pytest.warns(UserWarning, match="ran out of data") as caught:
        model.fit(X, Y, batch_size=5, epochs=2, steps_per_epoch=13, verbose=0)
    assert len(caught) == 2
    assert int(model.optimizer.iterations) == 20
