"""These need a GPU, or the simulator in its place. `make test-cuda` runs them."""

import os

import pytest

os.environ["KERAS_BACKEND"] = "plait"

import plait


@pytest.fixture(autouse=True)
def exact_products():
    plait.set_tf32_enabled(False)
    yield
    plait.set_tf32_enabled(True)
