"""A save that fails leaves the earlier file whole."""

import errno
import os
import resource

import keras
import numpy as np
import pytest
from keras_support import mlp

# A file's name, and how to save it.
FORMS = {
    "m.keras": lambda model, path: model.save(path),
    "m.h5": lambda model, path: model.save(path),
    "folder": lambda model, path: model.save(path, zipped=False),
    "m.weights.h5": lambda model, path: model.save_weights(path),
    "m.weights.json": lambda model, path: model.save_weights(path, max_shard_size=1e-7),
}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_holds(path, model):
    if "weights" in path.name:
        (loaded := mlp()).load_weights(path)
    else:
        loaded = keras.saving.load_model(path)
    np.testing.assert_equal(loaded.get_weights(), model.get_weights())


@pytest.mark.parametrize("name", FORMS)
def test_a_failed_save_changes_nothing(name, tmp_path, monkeypatch):
    FORMS[name](mlp(), tmp_path / name)
    before, model = contents(tmp_path), mlp()

    def fail(*args, **kwargs):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(type(model.weights[-1]), "numpy", fail)
    monkeypatch.setattr(type(model.weights[-1]), "__array__", fail)
    with pytest.raises(OSError, match="No space left"):
        FORMS[name](model, tmp_path / name)
    assert contents(tmp_path) == before


def test_a_full_disk_changes_nothing(tmp_path):
    model = mlp(256, (256,))
    model.save(tmp_path / "m.keras")
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
            model.save(tmp_path / "m.keras")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", FORMS)
def test_a_second_save_replaces_the_first(name, tmp_path):
    FORMS[name](mlp(), tmp_path / name)
    paths, model = set(contents(tmp_path)), mlp()
    FORMS[name](model, tmp_path / name)
    assert set(contents(tmp_path)) == paths
    assert_holds(tmp_path / name, model)


def test_a_save_keeps_a_link_and_the_permissions(tmp_path):
    real, link, model = tmp_path / "real.keras", tmp_path / "link.keras", mlp()
    mlp().save(real)
    real.chmod(0o640)
    link.symlink_to(real)
    model.save(link)
    assert link.is_symlink()
    assert os.stat(real).st_mode & 0o777 == 0o640
    assert_holds(real, model)
