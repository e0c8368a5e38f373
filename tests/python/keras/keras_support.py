"""Models, data and processes that the Keras tests share."""

import os
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
from keras import layers


def mlp(inputs=2, widths=(8,), outputs=2, after_each=lambda: ()):
    stack = [keras.Input((inputs,))]
    for width in widths:
        stack += [layers.Dense(width, activation="relu"), *after_each()]
    return keras.Sequential([*stack, layers.Dense(outputs)])


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def fractions(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.02, 0.98, shape).astype(np.float32)


def labels(classes, *shape, seed=0):
    return np.random.default_rng(seed).integers(0, classes, shape, np.int32)


def environment(**variables):
    """This process's environment, without its choice of backend, and able to import this file."""
    inherited = {name: value for name, value in os.environ.items() if name != "KERAS_BACKEND"}
    return inherited | {"PYTHONPATH": str(Path(__file__).parent)} | variables


def run_python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment(**variables), capture_output=True, text=True)


def output_of(*arguments, **variables):
    done = run_python(*arguments, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
