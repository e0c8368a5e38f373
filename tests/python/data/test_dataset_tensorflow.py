"""Beside TensorFlow, where it is installed: its datasets, its answers and its tensors."""

import numpy as np
import pytest

import plait
from plait.data import Dataset

tf = pytest.importorskip("tensorflow")

PIPELINES = [
    lambda d: d.batch(4).skip(1),
    lambda d: d.repeat().batch(4).take(5),
    lambda d: d.repeat(2).shard(3, 2).batch(3, drop_remainder=True),
    lambda d: d.take(-1).skip(3).repeat(0),
    lambda d: d.skip(-1),
    lambda d: d.enumerate(5).filter(lambda i, x: x % 2 == 0).cache().batch(2),
    lambda d: d.map(lambda x: [x, {"twice": x * 2}]).prefetch(2),
    lambda d: d.batch(4).padded_batch(2, [5], np.int64(-1)).unbatch(),
]


def plain(dataset):
    shapes = tf.nest.map_structure(lambda spec: str(list(spec.shape)), dataset.element_spec)
    elements = [tf.nest.map_structure(lambda x: x.tolist(), e) for e in dataset.as_numpy_iterator()]
    return shapes, elements, int(dataset.cardinality())


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_pipeline_gives_what_tf_data_gives(pipeline):
    assert plain(pipeline(Dataset.range(10))) == plain(pipeline(tf.data.Dataset.range(10)))


def test_from_tf_keeps_nests_dtypes_and_length():
    theirs = tf.data.Dataset.from_tensor_slices(({"x": np.eye(3, dtype="uint8")}, ["a", "b", "é"]))
    dataset = Dataset.from_tf(theirs.batch(2))
    assert len(dataset) == 2
    assert dataset.element_spec[0] == {"x": plait.TensorSpec((None, 3), "uint8")}
    rows = dataset.unbatch().map(lambda f, word: (f["x"].argmax(), word)).repeat(2).prefetch()
    assert list(rows.as_numpy_iterator()) == [(0, "a"), (1, "b"), (2, "é")] * 2
    with pytest.raises(NotImplementedError, match="RaggedTensorSpec"):
        Dataset.from_tf(tf.data.Dataset.from_tensors(tf.ragged.constant([[1], []])))


@pytest.mark.parametrize(
    "mix",
    [
        lambda: plait.ones(2) + tf.ones(2),
        lambda: plait.function(plait.exp)(tf.ones(2)),
        lambda: plait.function(tf.exp)(plait.ones(2)),
        lambda: Dataset.range(3).map(lambda x: tf.cast(x, tf.float32)),
        lambda: Dataset.range(3).map(lambda x: tf.add(x, x)),
        lambda: tf.data.Dataset.range(3).map(lambda x: plait.astype(x, "float32")),
    ],
)
def test_mixing_the_two_libraries_says_so(mix):
    with pytest.raises(TypeError, match="not mix"):
        mix()


def test_values_can_be_copied_across():
    assert plait.asarray(tf.range(3)).tolist() == [0, 1, 2]
    assert tf.convert_to_tensor(plait.arange(3)).numpy().tolist() == [0, 1, 2]
