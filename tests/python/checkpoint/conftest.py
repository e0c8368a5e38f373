"""Puts Keras on plait before any test imports it."""

import pytest

import plait.keras  # noqa: F401


@pytest.fixture(autouse=True)
def _seeded():
    import keras

    keras.utils.set_random_seed(0)
