"""Keras on plait gives what Keras on JAX gives. Run as a script, this records the latter."""

import pickle
import sys
from pathlib import Path

import keras
import numpy as np
import parity_functions
import parity_ops
import parity_training
import pytest
from keras_support import output_of

CASES = parity_training.CASES | parity_functions.CASES | parity_ops.CASES


def results_of(name):
    leaves = keras.tree.flatten_with_path(CASES[name]())
    return {path: np.array(value) for path, value in leaves}


@pytest.fixture(scope="module")
def from_jax(tmp_path_factory, request):
    names = [item.callspec.id for item in request.session.items if item.path == Path(__file__)]
    path = tmp_path_factory.mktemp("jax") / "results.pickle"
    # The programs are tiny, so JAX's time goes on optimizing them.
    output_of(__file__, path, *names, KERAS_BACKEND="jax", JAX_DISABLE_MOST_OPTIMIZATIONS="1")
    return pickle.loads(path.read_bytes())


@pytest.mark.parametrize("name", CASES)
def test_matches_jax(name, from_jax):
    ours, theirs = results_of(name), from_jax[name]
    assert ours.keys() == theirs.keys()
    for path, expected in theirs.items():
        assert ours[path].shape == expected.shape, path
        if name in parity_ops.CASES:
            assert ours[path].dtype == expected.dtype, path
        np.testing.assert_allclose(ours[path], expected, rtol=0, atol=1e-4, err_msg=str(path))


if __name__ == "__main__":
    assert keras.backend.backend() == "jax"
    Path(sys.argv[1]).write_bytes(pickle.dumps({name: results_of(name) for name in sys.argv[2:]}))
