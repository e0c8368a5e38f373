"""The `plait` command."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import plait


def run(*arguments, **variables):
    command = [Path(sys.executable).with_name("plait"), *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_info_prints_the_version_the_target_and_the_threads():
    assert run("info", PLAIT_NUM_THREADS="3").stdout.splitlines()[:3] == [
        f"plait {plait.__version__}",
        f"SIMD target: {plait._core.simd_target()}",
        "threads: 3",
    ]


def test_without_a_driver_info_says_why_there_is_no_gpu(tmp_path):
    done = run("info", PLAIT_CUDA_DRIVER=str(tmp_path / "absent.so"), PLAIT_DEVICE="")
    assert done.returncode == 0
    assert re.search(r"GPU: cuda:0 cannot be used: .*absent.so.*\ndefault device: cpu", done.stdout)


@pytest.mark.parametrize("command", ["info", "demo", "check"])
def test_without_a_driver_a_request_for_cuda_is_one_line(command, tmp_path):
    done = run(command, PLAIT_CUDA_DRIVER=str(tmp_path / "absent.so"), PLAIT_DEVICE="cuda")
    assert done.returncode == 2
    assert re.fullmatch(rf"plait {command}: .*absent.so.*\n", done.stderr)


def test_the_simd_target_can_be_chosen_among_those_that_run():
    assert "SIMD target: portable" in run("info", PLAIT_SIMD="portable").stdout
    refused = run("info", PLAIT_SIMD="MMX")
    assert refused.returncode != 0
    assert re.search("PLAIT_SIMD is 'MMX'.*portable", refused.stderr)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Keras 3.16 needs Python 3.11.")
def test_the_demo_learns_in_one_trace_whatever_backend_is_configured():
    done = run("demo", "--steps", "10", KERAS_BACKEND="jax")
    assert done.returncode == 0, done.stderr
    last, first = map(float, re.search(r"loss +(\S+), from (\S+)", done.stdout).groups())
    assert last < first
    assert re.search(r"traces +1, for 10 batch sizes", done.stdout)
    assert re.search(r"time per step +[\d.]+ ms", done.stdout)
    assert re.search(r"peak memory +[\d.]+ MiB", done.stdout)


def test_a_wrong_argument_is_explained():
    done = run("demo", "--steps", "0")
    assert done.returncode == 2
    assert "'0' is not a positive whole number" in done.stderr
