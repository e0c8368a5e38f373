"""`plait.verify` runs a new trace beside the eager call, and finds where they part."""

import os
import subprocess
import sys

import numpy as np
import pytest

import plait
from plait import _core

X = np.float32([1, 2])


def test_a_verified_call_acts_once_and_is_not_verified_again(capsys):
    total = plait.Variable(0.0)

    @plait.function
    def step(x):
        print("sum", x.sum())
        total.assign_add(x.sum())
        return x * 2

    with plait.verify():
        assert step(X).tolist() == [2, 4]
        step(X)
    assert (total.item(), capsys.readouterr().out) == (6, "sum 3.0\n" * 2)


def cheats():
    return 3.0 if _core.is_tracing() else 2.0


def test_a_difference_names_the_first_op_and_its_line_and_changes_no_variable():
    total = plait.Variable(0.0)

    @plait.function
    def step(x):
        y = x + 1
        y = y * cheats()
        total.assign_add(y.sum())
        return x

    line = step.__wrapped__.__code__.co_firstlineno + 3
    words = (
        rf"variable total is 10.0 eagerly and 15.0 traced.*test_verify.py:{line}, where multiply"
    )
    with plait.verify(), pytest.raises(plait.VerificationError, match=words):
        step(X)
    assert total.item() == 0


def test_results_and_errors_are_compared():
    with plait.verify():
        with pytest.raises(plait.VerificationError, match=r"result\[1\] is 2.0 eagerly and 3.0"):
            plait.function(lambda x: (x, x[0] * cheats()))(X)
        with pytest.raises(
            plait.VerificationError, match=r"raises IndexError.* eagerly and returns"
        ):
            plait.function(lambda x: plait.take(x, plait.asarray(int(4 - cheats()))))(X)
        with pytest.raises(IndexError):
            plait.function(plait.take)(X, np.array(5))


def test_the_environment_switches_it_on():
    source = "import plait; plait.function(lambda x: x + plait._core.is_tracing())(plait.ones(1))"
    for value, is_on in (("1", True), ("0", False)):
        environment = os.environ | {"PLAIT_VERIFY": value}
        ended = subprocess.run([sys.executable, "-c", source], env=environment, capture_output=True)
        assert (b"VerificationError" in ended.stderr) == is_on


def test_an_error_that_the_function_catches_is_no_difference():
    def fn(x):
        try:
            if x.sum() > 0:
                raise ValueError
        except ValueError:
            return -x
        return x

    with plait.verify():
        assert plait.function(fn)(X).tolist() == (-X).tolist()
