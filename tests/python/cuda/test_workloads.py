"""The race's workloads at reduced sizes, and the race itself, on a GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from cuda_support import IS_SIMULATED

import plait
from plait import _phases

BENCH = Path(__file__).parents[3] / "bench"
sys.path.append(str(BENCH))

import stopwatch  # noqa: E402
import workloads  # noqa: E402


def five_calls(name, device):
    """The value of each, and the device's counters after it."""
    keras.utils.set_random_seed(0)
    workloads.rng = np.random.default_rng(0)
    with plait.device(device):
        call = getattr(workloads, name)(True, stopwatch.reduced)
        return list(zip(*[(call()[0], plait.device_stats()) for _ in range(5)], strict=True))


@pytest.mark.parametrize("name", stopwatch.NAMES)
def test_a_workload_gives_the_losses_of_the_cpu(name):
    expected, _ = five_calls(name, "cpu")
    with _phases.logging_traces() as traces:
        found, stats = five_calls(name, "cuda")
    np.testing.assert_allclose(found, expected, rtol=1e-4)
    assert stats[-1].launches > stats[0].launches
    assert [node for trace in traces for node in trace.report.review.host_nodes] == []
    if name == "ragged_batches":
        assert len(traces) == len({(s.kernels_compiled, s.kernels_cached) for s in stats}) == 1


def run(script, *arguments, **variables):
    command = [sys.executable, BENCH / script, "predict_one", "--reduced", "--seconds", "0"]
    return subprocess.run(
        [*command, *arguments], env=os.environ | variables, capture_output=True, text=True
    )


@pytest.mark.slow
def test_the_race_says_what_it_ran_on(tmp_path):
    options = "--device", "cuda", "--only", "plait", "--runs", "1", "--json", tmp_path / "race.json"
    done = run("report.py", *options)
    assert done.returncode == 0, done.stderr
    assert ("plait's simulator" in done.stdout) == IS_SIMULATED
    [heat] = json.loads((tmp_path / "race.json").read_text())["heats"]["predict_one"]
    assert heat["plait"]["gpu"] == plait.device_info("cuda").name
    assert heat["plait"]["cold_step_s"] > 0


def test_a_contestant_on_the_cpu_is_refused():
    done = run("workloads.py", "--device", "cuda", PLAIT_DEVICE="cpu")
    assert done.returncode != 0 and not done.stdout
    assert "does not run on the CPU" in done.stderr
