"""What the tests of the GPU share."""

import ctypes
import os
import subprocess
import sys
import textwrap

import pytest

import plait

IS_SIMULATED = plait.device_info("cuda").is_simulated
simulator_only = pytest.mark.skipif(not IS_SIMULATED, reason="needs the simulator's settings")


def simulator():
    return ctypes.CDLL(os.environ["PLAIT_CUDA_DRIVER"])


def count(name):
    """One of the simulator's counters."""
    function = simulator().plaitSimulatorCount
    function.restype = ctypes.c_int64
    return function(name.encode())


def run_python(source, **environment):
    """What a new process prints. It must succeed."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
