"""Branches, loops and symbolic numbers work in Keras's steps, layers and ops."""

# Each case of a table has one line.
# ruff: noqa: E501

import keras
import numpy as np
import pytest
from keras import layers, ops
from keras_support import floats, mlp

import plait

pytestmark = pytest.mark.filterwarnings("error::plait.SideEffectWarning")

X, Y = floats(8, 2), floats(8, 2, seed=1)


class Shrink(layers.Layer):
    def call(self, x):
        while ops.max(ops.abs(x)) > 1:
            x = x / 2
        return x if ops.sum(x) > 0 else -x


class Branching(keras.Sequential):
    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
        loss = super().compute_loss(x, y, y_pred, sample_weight, training)
        return ops.sqrt(loss) if loss > 2 else loss

    def train_step(self, data):
        if ops.mean(data[1]) > 0:
            data = data[0], -data[1], None
        return super().train_step(data)

    def test_step(self, data):
        return {"loss": ops.max(data[1]) if ops.mean(data[1]) > 0 else ops.min(data[1])}

    def predict_step(self, data):
        if ops.mean(data[0]) > 0:
            return self(data[0])
        return data[0]


def branching_loss(y, predicted):
    error = ops.mean(ops.square(y - predicted))
    return error if error < 3 else error / 2


class BranchingLoss(keras.Loss):
    def call(self, y, predicted):
        return branching_loss(y, predicted)


class Largest(keras.Metric):
    def __init__(self):
        super().__init__()
        self.value = self.add_weight((), "zeros")

    def update_state(self, y, predicted, sample_weight=None):
        if ops.max(predicted) > self.value:
            self.value.assign(ops.max(predicted))

    def result(self):
        return self.value


def outcomes(kind, loss, metrics, **options):
    keras.utils.set_random_seed(1)
    model = kind([keras.Input((2,)), layers.Dense(4), Shrink(), layers.Dense(2)])
    model.compile("sgd", loss, metrics=metrics(), **options)
    found = []
    for k in (0.1, -3.0, 9.0):
        x, y = k * (X + 1), k * (Y + 1)
        found += [model.train_on_batch(x, y), model.test_on_batch(x, y), model.predict_on_batch(x)]
    return np.concatenate([np.ravel(part) for part in found])


@pytest.mark.parametrize(
    ("kind", "loss", "metrics"),
    [
        (Branching, "mse", list),
        (keras.Sequential, branching_loss, lambda: [branching_loss]),
        (keras.Sequential, BranchingLoss(), lambda: [Largest()]),
    ],
    ids=["steps", "functions", "classes"],
)
def test_python_control_flow_on_tensors_equals_eager(kind, loss, metrics):
    before = plait.stats().traces
    compiled = outcomes(kind, loss, metrics)
    assert plait.stats().traces - before == 3
    np.testing.assert_allclose(compiled, outcomes(kind, loss, metrics, run_eagerly=True), atol=1e-4)


