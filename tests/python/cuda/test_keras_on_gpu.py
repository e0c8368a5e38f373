"""Keras models on a GPU, against the same models on the CPU."""

import contextlib
import json
import shutil
import signal

import keras
import numpy as np
import pytest
from cuda_support import IS_SIMULATED, count, run_python, simulator_only
from launching import MPIRUN, launch

import plait

RNG = np.random.default_rng(0)
X, Y = RNG.random((40, 4), np.float32), RNG.integers(0, 2, (40, 1)).astype("float32")
QUIET = {"batch_size": 8, "verbose": 0}


def layers():
    keras.utils.set_random_seed(0)
    return [keras.layers.Dense(6, "tanh"), keras.layers.Dropout(0.2), keras.layers.Dense(1)]


def built_on(device):
    with keras.device(device):
        return keras.Sequential([keras.Input((4,)), *layers()])


def compiled(model, **settings):
    metrics = ["mae", keras.metrics.AUC(5, from_logits=True)]
    model.compile(keras.optimizers.Adam(0.01), "mse", metrics=metrics, **settings)
    return model


def devices_of(model):
    variables = [*model.variables, *model.optimizer.variables, *model.metrics_variables]
    return {variable.value.device for variable in variables}


def launches():
    return plait.device_stats("cuda:0").launches


def everything(model):
    history = model.fit(X, Y, epochs=2, shuffle=False, validation_data=(X, Y), **QUIET).history
    return [
        *history.values(),
        model.train_on_batch(X, Y, class_weight={0: 1, 1: 2}),
        model.evaluate(X, Y, **QUIET),
        model.predict(X, **QUIET),
        model.predict_on_batch(X),
        *model.get_weights(),
    ]


def assert_close(found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-6)


def test_devices_are_listed_by_type():
    gpus = keras.distribution.list_devices()
    assert gpus == [f"gpu:{i}" for i in range(len(plait.devices()) - 1)] != []
    assert keras.distribution.list_devices("GPU") == gpus
    assert keras.distribution.get_device_count("gpu") == len(gpus)
    assert keras.distribution.list_devices("cpu") == ["cpu:0"]
    assert keras.distribution.list_devices("tpu") == []
    with pytest.raises(ValueError, match="not 'abacus'"):
        keras.distribution.list_devices("abacus")


def test_scopes_nest_and_a_missing_gpu_is_an_error():
    with keras.device("GPU:0"):
        with keras.device("cpu:0"):
            assert keras.ops.ones(2).device == "cpu"
        assert keras.ops.ones(2).device == "cuda:0"
    with pytest.raises(plait.DeviceError, match="cuda:31"), keras.device("gpu:31"):
        pass


@pytest.mark.parametrize("run_eagerly", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_model_stays_on_its_gpu_outside_the_scope(run_eagerly):
    expected = everything(compiled(built_on("cpu:0"), run_eagerly=run_eagerly))
    model = compiled(built_on("gpu:0"), run_eagerly=run_eagerly)
    with plait.profile() as recorded:
        assert_close(everything(model), expected)
    assert devices_of(model) == {"cuda:0"}
    assert [use.device for use in recorded.gpus] == ["cuda:0"]


@pytest.mark.parametrize(
    "build", [lambda m: m.build((None, 4)), lambda m: m.train_on_batch(X, Y), lambda m: None]
)
def test_a_model_that_is_built_after_the_scope_has_ended_is_on_the_gpu(build):
    with keras.device("gpu:0"):
        model = keras.Sequential(layers())
    build(compiled(model))
    model.fit(X, Y, **QUIET)
    assert devices_of(model) == {"cuda:0"}


def test_callbacks_can_use_the_model_and_its_schedule():
    model, seen = built_on("gpu:0"), []
    model.compile(keras.optimizers.SGD(keras.optimizers.schedules.CosineDecay(0.1, 10)), "mse")

    def look(epoch, logs):
        seen.append((model(X).device, float(model.optimizer.learning_rate)))

    model.fit(X, Y, callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=look)], **QUIET)
    assert seen == [("cuda:0", pytest.approx(0.05))]


def test_a_model_on_the_cpu_can_borrow_a_gpu_and_keeps_its_state():
    model, expected = compiled(built_on("cpu:0")), compiled(built_on("cpu:0"))
    before = launches()
    with keras.device("gpu:0"):
        model.train_on_batch(X, Y)
    assert launches() > before and devices_of(model) == {"cpu"}
    expected.train_on_batch(X, Y)
    before = launches()
    assert_close(model.train_on_batch(X, Y), expected.train_on_batch(X, Y))
    assert launches() == before


