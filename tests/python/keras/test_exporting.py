"""Exported Keras models predict and train as Keras does."""

import keras
import numpy as np
import pytest
from keras import layers
from keras_support import floats, labels, mlp

import plait
from plait import TensorSpec


@pytest.fixture
def reloaded(tmp_path):
    def reload(*arguments):
        plait.export(arguments[0], tmp_path / "model.plait", *arguments[1:])
        return plait.load(tmp_path / "model.plait")

    return reload


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)


def convnet():
    stack = [layers.Conv2D(4, 3, 2, "same"), layers.BatchNormalization(), layers.MaxPooling2D()]
    stack += [layers.DepthwiseConv2D(2), layers.GlobalAveragePooling2D(), layers.Dropout(0.5)]
    model = keras.Sequential([keras.Input((None, None, 1)), *stack, layers.Dense(3)])
    return model, lambda rows, length: floats(rows, length, length + 3, 1)


def recurrent():
    stack = [layers.Embedding(20, 4, mask_zero=True), layers.LSTM(5, dropout=0.2), layers.Dense(3)]
    model = keras.Sequential([keras.Input((None,), dtype="int32"), *stack])
    return model, lambda rows, length: labels(20, rows, length)


def attention():
    x = keras.Input((None, 4))
    y = layers.LayerNormalization()(layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True))
    model = keras.Model(x, layers.Dense(3)(layers.GlobalMaxPooling1D()(y)))
    return model, lambda rows, length: floats(rows, length, 4)


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize("make", [convnet, recurrent, attention])
def test_a_model_predicts_and_its_step_trains_at_any_size(make, reloaded):
    model, inputs = make()
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    predict = reloaded(model)
    for rows, length in ((1, 8), (6, 13)):
        assert_same(predict(inputs(rows, length)), model(inputs(rows, length)))

    def train(batch):
        model.reset_metrics()
        return model.train_step(batch)

    step = reloaded(train, [(*predict.input_signature, TensorSpec((None,), "int32"))])
    for rows, length in ((5, 8), (2, 11), (9, 9)):
        batch = inputs(rows, length), labels(3, rows)
        assert_same(step(batch)["loss"], model.train_on_batch(*batch))
    trained = {variable.name: variable for variable in step.variables}
    assert_same(trained[model.weights[0].path], model.weights[0])


def test_named_inputs_and_outputs_and_text(reloaded):
    vectorize = layers.TextVectorization(vocabulary=["red", "fox"], output_sequence_length=3)
    inputs = {name: keras.Input((), dtype="string", name=name) for name in ("text", "city")}
    words = layers.Flatten()(layers.Embedding(4, 2)(vectorize(inputs["text"])))
    city = layers.StringLookup(vocabulary=["Oslo", "Lima"])(inputs["city"])
    model = keras.Model(inputs, {"score": layers.Dense(1)(words), "id": city})
    batch = {"city": np.array(["Lima", "Rome"]), "text": np.array(["Red fox!", "a fox"])}
    results = reloaded(model)(batch)
    assert results["id"].tolist() == [2, 0]
    assert_same(results["score"], model(batch)["score"])


def test_a_model_without_inputs_needs_a_signature(reloaded):
    class Doubled(keras.Model):
        def __init__(self):
            super().__init__()
            self.inner = mlp()

        def call(self, x):
            return 2 * self.inner(x)

    model = Doubled()
    with pytest.raises(TypeError, match=r"has no keras\.Input"):
        reloaded(model)
    x = floats(3, 2).astype(np.float64)
    assert_same(reloaded(model, [TensorSpec((None, 2))])(x), model(x))


def test_a_sequential_that_its_first_batch_built_serves_any_batch(reloaded):
    called, fitted = (keras.Sequential([layers.Dense(2)]) for _ in range(2))
    called(floats(3, 2))
    fitted.compile("sgd", "mse")
    fitted.fit(floats(3, 2), floats(3, 2), verbose=0)
    for model in (called, fitted):
        assert_same(reloaded(model)(floats(7, 2)), model(floats(7, 2)))


def test_a_stateful_model_keeps_its_batch_size(reloaded):
    model = keras.Sequential([keras.Input((4, 1), 3), layers.SimpleRNN(2, stateful=True)])
    loaded = reloaded(model)
    assert loaded.input_signature == [TensorSpec((3, 4, 1))]
    for _ in range(2):
        assert_same(loaded(floats(3, 4, 1)), model(floats(3, 4, 1)))


def test_weights_are_copied_by_name_even_if_layers_share_one(reloaded):
    def block():
        x = keras.Input((2,))
        return keras.Model(x, layers.Dense(2, name="same")(x))

    model = keras.Sequential([keras.Input((2,)), block(), block()])
    model.compile("sgd", "mse")
    predict, step = reloaded(model), reloaded(model.train_step, [(TensorSpec((None, 2)),) * 2])
    x = floats(5, 2)
    step((x, x))
    model.train_on_batch(x, x)
    trained = {variable.name: variable for variable in step.variables}
    for variable in predict.variables:
        variable.assign(trained[variable.name])
    assert_same(predict(x), model(x))


def test_inputs_that_are_not_nested_are_named(reloaded):
    a, b = keras.Input((2,)), keras.Input((2,))
    with pytest.raises(TypeError, match="all its inputs as one argument"):
        reloaded(keras.Model([a, b], a - b), [TensorSpec((None, 2))] * 2)