ROWS = np.arange(6, dtype="float32").reshape(3, 2)
BRANCHES = [lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b]
OPS = {
    "while": (lambda x, n: ops.while_loop(lambda v: ops.sum(v) < 40 * n, lambda v: v * 2, x), lambda n: ROWS * 2 ** np.ceil(np.log2(40 * n / 15))),
    "bounded while": (lambda x, n: ops.while_loop(lambda i, v: i < 3, lambda i, v: (i + 1, v + 1), (0, x), n)[1], lambda n: ROWS + min(n, 3)),
    "fori": (lambda x, n: ops.fori_loop(0, n, lambda i, v: v + ops.cast(i, "float32"), x), lambda n: ROWS + n * (n - 1) / 2),
    "scan": (lambda x, n: ops.scan(lambda c, row: (c + row, c + row * n), ops.zeros(2), x)[1], lambda n: ROWS.cumsum(0) + ROWS * (n - 1)),
    "map": (lambda x, n: ops.map(lambda row: {"y": ops.sum(row) * n}, x)["y"], lambda n: ROWS.sum(1) * n),
    "switch": (lambda x, n: ops.switch(n - 1, BRANCHES, x, 2.0), lambda n: BRANCHES[min(n - 1, 2)](ROWS, 2)),
    "cast": (lambda x, n: ops.cast(n, "float32") + x, lambda n: ROWS + n),
    "convert": (lambda x, n: ops.convert_to_tensor(n / 2) + x, lambda n: ROWS + n / 2),
    "arithmetic": (lambda x, n: ops.maximum(ops.multiply(x, n), ops.power(n / 2, 2)), lambda n: np.maximum(ROWS * n, n * n / 4)),
    "unary": (lambda x, n: ops.sqrt(n) + ops.exp(-n / 2), lambda n: np.sqrt(n) + np.exp(-n / 2)),
    "clip": (lambda x, n: ops.where(x > 0, ops.clip(x, 0, n), n / 2), lambda n: np.where(ROWS > 0, ROWS.clip(0, n), n / 2)),
    "sizes": (lambda x, n: ops.sum(ops.arange(n)) + ops.sum(ops.ones((n, 2)) + ops.full((n, 1), n)), lambda n: n * (n - 1) / 2 + 2 * n * (n + 1)),
    "leaky_relu": (lambda x, n: ops.leaky_relu(-x, n / 10), lambda n: -ROWS * n / 10),
    "random": (lambda x, n: keras.random.normal((n,), n, 0.0, seed=1)[0], lambda n: n),
}  # fmt: skip


@pytest.mark.parametrize("name", OPS)
def test_ops_take_symbolic_numbers_in_one_trace(name):
    op, expected = OPS[name]
    f = plait.function(op)
    for n in (1, 2, 3, 5):
        for function in (op, f):
            np.testing.assert_allclose(function(plait.asarray(ROWS), n), expected(n), rtol=1e-6)
    assert f.trace_count == 1


def test_a_number_keeps_the_dtype_of_the_tensor_it_meets():
    f = plait.function(lambda x, s: ops.multiply(x, s))
    assert f(plait.ones(2, "float16"), 0.5).dtype == "float16"


@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
def test_a_model_and_its_optimizer_are_built_inside_a_traced_loop(optimizer):
    def trained(compile):
        keras.utils.set_random_seed(1)
        model = keras.Sequential([layers.Dense(4), layers.BatchNormalization(), layers.Dense(2)])
        update = getattr(keras.optimizers, optimizer)(weight_decay=0.01)

        def step(x, y):
            with plait.GradientTape() as tape:
                loss = ops.mean(ops.square(model(x, training=True) - y))
            update.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)

        def train(x, y, n, rate):
            for i in range(n):
                update.learning_rate = rate / (i + 1)
                step(x, y)

        train = compile(train)
        for n, rate in [(3, 0.1), (0, 0.5), (5, 0.05)]:
            train(plait.asarray(X), plait.asarray(Y), n, rate)
        return train, np.array(model(X, training=True))

    train, compiled = trained(plait.function)
    assert train.trace_count == 1
    assert "Python runs" not in train.explain()
    np.testing.assert_allclose(compiled, trained(lambda f: f)[1], atol=1e-4)


def test_a_schedule_and_a_lambda_layer_may_branch():
    class Warmup(keras.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            return 0.01 * ops.cast(step, "float32") if step < 2 else 0.1

    def flip(x):
        return x if ops.sum(x) > 0 else -x

    def losses(**options):
        keras.utils.set_random_seed(1)
        model = mlp(after_each=lambda: [layers.Lambda(flip)])
        model.compile(keras.optimizers.SGD(Warmup()), "mse", **options)
        return [model.train_on_batch(X, Y) for _ in range(5)]

    np.testing.assert_allclose(losses(), losses(run_eagerly=True), rtol=1e-5)


def test_shapes_are_inferred_through_control_flow():
    model = mlp(after_each=lambda: [Shrink()])
    assert model.layers[1].output.shape == (None, 8)
