"""A model's state exists before the first callback and the first trace."""

import keras
import numpy as np
import pytest
from keras import callbacks, layers, optimizers
from keras_support import floats, mlp

import plait

X, Y = floats(16, 2), floats(16, 2, seed=1)


class OwnStep(keras.Sequential):
    def train_step(self, data):
        x, y = data
        with plait.GradientTape() as tape:
            y_pred = self(x)
            loss = self.optimizer.scale_loss(self.compute_loss(x, y, y_pred))
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return self.compute_metrics(x, y, y_pred)


def state_of(model):
    return [variable.shape for variable in (*model.optimizer.variables, *model.metrics_variables)]


@pytest.mark.parametrize("has_input", [True, False])
@pytest.mark.parametrize("as_dataset", [True, False])
@pytest.mark.parametrize(
    ("kind", "eagerly"), [(keras.Sequential, False), (keras.Sequential, True), (OwnStep, False)]
)
def test_the_first_callback_finds_all_the_state(kind, eagerly, as_dataset, has_input):
    model, seen = kind([keras.Input((2,))] * has_input + [layers.Dense(2)]), []
    model.compile("adam", "mse", metrics=["mae"], run_eagerly=eagerly)
    data = [plait.data.Dataset.from_tensor_slices((X, Y)).batch(8)] if as_dataset else [X, Y]
    watch = callbacks.LambdaCallback(on_train_begin=lambda _: seen.extend(state_of(model)))
    model.fit(*data, callbacks=[watch], verbose=0)
    assert seen == state_of(model)
    assert len(seen) == 6 + 4
    assert int(model.optimizer.iterations.numpy()) == 1 + as_dataset


@pytest.mark.parametrize("kind", [keras.Sequential, OwnStep])
def test_fit_follows_a_growing_loss_scale(kind):
    model = kind([keras.Input((1,)), layers.Dense(1, None, False, "zeros")])
    model.compile(
        optimizers.LossScaleOptimizer(optimizers.SGD(0.01), dynamic_growth_steps=2), "mse"
    )
    ones = np.ones((40, 1), "float32")
    model.fit(ones, ones, batch_size=1, verbose=0)
    np.testing.assert_allclose(model.get_weights()[0], 1 - 0.98**40, rtol=1e-4)


@pytest.mark.parametrize("as_dataset", [True, False])
def test_building_uses_up_no_batch(as_dataset):
    model, batches = mlp(), iter([(X, Y)] * 8)
    model.compile("sgd", "mse", steps_per_execution=4)
    spec = plait.TensorSpec((None, 2))
    dataset = plait.data.Dataset.from_generator(lambda: batches, output_signature=(spec, spec))
    model.fit(dataset if as_dataset else (batch for batch in batches), shuffle=False, verbose=0)
    assert int(model.optimizer.iterations.numpy()) == 8


def test_a_built_model_that_runs_eagerly_sees_only_values():
    seen = []
    model = keras.Sequential([*mlp().layers, layers.Lambda(lambda x: seen.append(x) or x)])
    model.build((None, 2))
    model.compile("sgd", "mse", run_eagerly=True)
    seen.clear()
    model.fit(X, Y, verbose=0)
    assert [x.numpy().shape for x in seen] == [(16, 2)]


def test_a_step_that_needs_values_does_not_stop_the_building():
    class NeedsValues(keras.Model):
        def train_step(self, data):
            return {"total": float(data[0].numpy().sum())}

    model = NeedsValues()
    model.compile(run_eagerly=True)
    assert model.fit(X, Y, verbose=0).history["total"] == pytest.approx([X.sum()])
