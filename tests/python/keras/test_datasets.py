"""Keras trains on a Dataset as it does on arrays."""

import keras
import numpy as np
import pytest

import plait
from plait.data import Dataset, DataWarning

X = np.random.default_rng(0).normal(size=(50, 3)).astype("float32")
Y = (X.sum(1) > 0).astype("int64")
ROWS = Dataset.from_tensor_slices((X, Y))


def classifier():
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.layers.Dense(8, activation="relu"), keras.layers.Dense(2)])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    return model


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("class_weight", [None, {0: 3.0}])
def test_fit_evaluate_and_predict_match_arrays(class_weight):
    options = {"epochs": 2, "verbose": 0, "class_weight": class_weight}
    a, b, batches = classifier(), classifier(), ROWS.batch(16).prefetch()
    a.build((None, 3))
    keras.utils.set_random_seed(0)
    wanted = a.fit(X, Y, 16, shuffle=False, validation_data=(X, Y), **options).history
    b.build((None, 3))
    got = b.fit(batches, validation_data=batches.filter(lambda *_: True), **options).history
    for name in ("loss", "val_loss"):
        np.testing.assert_allclose(got[name], wanted[name], rtol=1e-5)
    assert b.evaluate(batches, verbose=0) == pytest.approx(a.evaluate(X, Y, verbose=0), rel=1e-5)
    np.testing.assert_allclose(b.predict(batches, verbose=0), a.predict(X, verbose=0), atol=1e-5)


def test_an_endless_dataset_goes_on_from_epoch_to_epoch():
    a, b = classifier(), classifier()
    for model in (a, b):
        model.build((None, 3))
    b.set_weights(a.get_weights())
    a.fit(ROWS.batch(10).repeat(), epochs=5, steps_per_epoch=2, verbose=0)
    b.fit(X, Y, 10, epochs=2, shuffle=False, verbose=0)
    np.testing.assert_allclose(a.get_weights()[0], b.get_weights()[0], rtol=1e-5)


def test_misuse_is_named():
    model = classifier()
    for arguments, message in [
        ([ROWS], "not batches"),
        ([ROWS.repeat().batch(2)], "endless"),
        ([ROWS.take(0).batch(2)], "no batches"),
        ([ROWS.batch(2), Y], "leave out y"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments, verbose=0)
    with pytest.warns(DataWarning, match="no effect"):
        model.predict(Dataset.from_tensors(X), batch_size=4, verbose=0)


def test_keras_draws_in_a_map_follow_keras_seeds_on_any_thread():
    def draws(calls):
        keras.utils.set_random_seed(3)
        first, second = keras.random.SeedGenerator(1), keras.random.SeedGenerator(1)
        noise = Dataset.range(200).map(
            lambda _: plait.stack(
                [keras.random.uniform((), seed=s) for s in (None, first, second)]
            ),
            calls,
        )
        return np.concatenate(list(noise.repeat(2).batch(64).prefetch()))

    drawn = draws(None)
    np.testing.assert_array_equal(drawn, draws(4))
    np.testing.assert_array_equal(drawn[:, 1], drawn[:, 2])
    assert len(np.unique(drawn)) == 800


def test_a_compiled_loop_builds_and_trains_a_model_as_fit_does():
    batches, fitted, looped = ROWS.batch(16), classifier(), classifier()
    fitted.build((None, 3))
    looped.build((None, 3))
    looped.set_weights(fitted.get_weights())

    @plait.function
    def train(epochs):
        for _ in range(epochs):
            for batch in batches:
                looped.train_step(batch)

    train(1)
    train(2)
    fitted.fit(batches, epochs=3, verbose=0)
    np.testing.assert_allclose(looped.get_weights()[0], fitted.get_weights()[0], atol=1e-6)
    assert train.trace_count == 1
