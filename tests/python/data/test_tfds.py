"""`plait.tfds` reads what tensorflow-datasets wrote as that reads it. See write_tfds.py."""

import importlib.util
import json
import shutil
from pathlib import Path

import numpy as np
import optree
import pytest

import plait.tfds as tfds

ROOT = Path(__file__).with_name("tfds")
ANSWERS = json.loads((ROOT / "answers.json").read_text())


def load(name="digits", data_dir=ROOT, **options):
    return tfds.load(name, data_dir=data_dir, download=False, **options)


def ids(split, **options):
    dataset = load(split=split, **options)
    found = [int(x["id"]) for x in dataset]
    assert len(dataset) == len(found)
    return found


@pytest.mark.parametrize(("split", "wanted"), ANSWERS["ids"].items())
def test_a_slice_has_the_same_examples_in_the_same_order(split, wanted):
    if wanted is None:
        with pytest.raises(ValueError, match="no examples"):
            ids(split)
    else:
        assert ids(split) == wanted


def test_even_splits_are_the_same():
    assert list(map(ids, tfds.even_splits("train[10%:]", 4))) == ANSWERS["even"]


def test_each_kind_of_feature_is_decoded_the_same():
    def plain(x):
        return [
            "string" if x.dtype.kind == "O" else x.dtype.name,
            list(x.shape),
            x.numpy().ravel().tolist(),
        ]

    kinds = load("kinds", split="train")
    assert [optree.tree_map(plain, x) for x in kinds] == ANSWERS["kinds"]
    assert optree.tree_map(lambda x: str(list(x.shape)), kinds.element_spec) == ANSWERS["shapes"]


def test_supervised_pairs_come_with_their_info():
    options = {"as_supervised": True, "with_info": True, "try_gcs": False, "in_memory": True}
    (train, test), info = load(split=["train[:50%]", tfds.Split.TEST], batch_size=4, **options)
    assert (len(train), len(test), train.element_spec[0].shape) == (8, 2, (None, 4, 4, 1))
    for images, labels in tfds.as_numpy(train):
        assert (images[:, 0, 0, 0] // 3 % 3).tolist() == labels.tolist()
    label = info.features["label"]
    assert (label.names, label.int2str(2), label.str2int("one")) == (
        ["zero", "one", "two"],
        "two",
        1,
    )
    assert (info.splits["train[:25%]"].num_examples, info.splits.total_num_examples) == (15, 66)
    assert (info.features["image"].shape, info.full_name) == ((4, 4, 1), "digits/1.10.0")
    assert load("kinds", with_info=True)[1].features["objects"]["kind"].names == ["a", "b"]


def test_whole_splits_and_undecoded_images():
    whole = load(batch_size=-1, decoders={"image": tfds.decode.SkipDecoding()})
    assert whole.keys() == {"train", "test"}
    assert whole["test"]["id"].tolist() == ANSWERS["ids"]["test"]
    assert all(x[1:4] == "PNG" for x in whole["test"]["image"].tolist())


def test_shuffled_files_give_every_example_in_other_orders():
    config = tfds.ReadConfig(shuffle_seed=0)
    dataset = load(split="train", shuffle_files=True, read_config=config, batch_size=60)
    passes = [next(iter(dataset))["id"].tolist() for _ in range(5)]
    assert len(set(map(tuple, passes))) > 1 and (np.sort(passes) == range(60)).all()


@pytest.mark.parametrize(
    "split", ["valid", "train[:200%]", "train[1:5%]", "train[3]", "train[3shard]"]
)
def test_a_bad_split_is_named(split):
    with pytest.raises(ValueError, match=split.replace("[", r"\[")):
        load(split=split)


def test_the_newest_version_is_read_and_damage_is_named(tmp_path):
    for version in ("1.9.0", "1.10.0"):
        folder = shutil.copytree(ROOT / "digits/1.10.0", tmp_path / "digits" / version)
    shard = folder / "digits-test.tfrecord-00001-of-00003"
    shard.write_bytes(shard.read_bytes()[:-9])
    assert len(list(load("digits:1.9.*", tmp_path, split="test"))) == 6
    with pytest.raises(
        ValueError, match=r"1\.10\.0/digits-test\.tfrecord-00001-of-00003, record 1"
    ):
        list(load(data_dir=tmp_path, split="test"))
    shard.write_bytes(b"")
    with pytest.raises(ValueError, match="has 4 elements, but was said to have 6"):
        list(load(data_dir=tmp_path, split="test"))


def test_a_missing_dataset_says_how_to_prepare_it(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    with pytest.raises(FileNotFoundError, match=f"(?s)not prepared in {tmp_path}.*pip install"):
        tfds.load("digits")


def test_tensorflow_datasets_is_asked_to_prepare_it(tmp_path, monkeypatch):
    (tmp_path / "tensorflow_datasets.py").write_text(
        "import shutil, types\n"
        "def builder(name, data_dir):\n"
        f"    copy = lambda: shutil.copytree({str(ROOT)!r} + '/' + name, data_dir + '/' + name)\n"
        "    return types.SimpleNamespace(download_and_prepare=copy)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert len(tfds.load("digits", split="test", data_dir=tmp_path / "data")) == 6
    with pytest.raises(FileNotFoundError, match="could not prepare it"):
        tfds.load("other", data_dir=tmp_path / "data")


def test_as_dataframe_names_the_columns_by_the_features():
    dataset, info = load(split="train[:3]", with_info=True)
    assert tfds.as_dataframe(dataset, info)["id"].tolist() == ids("train[:3]")
    pairs = load(split="train[:3]", as_supervised=True)
    assert tuple(tfds.as_dataframe(pairs, info).columns) == info.supervised_keys


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("features.json", b"8"),
        ("metadata.json", b"[]"),
        ("metadata.json", b'{"default_config_name": {}}'),
        ("*.labels.txt", b"caf\xe9\n"),
    ],
)
def test_damage_to_any_description_is_named(name, data, tmp_path):
    shutil.copytree(ROOT / "kinds", tmp_path / "kinds")
    next(tmp_path.rglob(name)).write_bytes(data)
    with pytest.raises(ValueError, match=f"{tmp_path}.* is damaged"):
        load("kinds", tmp_path)
