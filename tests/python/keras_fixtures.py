"""For a folder's conftest. Importing it puts Keras on plait before any test imports Keras."""

import gc

import pytest

import plait.keras  # noqa: F401


@pytest.fixture(autouse=True)
def seeded():
    import keras

    keras.utils.set_random_seed(0)


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """A trace that makes a variable collects garbage, which would go over all of Keras."""
    gc.freeze()
    yield
    gc.unfreeze()