def test_a_metric_that_a_function_already_uses_is_not_taken_from_it():
    metric = keras.metrics.MeanAbsoluteError()
    update = plait.function(lambda a, b: metric.update_state(a, b))
    update(Y, Y)
    metric.reset_state()
    model = built_on("gpu:0")
    model.compile("sgd", "mse", metrics=[metric])
    assert model.evaluate(X, Y, **QUIET)[1] == pytest.approx(np.abs(model.predict(X) - Y).mean())
    metric.reset_state()
    update(Y, Y + 3)
    assert float(metric.result()) == 3


def test_an_unseeded_draw_on_the_gpu_does_not_take_later_draws_there():
    keras.utils.set_random_seed(0)
    expected = [keras.random.uniform((3,)) for _ in range(2)]
    keras.utils.set_random_seed(0)
    with keras.device("gpu:0"):
        first = keras.random.uniform((3,))
    second = keras.random.uniform((3,))
    assert (first.device, second.device) == ("cuda:0", plait.default_device())
    np.testing.assert_array_equal([first.numpy(), second.numpy()], [x.numpy() for x in expected])


def batches(x=X, y=Y):
    for start in range(0, len(x), 8):
        yield x[start : start + 8], y[start : start + 8]


class Listener(keras.callbacks.Callback):
    def __init__(self, events, stop_at=None):
        self.events, self.stop_at = events, stop_at

    def on_train_batch_end(self, batch, logs=None):
        self.events.append((batch, round(logs["loss"], 4)))
        self.model.stop_training = batch == self.stop_at


def dataset(x, y):
    return plait.data.Dataset.from_tensor_slices((x, y)).batch(8)


@simulator_only
@pytest.mark.parametrize(
    ("run", "arrays"),
    [
        # With no callback, all five batches go in one copy.
        (lambda m, x, y: m.fit(x, y, **QUIET), 0),
        (lambda m, x, y: m.fit(x, y, callbacks=[Listener([])], **QUIET), 2),
        (lambda m, x, y: m.fit(dataset(x, y), shuffle=False), 2),
        (lambda m, x, y: m.fit(dataset(x, y), shuffle=False, class_weight={0: 1, 1: 2}), 3),
        (lambda m, x, y: m.evaluate(batches(x, y)), 2),
        (lambda m, x, y: m.predict(x, batch_size=8), 1),
    ],
    ids=["unwatched", "callback", "dataset", "class weights", "generator", "predict"],
)
def test_the_next_batch_is_copied_while_a_step_runs(run, arrays):
    model = compiled(built_on("gpu:0"))

    def overlapped(rows):
        before = count("overlapped_uploads")
        run(model, X[:rows], Y[:rows])
        return count("overlapped_uploads") - before

    overlapped(40)
    # Resetting the metrics copies too, so a pass of five batches is set against one of two.
    assert overlapped(40) - overlapped(16) == 3 * arrays


@pytest.mark.parametrize("from_generator", [False, True])
def test_callbacks_and_generators_see_what_they_see_on_the_cpu(from_generator):
    def events_on(device):
        events = []

        def noted():
            for number, batch in enumerate(batches()):
                events.append(f"batch {number}")
                yield batch

        data = {"x": noted()} if from_generator else {"x": X, "y": Y, "batch_size": 8}
        listener = Listener(events, stop_at=3)
        compiled(built_on(device)).fit(**data, shuffle=False, verbose=0, callbacks=[listener])
        return events

    assert events_on("gpu:0") == events_on("cpu:0")


def test_a_generator_that_fails_does_so_after_the_steps_before_it():
    def failing():
        yield from batches()
        raise OSError("the disk is gone")

    model = compiled(built_on("gpu:0"))
    with pytest.raises(OSError, match="the disk is gone"):
        model.fit(failing(), shuffle=False)
    assert int(model.optimizer.iterations) == 5


WAYS = pytest.mark.parametrize(("source", "target"), [("cuda:0", "cpu"), ("cpu", "cuda:0")])


@WAYS
def test_saved_models_weights_and_exports_move_between_devices(source, target, tmp_path):
    model = compiled(built_on(source))
    model.train_on_batch(X, Y)
    model.save(tmp_path / "m.keras")
    model.save_weights(tmp_path / "m.weights.h5")
    plait.export(model, tmp_path / "m.plait")
    expected = model.predict_on_batch(X)

    with keras.device(target):
        loaded = keras.saving.load_model(tmp_path / "m.keras")
        exported = plait.load(tmp_path / "m.plait")(X)
    refilled = compiled(built_on(target))
    refilled.train_on_batch(X[:3], Y[:3])
    refilled.load_weights(tmp_path / "m.weights.h5")
    assert exported.device == target
    assert_close([exported.numpy()], [expected])
    for other in (loaded, refilled):
        assert_close([other.predict_on_batch(X)], [expected])
        assert_close(other.optimizer.variables, model.optimizer.variables)
        other.train_on_batch(X, Y)
        assert devices_of(other) == {target}


