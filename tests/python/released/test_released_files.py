"""Files that release 0.1.0 wrote open whole, and give the results that they gave then."""

import shutil

import numpy as np
import pytest
from released_models import IMAGES, TARGETS, USES
from released_surface import HAS_KERAS, HERE

import plait

FILES = HERE / "files"


@pytest.mark.parametrize("name", USES)
def test_a_stored_file_gives_the_released_results(name, tmp_path):
    if not HAS_KERAS and not name.endswith(".plait"):
        pytest.skip("Keras needs Python 3.11")
    # An estimator writes to its folder.
    copy = shutil.copytree(FILES, tmp_path / "files")
    found = USES[name](copy / name)
    with np.load(FILES / f"{name}.expected.npz") as expected:
        assert set(expected) <= set(found)
        for key, value in expected.items():
            result = np.asarray(found[key])
            assert (result.shape, result.dtype) == (value.shape, value.dtype), key
            if value.dtype.kind == "f":
                np.testing.assert_allclose(result, value, rtol=1e-4, atol=1e-5, err_msg=key)
            else:
                np.testing.assert_array_equal(result, value, err_msg=key)


def test_a_stored_training_step_can_be_exported_again(tmp_path):
    step = plait.load(FILES / "training_step.plait")
    step((IMAGES, TARGETS))
    plait.export(step, tmp_path / "again.plait")
    loss = plait.load(tmp_path / "again.plait")((IMAGES[:2], TARGETS[:2]))["loss"]
    with np.load(FILES / "training_step.plait.expected.npz") as expected:
        assert float(loss) == pytest.approx(expected["losses"][1], rel=1e-4)
