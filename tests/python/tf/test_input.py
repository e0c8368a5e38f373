"""Strings, images and errors around an input pipeline. The expected values are TensorFlow's."""

import random

import numpy as np
import pytest

import plait.tf as tf

Dataset = tf.data.Dataset


def values(dataset):
    return [x.tolist() for x in dataset]


def test_numpy_takes_scalar_strings_as_bytes_and_not_as_numbers():
    labels = np.array([x.numpy() for x in tf.constant(["12", "3"])])
    assert labels.tolist() == [b"12", b"3"]
    assert np.asarray(tf.constant("cat").numpy()).item() == b"cat"


def test_a_scalar_string_keeps_the_zeros_at_its_end():
    raw = tf.constant(b"\0\0").numpy()
    assert raw
    assert bytes(raw) == tf.constant(raw).numpy() == b"\0\0"
    assert values(Dataset.from_generator(lambda: [raw], tf.string)) == ["\0\0"]


def test_strings_serve_as_bytes_in_a_bytes_list_and_a_generator():
    words = [b"a\xff\0", "é".encode()]
    assert tf.train.BytesList(value=tf.constant(words).numpy()).value == words

    def opened(path):
        return Dataset.from_generator(
            lambda one, more: [x.decode() for x in (one, *more)],
            output_signature=tf.TensorSpec([], tf.string),
            args=(path, ["b"]),
        )

    paths = Dataset.from_tensor_slices(["a"])
    assert values(paths.interleave(opened, 2, num_parallel_calls=2)) == ["a", "b"]


def test_rows_of_different_lengths_compare_count_and_pad_as_ragged_tensors():
    rows = tf.strings.split(["a b c", "a"])
    assert (rows == "a").to_list() == [[True, False, False], [True]]
    assert (rows != "a").to_list() == [[False, True, True], [False]]
    assert rows[1:].to_tensor().tolist() == [["a"]]
    assert rows.values.tolist() == ["a", "b", "c", "a"]
    nested = tf.strings.split([["a b", "c"], ["", "d e f"]])
    assert nested.row_lengths().tolist() == [2, 2]
    assert nested.row_lengths(2).tolist() == [[2, 1], [0, 3]]


def test_adjust_hue_turns_an_image_with_negative_values():
    image = np.float32([[[-1, -0.5, -0.25], [0.5, -1, 0]]])
    np.testing.assert_allclose(tf.image.adjust_hue(image, 1 / 3), np.roll(image, 1, -1), atol=1e-6)


def test_the_options_of_writers_and_readers(tmp_path):
    path = str(tmp_path / "records")
    with tf.io.TFRecordWriter(path, tf.io.TFRecordOptions("GZIP", compression_level=9)) as writer:
        writer.write(b"a")
    assert values(tf.data.TFRecordDataset(path, tf.constant("GZIP"))) == ["a"]
    with pytest.raises(ValueError, match="grayscale"):
        tf.io.encode_jpeg(np.zeros((2, 2, 3), "uint8"), format="grayscale")
    module = tf.Module()
    module.v = tf.Variable(3)
    tf.saved_model.save(module, tmp_path, options=tf.saved_model.SaveOptions(save_debug_info=True))
    assert int(tf.saved_model.load(tmp_path, options=tf.saved_model.LoadOptions()).v) == 3


def test_op_error_catches_a_missing_file_and_the_end_of_a_dataset(tmp_path):
    path = str(tmp_path / "none")
    for read in (tf.io.read_file, Dataset.list_files, tf.train.Checkpoint().restore):
        with pytest.raises(tf.errors.OpError, match="none") as caught:
            read(path)
        assert isinstance(caught.value, tf.errors.NotFoundError)
    with pytest.raises(tf.errors.OpError) as caught:
        iter(Dataset.range(0)).get_next()
    assert isinstance(caught.value, tf.errors.OutOfRangeError)


def test_ignore_errors_leaves_out_what_a_check_or_a_callback_refuses():
    checked = Dataset.from_tensor_slices([1.0, 0.0, 4.0]).map(
        lambda x: tf.debugging.check_numerics(1 / x, "bad")
    )
    assert values(checked.ignore_errors()) == [1, 0.25]

    def parsed(convert):
        texts = Dataset.from_tensor_slices(["1", "x", "3"])
        return texts.map(lambda x: tf.py_function(convert, [x], tf.int32), 2).ignore_errors()

    assert values(parsed(lambda x: int(x.numpy()))) == [1, 3]
    with pytest.raises(AttributeError, match="misspelt"):
        values(parsed(lambda x: x.misspelt() if x == "x" else 0))


def test_only_a_map_that_draws_takes_a_seed():
    state = random.getstate()
    assert values(Dataset.range(2).map(lambda x: x + 1)) == [1, 2]
    assert random.getstate() == state
    first, second = (values(Dataset.range(3).map(lambda _: tf.random.normal([]))) for _ in "ab")
    assert first != second


def test_a_sequence_example():
    def steps(*rows):
        lists = (tf.train.Int64List(value=row) for row in rows)
        return tf.train.FeatureList(feature=[tf.train.Feature(int64_list=x) for x in lists])

    lists = {"pairs": steps([1, 2], [3, 4], [5, 6]), "any": steps([7], [], [8, 9])}
    record = tf.train.SequenceExample(
        context=tf.train.Features(feature={"id": steps([5]).feature[0]}),
        feature_lists=tf.train.FeatureLists(feature_list=lists),
    ).SerializeToString()

    def parse(x):
        context, found = tf.io.parse_single_sequence_example(
            x,
            {"id": tf.io.FixedLenFeature([], tf.int64)},
            {
                "pairs": tf.io.FixedLenSequenceFeature([2], tf.int64),
                "any": tf.io.VarLenFeature(tf.int64),
                "absent": tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True),
            },
        )
        return context["id"], found["pairs"], tf.sparse.to_dense(found["any"]), found["absent"]

    for parts in (parse(record), next(iter(Dataset.from_tensors(record).map(parse)))):
        assert values(parts) == [5, [[1, 2], [3, 4], [5, 6]], [[7, 0], [0, 0], [8, 9]], []]
    for name, message in (("absent", "is missing"), ("pairs", "has 2 values")):
        wanted = {name: tf.io.FixedLenSequenceFeature([], tf.int64)}
        with pytest.raises(ValueError, match=message):
            tf.io.parse_single_sequence_example(record, None, wanted)
