"""`plait.tf` gives TensorFlow's results, and takes the spellings of scripts from 2020."""

import re
import sys
import types
import warnings
from pathlib import Path

import keras
import numpy as np
import pytest
import tf_cases
from event_files import read_summaries
from keras_support import floats, mlp

import plait
import plait.tf as tf
from plait import _scopes


@pytest.mark.parametrize("expression", tf_cases.EXPRESSIONS)
def test_values_and_dtypes_are_tensorflows(expression):
    operands = {name: tf.constant(value) for name, value in tf_cases.OPERANDS.items()}
    # A tf.function would turn the plain numbers among the results into tensors.
    traced = plait.function(lambda given: tf_cases.evaluate(tf, expression, given))
    answers = tf_cases.answers()[expression]
    for results in (tf_cases.evaluate(tf, expression, operands), traced(operands)):
        for i, (result, answer) in enumerate(zip(results, answers, strict=True)):
            tf_cases.assert_is_answer(result, answer, f"result {i}")


def test_dtypes_equal_those_of_tensors_and_variables():
    assert tf.constant(1.0).dtype == tf.float32 == tf.Variable(1.0).dtype != tf.float64
    assert tf.as_dtype(tf.constant("a").dtype) is tf.string
    assert {tf.int64: "found"}[np.dtype("int64")] == "found"
    assert (tf.uint8.max, tf.half.as_numpy_dtype, tf.bfloat16.is_floating) == (
        255,
        np.float16,
        True,
    )
    assert keras.Input((1,), dtype=tf.string).dtype == "string"


def test_shapes_and_ranges_stay_symbolic():
    @tf.function(experimental_relax_shapes=True)
    def total(x, n):
        rows = tf.reshape(x, tf.concat([tf.shape(x)[:1], [-1]], 0))
        result = tf.zeros([tf.shape(rows)[0]], tf.int64)
        for i in tf.range(n, dtype=tf.int64):
            result += i * tf.cast(tf.size(x), tf.int64)
        return result

    for rows, n in [(1, 3), (4, 200)]:
        result = total(tf.ones([rows, 2, 2]), tf.constant(n))
        assert result.tolist() == [sum(range(n)) * 4 * rows] * rows
    assert total.experimental_get_tracing_count() == 1


@pytest.fixture
def set_jit():
    yield tf.config.optimizer.set_jit
    tf.config.optimizer.set_jit(True)


def is_compiled(call):
    before = plait.stats().compiles
    call(floats(3, 2))
    return plait.stats().compiles > before


def test_set_jit_is_the_default_of_functions(set_jit):
    class Holder:
        @tf.function
        def method(self, x):
            return x + 1

    bare, holder = tf.function(tf.exp), Holder()
    assert is_compiled(bare) and is_compiled(holder.method)
    assert not is_compiled(tf.function(tf.exp, jit_compile=False))
    set_jit(False)
    assert not any(map(is_compiled, [bare, holder.method, tf.function(tf.exp)]))
    assert is_compiled(tf.function(tf.exp, jit_compile=True))
    assert is_compiled(tf.function(experimental_compile=True)(tf.exp))
    set_jit(True)
    assert is_compiled(bare) and is_compiled(holder.method)


def test_set_jit_is_the_default_of_models(set_jit):
    earlier, later, explicit = mlp(), mlp(), mlp()
    earlier.compile("sgd", "mse")
    explicit.compile("sgd", "mse")
    explicit.compile("sgd", "mse", jit_compile=True)
    set_jit(False)
    later.compile("sgd", "mse", distribute=None, jit_compile=None)
    compiled = [is_compiled(model.predict_on_batch) for model in (earlier, later, explicit)]
    assert compiled == [False, False, True]


def test_functions_can_be_run_eagerly():
    read = tf.function(lambda x: x.numpy().tolist())
    tf.config.run_functions_eagerly(True)
    try:
        assert read(np.int32([1])) == [1]
    finally:
        tf.config.run_functions_eagerly(False)
    assert read.trace_count == 0


def test_a_signature_takes_named_specs():
    double = tf.function(lambda x: x * 2, [tf.TensorSpec([None], tf.float64, name="x")])
    assert double([0.1]).tolist() == [0.2]
    with pytest.raises(ValueError, match="needs the rank"):
        tf.data.Dataset.from_generator(list, output_signature=tf.TensorSpec(None))


def test_datasets_take_tensorflows_dtypes_shapes_and_random_ops():
    def noise(count):
        tf.random.set_seed(4)
        rows = tf.data.Dataset.from_generator(lambda: [[0]] * 9, tf.float32, tf.TensorShape([1]))
        noisy = rows.map(lambda x: x + tf.random.uniform([]) + tf.random.normal([], seed=1), count)
        return next(iter(noisy.batch(9)))[:, 0].tolist()

    assert noise(1) == noise(tf.data.experimental.AUTOTUNE)
    assert len(set(noise(1))) == 9


