"""CMake projects outside the checkout use the library that `make develop` built."""

import re
import shutil
import subprocess
from pathlib import Path

import keras
import numpy as np
import pytest
from keras_support import floats, mlp

import plait

ROOT = Path(__file__).parents[3]
BUILD = ROOT / "build" / "python"

pytestmark = pytest.mark.skipif(not BUILD.exists(), reason="needs the build of `make develop`")


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def blocks(language):
    page = (ROOT / "docs" / "cpp.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The manual's project, which has its examples, and the project in examples/cpp."""
    folder = tmp_path_factory.mktemp("project")
    run("cmake", "--install", BUILD, "--component", "plait", "--prefix", folder / "first")
    # An installation may be moved.
    prefix = (folder / "first").rename(folder / "prefix")
    shutil.copytree(ROOT / "examples" / "cpp", folder / "examples")
    (folder / "CMakeLists.txt").write_text(blocks("cmake")[0] + "add_subdirectory(examples)\n")
    first, *rest = blocks("cpp")
    (folder / "main.cpp").write_text(f"{first}\nint main() {{\n{''.join(rest)}}}\n")
    run("cmake", "-S", folder, "-B", folder / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder / "build")
    return folder / "build"


def test_a_program_without_python_gives_keras_s_predictions(programs, tmp_path):
    model = mlp(8, (64, 64), 4, lambda: [keras.layers.BatchNormalization()])
    model.compile("adam", "mse")
    model.train_on_batch(floats(32, 8), floats(32, 4))
    plait.export(model, tmp_path / "model.plait")
    predict = programs / "examples" / "predict"
    for x in (floats(1, 8), floats(1000, 8)):
        text = run(predict, tmp_path / "model.plait", input=" ".join(map(str, x.flat)), env={})
        results = np.loadtxt(text.splitlines(), ndmin=2)
        np.testing.assert_allclose(results, model.predict_on_batch(x), rtol=1e-5, atol=1e-6)
    assert "python" not in run("ldd", predict).lower()


def test_the_ragged_batch_example_learns_from_one_trace(programs):
    output = run(programs / "examples" / "ragged_batches", 12)
    losses = [*map(float, re.findall(r"loss (\S+)", output))]
    assert losses[-1] < losses[0] / 2 and "\n1 trace," in output


def test_the_manual_s_examples_run_and_python_loads_what_they_export(programs, tmp_path):
    run(programs / "app", cwd=tmp_path)
    scores = plait.load(tmp_path / "classifier.plait")([[0.9, 0.1], [0.1, 0.9]])
    assert scores.argmax(1).tolist() == [0, 1]


def test_a_project_may_have_plait_as_a_subdirectory(tmp_path):
    project = blocks("cmake")[0].replace(
        "find_package(plait REQUIRED)", f'add_subdirectory("{ROOT}" plait)'
    )
    (tmp_path / "CMakeLists.txt").write_text(project)
    (tmp_path / "main.cpp").write_text("#include <plait/dtype.h>\nint main() {}\n")
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-GNinja")
    # The library itself would take minutes, and is the same as in the other tests.
    run("ninja", "-C", tmp_path / "build", "CMakeFiles/app.dir/main.cpp.o")
    *_, link = run("ninja", "-C", tmp_path / "build", "-t", "commands", "app").splitlines()
    assert "plait/libplait.a" in link
    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()
