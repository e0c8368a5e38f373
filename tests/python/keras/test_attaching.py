"""How Keras comes to run on plait, and that it otherwise does not notice plait."""

import signal
import subprocess
import sys
import time

import pytest
from keras_support import environment, output_of, run_python

BACKEND = "import keras; print(keras.backend.backend())"


def test_training_and_saving_need_no_other_framework(tmp_path):
    program = f"""
import sys
# Keras itself imports those of them that are installed.
class Absent:
    def find_spec(self, name, path, target):
        if name in ("jax", "tensorflow", "torch"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
from keras_support import floats, keras, mlp
model = mlp()
model.compile("adam", "mse")
model.fit(floats(8, 2), floats(8, 2), verbose=0)
model.save("{tmp_path}/model.keras")
keras.saving.load_model("{tmp_path}/model.keras").predict(floats(8, 2), verbose=0)
print(keras.backend.backend())
"""
    assert output_of("-c", program, KERAS_BACKEND="plait") == "plait"


@pytest.mark.parametrize(
    "choice", ["import plait.keras", "import os; os.environ['KERAS_BACKEND'] = 'plait'"]
)
def test_a_program_can_choose_plait(choice):
    assert output_of("-c", f"{choice}; {BACKEND}", KERAS_BACKEND="jax") == "plait"


def test_keras_json_can_choose_plait(tmp_path):
    (tmp_path / "keras.json").write_text('{"backend": "plait"}')
    assert output_of("-c", BACKEND, KERAS_HOME=str(tmp_path)) == "plait"


def test_start_up_imports_only_the_hook():
    program = "import sys; print(sorted(m for m in sys.modules if m.startswith(NAMES)))"
    names = "NAMES = ('keras', 'plait', 'numpy');"
    assert output_of("-c", names + program) == "['keras_plait', 'keras_plait.hook']"


def test_another_backend_is_left_alone_and_cannot_be_replaced():
    program = """
import sys, keras
from keras.src.backend import common, config
print(keras.backend.backend(), "plait" in sys.modules, config.is_unofficial_backend_allowed())
print(common.standardize_shape.__module__, type(config.__loader__).__name__)
import plait.keras
"""
    done = run_python("-c", program, KERAS_BACKEND="jax")
    assert done.stdout.splitlines() == [
        "jax False False",
        "keras.src.backend.common.standardization SourceFileLoader",
    ]
    assert "ImportError: Keras is already running on jax" in done.stderr


@pytest.mark.parametrize(
    ("version", "problem"),
    [("3.17.0", "this is Keras 3.17.0"), ("3.16.9", "has no keras.src.backend.config.is_unoff")],
)
def test_a_keras_that_plait_does_not_know_is_refused(version, problem, tmp_path):
    backend = tmp_path / "keras" / "src" / "backend"
    backend.mkdir(parents=True)
    (tmp_path / "keras" / "__init__.py").write_text("import keras.src.backend.config")
    (backend.parent / "version.py").write_text(f"__version__ = {version!r}")
    (backend / "config.py").write_text("def backend(): return 'plait'")
    error = run_python("-c", "import keras", PYTHONPATH=str(tmp_path)).stderr
    assert "ImportError: plait needs Keras 3.16.x" in error
    assert problem in error


@pytest.mark.parametrize(
    "training", ["model.fit(x, x, 64, 10**6, 0)", "model.train_on_batch(x, x)"]
)
def test_ctrl_c_stops_training_within_a_second(training):
    # One step on all these rows takes many seconds.
    program = f"""
import signal
from keras_support import floats, mlp
signal.signal(signal.SIGINT, signal.default_int_handler)
model, x = mlp(2, (512, 512, 512)), floats(2_000_000, 2)
model.compile("sgd", "mse")
model.train_on_batch(x[:9], x[:9])
try:
    print("ready", flush=True)
    {training}
except KeyboardInterrupt:
    print("stopped", flush=True)
    print(model.train_on_batch(x[:9], x[:9]) > 0)
"""
    command = [sys.executable, "-c", program]
    variables = environment(KERAS_BACKEND="plait")
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            time.sleep(0.5)
            start = time.monotonic()
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "stopped\n"
            assert time.monotonic() - start < 1
            assert process.stdout.readline() == "True\n"
        finally:
            process.kill()