def test_old_optimizer_spellings():
    w = tf.Variable(0.0)
    optimizer = tf.keras.optimizers.SGD(lr=0.5)
    step = tf.function(lambda: optimizer.minimize(lambda: w * 1, [w]))
    step()
    optimizer.lr = 0.125
    step()
    tf.keras.backend.set_value(optimizer.lr, 0.25)
    step()
    assert (float(w), tf.keras.backend.get_value(optimizer.lr)) == (-0.875, 0.25)
    assert step.trace_count == 1

    decaying = tf.optimizers.SGD(lr=1.0, decay=1.0)
    for _ in range(2):
        decaying.apply_gradients([(tf.constant(1.0), w)])
    assert float(w) == -0.875 - 1 - 0.5

    model = mlp()
    model.compile("adam", "mse")
    assert float(model.optimizer.lr) == float(tf.keras.optimizers.Adam(lr=1e-3).learning_rate)
    with pytest.raises(NotImplementedError, match="one process"):
        model.compile("adam", "mse", distribute=object())


def test_layers_and_modules_find_their_variables():
    class Scale(tf.keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.factor = tf.Variable(1.0, name="scale/factor")

        def call(self, x):
            return x * self.factor

    model = tf.keras.Sequential([Scale()])
    model.compile(tf.keras.optimizers.SGD(0.5), "mse")
    model.train_on_batch(np.ones((1, 1)), np.full((1, 1), 3.0))
    assert float(model.layers[0].factor) == 3

    module = tf.Module()
    module.a, module.b, module.c = model, [tf.Variable(5.0)], tf.Variable(7, trainable=False)
    assert list(map(float, module.variables)) == [5, 7, 3]
    assert list(map(float, module.trainable_variables)) == [5, 3]


def test_a_variable_may_be_made_on_the_first_call():
    state = types.SimpleNamespace(total=None)

    @tf.function
    def add(x):
        if state.total is None:
            state.total = tf.Variable(0)
        if state.total % 2 == 0:
            state.total.assign_add(x)
        return state.total.read_value()

    assert [int(add(tf.constant(n))) for n in (2, 3, 4)] == [2, 5, 5]


def test_unconnected_gradients_can_be_zeros():
    used, unused = tf.Variable(3.0), tf.Variable([1.0])
    with tf.GradientTape() as tape:
        y = used**2
    assert tape.gradient(y, unused) is None
    found = tape.gradient(y, [used, unused], unconnected_gradients=tf.UnconnectedGradients.ZERO)
    assert [x.tolist() for x in found] == [6, [0]]


@pytest.mark.parametrize("seed", [None, 3])
def test_random_ops_draw_afresh_and_replay(seed):
    def draw():
        return tf.random.normal([2], seed=seed)

    def three(function, global_seed):
        tf.random.set_seed(global_seed)
        return [tuple(function().tolist()) for _ in range(3)]

    traced = tf.function(draw)
    first = three(traced, 1)
    assert first == three(traced, 1) == three(draw, 1)
    assert len({*first, *three(traced, 2)}) == 6


def test_ops_take_the_tensors_of_a_functional_model(tmp_path):
    x = tf.keras.Input((3,))
    hidden = tf.keras.layers.Dense(2, tf.nn.leaky_relu)(tf.nn.relu(x))
    y = tf.concat(
        [tf.cast(tf.argmax(x, 1), tf.float32)[:, None], tf.keras.backend.mean(x, 1, True)], 1
    )
    tf.keras.Model(x, [y, hidden]).save(tmp_path / "model.keras")
    loaded = tf.keras.models.load_model(tmp_path / "model.keras")
    assert loaded.predict_on_batch(np.float32([[1, 8, 3]]))[0].tolist() == [[1, 4]]


def test_ops_take_the_open_sizes_of_a_functional_model(tmp_path):
    x = tf.keras.Input((None, 2))
    flat = tf.reshape(x + tf.ones(tf.shape(x)), tf.stack([tf.shape(x)[0], -1]))
    tf.keras.Model(x, flat).save(tmp_path / "model.keras")
    loaded = tf.keras.models.load_model(tmp_path / "model.keras")
    for rows, length in [(1, 3), (4, 2)]:
        result = loaded.predict_on_batch(np.zeros((rows, length, 2)))
        np.testing.assert_array_equal(result, np.ones((rows, 2 * length)))
    with pytest.raises(TypeError, match="in a layer's call"):
        tf.shape(x)[0] * 2


def test_a_tape_can_pause():
    w = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        square = w * w
        with tape.stop_recording():
            unseen = w * 2
        y = square * unseen
    assert float(tape.gradient(y, w)) == 36


def test_print_goes_to_standard_error_on_every_call(capsys):
    @tf.function
    def report(x):
        tf.print("x is", x, f"or {x:.1f}")
        tf.print(x, output_stream=sys.stdout, end="!")

    report(tf.constant(1.5))
    report(tf.constant(2.0))
    assert capsys.readouterr() == ("1.5!2.0!", "x is 1.5 or 1.5\nx is 2.0 or 2.0\n")


def test_a_writer_and_a_step_can_be_lasting_defaults(tmp_path, monkeypatch):
    monkeypatch.setattr(_scopes, "_local", _scopes._Local())

    @tf.function
    def log(x):
        with tf.name_scope("run"):
            tf.summary.scalar("x", x)

    tf.summary.create_file_writer(str(tmp_path), flush_millis=10).set_as_default()
    for step in (3, 4):
        tf.summary.experimental.set_step(step)
        log(tf.constant(step / 2))
    tf.summary.flush()
    assert read_summaries(tmp_path) == [("run/x", 3, 1.5), ("run/x", 4, 2)]


def test_there_is_one_cpu_and_no_gpu():
    config = tf.config.experimental
    assert config.list_physical_devices("GPU") == tf.config.get_visible_devices("GPU") == []
    (cpu,) = tf.config.get_visible_devices()
    config.set_memory_growth(cpu, True)
    config.set_visible_devices([], "GPU")
    config.reset_memory_stats("CPU:0")
    before = config.get_memory_info("CPU:0")["current"]
    tf.exp(tf.range(2.0**20))
    after = config.get_memory_info(cpu.name)
    assert after["peak"] - before >= 2**23 > after["current"] - before
    for ask in (config.get_memory_info, config.get_memory_usage, config.reset_memory_stats):
        with pytest.raises(ValueError, match="no device 'GPU:0'"):
            ask("GPU:0")


def test_ops_on_concrete_tensors_run_at_once_in_a_graph(monkeypatch):
    monkeypatch.setattr("plait.tf._devices._warned", set())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            tf.compat.v1.disable_eager_execution()
            with tf.Graph().as_default(), tf.device("/GPU:0"), tf.device("/cpu:0"):
                assert tf.executing_eagerly() and tf.add(1, 2).numpy() == 3
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("Session", "Use tf.compat.v1.Session"),
        ("compat.v1.RunOptions", "plait.bench"),
        ("log", "Use tf.math.log"),
        ("compat.v1.matmul", "Use tf.matmul"),
        ("math.segment_prod", "Use plait.segment_prod"),
        ("keras.layers.Densse", "Is it Dense"),
        ("io.RaggedFeature", "FixedLenSequenceFeature"),
        ("nn.ctc_loss", "from-tensorflow.md"),
        ("summary.image", "tf.io.encode_png"),
    ],
)
def test_a_missing_name_says_what_to_use(name, advice):
    with pytest.raises(AttributeError, match=f"has no {name}.*{advice}"):
        eval(f"tf.{name}")
    module, _, last = f"plait.tf.{name}".rpartition(".")
    with pytest.raises(ImportError, match=advice):
        exec(f"from {module} import {last}")