@WAYS
def test_an_estimator_goes_on_from_a_checkpoint_of_the_other_device(source, target, tmp_path):
    from plait import estimator, feature_column

    word = feature_column.categorical_column_with_vocabulary_list("word", ["a", "b"])
    columns = [feature_column.numeric_column("x", (4,)), feature_column.embedding_column(word, 2)]

    def data():
        features = {"x": X, "word": np.array(["a", "b"] * 20)}
        return plait.data.Dataset.from_tensor_slices((features, Y)).batch(8)

    def loss_after(folder, *devices):
        for device in devices:
            with plait.device(device):
                config = estimator.RunConfig(tf_random_seed=0)
                model = estimator.DNNRegressor([4], columns, tmp_path / folder, config=config)
                results = model.train(data).evaluate(data)
        assert results["global_step"] == 10
        return results["loss"]

    expected, before = loss_after("cpu", "cpu", "cpu"), launches()
    assert loss_after("moved", source, target) == pytest.approx(expected, rel=1e-4)
    assert launches() > before


TRAINING = """
import json, keras, numpy as np, plait
plait.distributed.init()
rng = np.random.default_rng(0)
x, y = rng.random((21, 4), np.float32), rng.random((21, 1), np.float32)
keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)])
model.compile("adam", "mse")
losses = model.fit(x, y, batch_size=8, epochs=2, shuffle=False, verbose=0).history["loss"]
device = model.weights[0].value.device
result = [device, plait.device_stats(device).launches, losses, model.get_weights()[0].tolist()]
with open(f"{folder}/{plait.distributed.rank()}.json", "w") as file:
    json.dump(result, file)
"""


@pytest.mark.skipif(not shutil.which(MPIRUN), reason="needs MPI")
def test_each_rank_trains_on_the_gpu_of_its_local_rank(tmp_path):
    source = f"folder = {str(tmp_path)!r}{TRAINING}"
    run_python(source, PLAIT_DEVICE="cpu")
    expected = json.loads((tmp_path / "0.json").read_text())[2:]
    done = launch(2, "-c", source, PLAIT_DEVICE="cuda", PLAIT_TF32="0", PLAIT_SIMULATOR_DEVICES="2")
    assert done.returncode == 0, done.stderr
    gpus = 2 if IS_SIMULATED else len(plait.devices()) - 1
    for rank in range(2):
        device, launched, *found = json.loads((tmp_path / f"{rank}.json").read_text())
        assert device == f"cuda:{rank % gpus}" and launched > 0
        assert_close(found, expected)


def test_importing_needs_no_driver_and_listing_does_not_hide_its_absence(tmp_path):
    source = """
        import keras, plait, plait.estimator, plait.tf as tf
        for ask in (keras.distribution.list_devices, tf.config.list_physical_devices):
            try:
                ask()
            except plait.DeviceError as error:
                print(error)
    """
    printed = run_python(source, PLAIT_DEVICE="cuda", PLAIT_CUDA_DRIVER=str(tmp_path / "absent.so"))
    assert printed.count("PLAIT_DEVICE is cuda, but") == 2


@pytest.mark.parametrize("bad_step", [0, 3, 7])
def test_a_bad_index_within_an_epoch_leaves_the_weights_of_the_steps_before_it(bad_step):
    ids = np.arange(32) % 10
    ids[4 * bad_step + 1] = 10

    def after_the_error(device):
        keras.utils.set_random_seed(0)
        with plait.device(device):
            stack = [keras.layers.Embedding(10, 3), keras.layers.Dense(1)]
            model = keras.Sequential([keras.Input((), dtype="int32"), *stack])
            model.compile("adam", "mse")
            with pytest.raises(IndexError, match="index 10 is out of range"):
                model.fit(ids, np.ones(32), batch_size=4, shuffle=False, verbose=0)
            assert model.optimizer.iterations.numpy() == bad_step
            model.fit(ids % 10, np.ones(32), batch_size=4, shuffle=False, verbose=0)
            return model.get_weights()

    for found, expected in zip(after_the_error("cuda"), after_the_error("cpu"), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_signals_handler_does_not_take_the_error_of_an_earlier_step():
    ids = np.arange(1600) % 10
    ids[13] = 10
    with plait.device("cuda"):
        model = keras.Sequential([keras.Input((), dtype="int32"), keras.layers.Embedding(10, 1)])
        model.compile("sgd", "mse")
        model.fit(ids[:8], np.ones(8), batch_size=4, verbose=0)
        seen = []

        def checkpoint(*_):
            with contextlib.suppress(IndexError):
                seen.append(int(model.optimizer.iterations.numpy()))
            signal.setitimer(signal.ITIMER_REAL, 0.002)

        previous = signal.signal(signal.SIGALRM, checkpoint)
        signal.setitimer(signal.ITIMER_REAL, 0.002)
        try:
            with pytest.raises(IndexError):
                model.fit(ids, np.ones(1600), batch_size=4, shuffle=False, verbose=0)
        finally:
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)
    assert max(seen) <= model.optimizer.iterations.numpy() == 2 + 3
