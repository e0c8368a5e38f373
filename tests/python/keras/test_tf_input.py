"""`plait.tf`'s input pipelines give what TensorFlow's gave."""

import json

import numpy as np
import pytest
from tf_input_cases import ANSWERS, FILES, OPERANDS, OPS, PIPELINES, example, names_for, plain

import plait
import plait.tf as tf

RECORDED = dict(map(json.loads, ANSWERS.read_text().splitlines()))


@pytest.fixture(scope="module")
def names():
    return names_for(tf)


def assert_same(ours, theirs):
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif "type" not in theirs:
        assert ours.keys() == theirs.keys()
        assert_same([ours[name] for name in theirs], list(theirs.values()))
    elif "float" in theirs["type"]:
        assert ours["type"] == theirs["type"]
        np.testing.assert_allclose(ours["values"], theirs["values"], rtol=1e-5, atol=1e-5)
    else:
        assert ours == theirs


def check(line, compute):
    if RECORDED[line] is None:
        with pytest.raises((ValueError, IndexError)):
            plain(tf, compute())
    else:
        assert_same(plain(tf, compute()), RECORDED[line])


@pytest.mark.parametrize("line", OPS + PIPELINES)
def test_eager_code_gives_tensorflows_answer(line, names):
    check(line, lambda: eval(line, names))


@pytest.mark.parametrize("line", OPS)
def test_a_map_gives_tensorflows_answer(line, names):
    code = compile(line, "case", "eval")

    def compute(given):
        result = eval(code, names | given)
        return tuple(result) if isinstance(result, list) else result

    check(line, lambda: next(iter(tf.data.Dataset.from_tensors(OPERANDS).map(compute))))


def test_the_writer_gives_tensorflows_bytes(tmp_path):
    with tf.io.TFRecordWriter(tmp_path / "a") as writer:
        for i in range(4):
            writer.write(example(tf, i).SerializeToString(deterministic=True))
    assert (tmp_path / "a").read_bytes() == (FILES / "plain.tfrecord").read_bytes()


def test_random_image_ops_draw_for_each_element():
    image = np.arange(24, dtype="uint8").reshape(2, 4, 3)

    def seen(change):
        copies = tf.data.Dataset.from_tensors(image).repeat(60)
        return {str(x.tolist()) for x in copies.map(change, seed=0)}

    assert seen(tf.image.random_flip_left_right) == {
        str(x.tolist()) for x in (image, image[:, ::-1])
    }
    crops = {str(image[y : y + 1, x : x + 2].tolist()) for y in range(2) for x in range(3)}
    assert seen(lambda x: tf.image.random_crop(x, [1, 2, 3])) == crops
    shifts = seen(lambda x: tf.image.random_brightness(x * 0 + 100, 0.1)[0, 0, 0])
    assert len(shifts) > 20 and all(74 <= int(x) <= 126 for x in shifts)


@pytest.mark.parametrize(
    "saved",
    [b"\xef\xbb\xbfa,b\r\n1,x\r\n  \r\n2,y", b"a,b\r1,x\r2,y\r", b'"a","b"\n"1","x"\n2,y\n\n'],
)
def test_a_csv_file_is_read_however_it_was_saved(saved, tmp_path):
    (tmp_path / "t.csv").write_bytes(saved)
    (batch,) = tf.data.experimental.make_csv_dataset(
        tmp_path / "t.csv", 9, num_epochs=1, shuffle=False
    )
    assert {name: x.tolist() for name, x in batch.items()} == {"a": [1, 2], "b": ["x", "y"]}


def test_a_built_model_fits_on_windows_whose_length_is_not_declared():
    windows = tf.data.Dataset.range(9).window(4, 1, drop_remainder=True)
    pairs = windows.flat_map(lambda w: w.batch(4)).map(lambda w: (w[:-1], w[-1:])).batch(6)
    model = tf.keras.Sequential(
        [tf.keras.Input((3,)), tf.keras.layers.Dense(1, None, False, "ones")]
    )
    model.compile("sgd", "mse")
    loss = model.fit(pairs, verbose=0, shuffle=False).history["loss"]
    np.testing.assert_allclose(loss, np.mean([(2 * i) ** 2 for i in range(6)]), rtol=1e-6)


@pytest.mark.parametrize(
    ("saved", "doubt"),
    [
        ("a,b\n1,2\nTotal,2\n", "because of 'Total'"),
        ("a, b\n1, 2\n", "' b'"),
        ("a,b\n1,2\n,\n", "zeros"),
    ],
)
def test_a_csv_file_that_is_probably_misread_gives_a_warning(saved, doubt, tmp_path):
    (tmp_path / "t.csv").write_text(saved)
    with pytest.warns(plait.data.DataWarning, match=doubt):
        tf.data.experimental.make_csv_dataset(tmp_path / "t.csv", 2)


@pytest.mark.parametrize(
    ("saved", "cause"), [(b"a\rb,c\n1,2\n", "lone carriage return"), (b"\na\nx\n", "empty")]
)
def test_a_header_that_cannot_be_read_is_named(saved, cause, tmp_path):
    (tmp_path / "t.csv").write_bytes(saved)
    with pytest.raises(ValueError, match=rf"t\.csv, line 1: .*{cause}"):
        tf.data.experimental.make_csv_dataset(tmp_path / "t.csv", 2)


def test_semicolons_are_named_as_the_cause(tmp_path):
    (tmp_path / "t.csv").write_text("a;b\n1;2\n")
    with pytest.raises(ValueError, match=r"t\.csv, line 1.*field_delim=';'"):
        tf.data.experimental.make_csv_dataset(tmp_path / "t.csv", 2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngrams": 2, "split": "character"},
        {"split": None, "standardize": "lower"},
        {"standardize": lambda x: tf.strings.regex_replace(tf.strings.lower(x), "[!,]", "")},
        {"standardize": lambda x: np.char.lower(np.asarray(x)), "output_sequence_length": 2},
        {"split": lambda x: tf.strings.split(x, " "), "ngrams": (1, 2), "output_mode": "count"},
        {"split": lambda x: [text.split("a") for text in x], "output_mode": "tf_idf"},
    ],
)
def test_text_vectorization_maps_with_any_setting(options):
    texts = ["The cat, sat!", "a Cat", "", "the dog and a cat"]
    vectors = tf.keras.layers.TextVectorization(**options)
    vectors.adapt(texts)
    batches = plait.data.Dataset.from_tensor_slices(texts).batch(3)
    eager = [vectors(batch).tolist() for batch in batches]
    assert [x.tolist() for x in batches.map(vectors)] == eager
    assert np.max(eager[0]) > 0