def test_every_way_of_importing_works():
    from plait.tf.compat.v1 import disable_eager_execution
    from plait.tf.data.experimental import AUTOTUNE
    from plait.tf.keras.layers import Dense, DenseFeatures
    from plait.tf.keras.models import Model
    from plait.tf.keras.optimizers.schedules import CosineDecay

    import plait.tf.keras.backend as backend
    from plait.tf.keras import Sequential, layers, regularizers

    assert (Dense, Model, Sequential) == (keras.layers.Dense, keras.Model, keras.Sequential)
    assert (regularizers, CosineDecay) == (
        keras.regularizers,
        keras.optimizers.schedules.CosineDecay,
    )
    assert layers.DenseFeatures is DenseFeatures is plait.feature_column.DenseFeatures
    assert (backend.floatx(), AUTOTUNE) == ("float32", plait.data.AUTOTUNE)
    assert disable_eager_execution is tf.disable_eager_execution


@pytest.mark.parametrize(
    ("page", "modules"),
    [
        ("from-tensorflow.md", [tf, tf.math, tf.nn, tf.random, tf.linalg, tf.keras.backend]),
        ("from-tensorflow.md", [tf.config, tf.config.experimental, tf.summary, tf.test, tf.nest]),
        ("from-tensorflow.md", [tf.errors, tf.debugging, tf.distribute, tf.bitwise]),
        ("from-tensorflow.md", [tf.strings, tf.io, tf.image, tf.signal]),
        ("tables.md", [plait.feature_column, plait.estimator]),
    ],
)
def test_the_manual_lists_every_name(page, modules):
    words = set(re.findall(r"\w+", (Path(__file__).parents[3] / "docs" / page).read_text()))
    assert [name for module in modules for name in module.__all__ if name not in words] == []
