"""`plait info`, `plait demo` and `plait check` with a GPU."""

import math
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from cuda_support import IS_SIMULATED, simulator_only

import plait
from plait import cli
from plait._cli import demo
from plait._cli.check import cases, report


def run(*arguments, **variables):
    command = [sys.executable, "-m", "plait", *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_info_lists_each_gpu_with_its_versions():
    done = run("info", PLAIT_DEVICE="cuda", PLAIT_SIMULATOR_DEVICES="2")
    gpus = re.findall(r"GPU: (cuda:\d+), .*driver for CUDA \d+\.\d+, NVRTC \d+\.\d+", done.stdout)
    assert gpus == (["cuda:0", "cuda:1"] if IS_SIMULATED else plait.devices()[1:])
    assert "default device: cuda:0" in done.stdout
    assert ("plait's simulator" in done.stdout) == IS_SIMULATED


@pytest.mark.parametrize(
    ("device", "reason"), [("cuda:31", "cuda:31"), ("cpu", "Name one"), ("tpu", "not a device")]
)
def test_a_device_that_cannot_be_checked_is_one_line(device, reason):
    done = run("check", "--device", device)
    assert done.returncode == 2 and re.fullmatch(f"plait check: .*{reason}.*\n", done.stderr)


@simulator_only
def test_a_full_device_is_one_line():
    done = run("demo", PLAIT_DEVICE="cuda", PLAIT_SIMULATOR_MEMORY=str(4 << 20))
    assert done.returncode == 2
    assert re.fullmatch("plait demo: .*cannot allocate.*\n", done.stderr)


def test_the_check_passes(capsys):
    cli.main(["check", "--device", "cuda"])
    printed = capsys.readouterr().out
    assert re.search(r"\b(\d+) of \1 checks passed", printed) and "NVRTC" in printed
    assert ("plait's simulator" in printed) == IS_SIMULATED
    assert not plait.tf32_enabled()


def on_gpu():
    return plait.default_device() != "cpu"


def failing():
    if on_gpu():
        raise plait.DeviceError("it fell off the bus")
    return 0


@pytest.mark.parametrize(
    ("planted", "verdict"),
    [
        (lambda: plait.exp(np.ones(3, "f")) + 1e-3 * on_gpu(), "differs from the CPU"),
        (lambda: plait.exp(np.ones(3, "f")) + (math.nan if on_gpu() else 0), "differs from"),
        (lambda: plait.abs(np.full(3, 10**9 + on_gpu())), "differs from the CPU"),
        (lambda: np.ones(3), "no kernel ran on cuda:0"),
        (failing, "DeviceError: it fell off the bus"),
    ],
)
def test_the_check_names_what_is_wrong_and_goes_on(planted, verdict, monkeypatch, capsys):
    chosen = [cases.Case("planted", planted, cases.ROUNDING), cases.cases()[0]]
    monkeypatch.setattr(report, "cases", lambda: chosen)
    with pytest.raises(SystemExit, match=r"^1$"):
        cli.main(["check"])
    printed = capsys.readouterr().out
    assert re.search(f"planted .*FAILED: .*{verdict}", printed) and "1 of 2 checks" in printed


def test_the_demo_reports_the_device_and_its_kernels(monkeypatch, capsys):
    monkeypatch.setattr(demo, "_FEWEST_ROWS", 100)
    monkeypatch.setattr(demo, "_MOST_ROWS", 400)
    with plait.device("cuda:0"):
        demo.run(3)
    printed = capsys.readouterr().out
    for line in (
        "traces +1, for 3 batch sizes",
        "device +cuda:0",
        r"device memory +[\d.]+ MiB",
        r"driver reports +[\d.]+ MiB",
        "kernels after it +0 compiled, 0 read from the cache",
        "nodes on the host +none",
    ):
        assert re.search(line, printed)
    assert ("plait's simulator" in printed) == IS_SIMULATED


@pytest.mark.slow
@pytest.mark.parametrize(("tf32", "tolerance"), [(False, 1e-4), (True, 1e-2)])
def test_the_demo_gives_the_losses_of_the_cpu(tf32, tolerance):
    with plait.device("cpu"):
        expected = [step.loss for step in demo._train(5)]
    plait.set_tf32_enabled(tf32)
    with plait.device("cuda"), plait._phases.logging_traces() as traces:
        steps = list(demo._train(5))
    np.testing.assert_allclose([step.loss for step in steps], expected, rtol=tolerance)
    [trace] = traces
    assert trace.report.device != "cpu" and trace.report.review.host_nodes == []
    assert len({(step.stats.kernels_compiled, step.stats.kernels_cached) for step in steps}) == 1
