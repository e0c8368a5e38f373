"""The serving race checks its answers, and its table says what its figures do. No peer runs."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from keras_support import floats, run_python

BENCH = Path(__file__).parents[3] / "bench"


@pytest.fixture
def serving(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    import serving

    return serving


def heat(**contestants):
    return {
        name: {"ms": ms, "peak_mib": mib, "first_answer_s": 0.5, "import_s": 0.25}
        for name, (ms, mib) in contestants.items()
    }


def save_mlp(serving, stem, batch, error=0.0):
    model = serving.MODELS["mlp"](keras, batch)
    model.save(f"{stem}.keras")
    x = floats(*model.input_shape)
    np.savez(f"{stem}.npz", x=x, y=np.asarray(model(x)) * (1 + error))


def test_ratios_are_to_the_fastest_peer_of_each_run(serving):
    heats = [
        heat(plait=(1, 100), openvino=(4, 400), litert=(5, 10)),
        heat(plait=(2, 100), openvino=(9, 400), litert=(3, 50)),
        heat(plait=(8, 100), openvino=(2, 80), litert=(9, 10)),
        heat(openvino=(4, 400)),
    ]
    race = serving.Race("mlp", 16, heats)
    assert race.ratios() == {"speed": 1.5, "memory": 1.25}
    assert serving.table([race]).splitlines()[2:] == [
        "| `mlp` | 16 | plait | 2.000 | 100 | 0.50 | 0.25 | 1.50x | 1.25x |",
        "| `mlp` | 16 | openvino (fastest peer) | 4.000 | 400 | 0.50 | 0.25 |  |  |",
        "| `mlp` | 16 | litert | 5.000 | 10 | 0.50 | 0.25 |  |  |",
    ]


def test_plait_runs_each_batch_size_and_a_missing_peer_is_left_out(serving, tmp_path):
    save_mlp(serving, tmp_path / "mlp", 1)
    save_mlp(serving, tmp_path / "mlp-batch16", 16)
    done = run_python(
        *(BENCH / "serving.py", "mlp", "--cache", tmp_path, "--peers", tmp_path / "absent"),
        *("--runs", 1, "--seconds", 0.01, "--json", tmp_path / "figures.json"),
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "could not measure litert" in done.stdout
    assert "steal time" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("| `mlp` | 16 | plait |")
    races = json.loads((tmp_path / "figures.json").read_text())["races"]
    assert [race["batch"] for race in races] == [1, 16]
    for race in races:
        ((name, figures),) = race["heats"][0].items()
        assert name == "plait" and "speed" not in race
        assert min(figures[key] for key in ("ms", "peak_mib", "first_answer_s", "import_s")) > 0


def test_a_wrong_answer_fails_the_race(serving, tmp_path):
    save_mlp(serving, tmp_path / "mlp", 1, error=0.05)
    options = ("--cache", tmp_path, "--batch", 1, "--runs", 1, "--only", "plait")
    done = run_python(BENCH / "serving.py", "mlp", *options)
    assert "its answer is off by 5e-02" in done.stdout
    assert (done.returncode, done.stderr.strip()) == (1, "plait did not answer in every run.")
