"""Has tensorflow-datasets prepare small datasets of made-up values in `tfds/`, and records in
`tfds/answers.json` what it reads from them. Run it with a Python that has TensorFlow."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

# Nothing is looked up online.
tfds.core.utils.gcs_utils._is_gcs_disabled = True

ROOT = Path(__file__).parent / "tfds"
SPLITS = [
    *("train", "test", "train[:80%]", "train[80%:]", "train[33%:67%]", "train[3:-5]", "all"),
    *("train[-10%:]+test[:2]", "train[1shard]", "train[:2shard]", "train[:12.5%]", "train[5:5]"),
]
NO_METADATA = tempfile.TemporaryDirectory()
features = tfds.features


class Digits(tfds.core.GeneratorBasedBuilder):
    pkg_dir_path = Path(NO_METADATA.name)
    VERSION = tfds.core.Version("1.10.0")

    def _info(self):
        described = {
            "image": features.Image(shape=(4, 4, 1)),
            "label": features.ClassLabel(names=["zero", "one", "two"]),
            "id": np.int32,
        }
        return tfds.core.DatasetInfo(
            builder=self,
            features=features.FeaturesDict(described),
            supervised_keys=("image", "label"),
            description="Made up.",
        )

    def _split_generators(self, _):
        return {"train": self._generate_examples(0, 60), "test": self._generate_examples(60, 66)}

    def _generate_examples(self, first, end):
        for i in range(first, end):
            yield i, {"image": np.full((4, 4, 1), 3 * i, "uint8"), "label": i % 3, "id": i}


class Kinds(tfds.core.GeneratorBasedBuilder):
    pkg_dir_path = Path(NO_METADATA.name)
    VERSION = tfds.core.Version("2.0.0")
    BUILDER_CONFIGS = (tfds.core.BuilderConfig(name="usual"), tfds.core.BuilderConfig(name="other"))

    def _info(self):
        described = {
            "photo": features.Image(encoding_format="jpeg"),
            "depth": features.Image(shape=(2, 2, 1), dtype=np.float32),
            "text": features.Text(),
            "flag": np.bool_,
            "wide": np.float64,
            "huge": np.uint64,
            "matrix": features.Tensor(shape=(2, 3), dtype=np.float32),
            "points": features.Tensor(shape=(None, 2), dtype=np.int16),
            "packed": features.Tensor(shape=(2, 2), dtype=np.int32, encoding="bytes"),
            "grid": features.Tensor(shape=(None, None), dtype=np.uint8, encoding="bytes"),
            "scalar": features.Scalar(np.int8),
            "sound": features.Audio(sample_rate=8000),
            "pair": features.Translation(["de", "en"]),
            "more": {"kind": features.ClassLabel(num_classes=4)},
            "words": features.Sequence(features.Text()),
            "three": features.Sequence(np.int64, length=3),
            "objects": features.Sequence(
                {"box": features.BBoxFeature(), "kind": features.ClassLabel(names=["a", "b"])}
            ),
        }
        return tfds.core.DatasetInfo(builder=self, features=features.FeaturesDict(described))

    def _split_generators(self, _):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        rng = np.random.default_rng(0)
        for i in range(3):
            box = features.BBox(0.125, 0.25, 0.5, 0.75)
            yield (
                i,
                {
                    "photo": rng.integers(0, 256, (2 + i, 3, 3), "uint8"),
                    "depth": rng.normal(size=(2, 2, 1)).astype("float32"),
                    "text": f"número {i}",
                    "flag": i == 1,
                    "wide": i / 3,
                    "huge": np.uint64(2**64 - 1 - i),
                    "matrix": rng.normal(size=(2, 3)).astype("float32"),
                    "points": rng.integers(-9, 9, (i, 2), "int16"),
                    "packed": rng.integers(-9, 9, (2, 2), "int32"),
                    "grid": rng.integers(0, 9, (1 + i, 2), "uint8"),
                    "scalar": -i,
                    "sound": rng.integers(-99, 99, 2 + i),
                    "pair": {"de": "ja", "en": "yes"},
                    "more": {"kind": i},
                    "words": ["a", "b"][:i],
                    "three": [i, 1, 2],
                    "objects": [{"box": box, "kind": "b"}] * i,
                },
            )


def plain(x):
    values = np.vectorize(bytes.decode, "O")(x.numpy()) if x.dtype == tf.string else x.numpy()
    return [x.dtype.name, list(x.shape), np.ravel(values).tolist()]


def main():
    shutil.rmtree(ROOT, ignore_errors=True)
    for builder, shards in ((Digits(data_dir=ROOT), 3), (Kinds(data_dir=ROOT), 1)):
        options = tfds.download.DownloadConfig(num_shards=shards, try_download_gcs=False)
        builder.download_and_prepare(download_config=options)
    shutil.rmtree(ROOT / "downloads", ignore_errors=True)

    def load(name, split):
        return tfds.load(name, split=split, data_dir=ROOT, download=False, try_gcs=False)

    def ids(split):
        try:
            return [int(x["id"]) for x in load("digits", split)]
        except ValueError:
            return None

    kinds = load("kinds", "train")
    answers = {
        "ids": {split: ids(split) for split in SPLITS},
        "even": [ids(part) for part in tfds.even_splits("train[10%:]", 4)],
        "kinds": [tf.nest.map_structure(plain, x) for x in kinds],
        "shapes": tf.nest.map_structure(lambda spec: str(spec.shape.as_list()), kinds.element_spec),
    }
    (ROOT / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
