"""Feature columns give TensorFlow's rows, train, save, and refuse what makes no sense."""

import copy
import pickle

import keras
import numpy as np
import pytest
import tf_cases
from keras_support import output_of
from tf_cases import FEATURES

import plait
import plait.tf as tf
from plait import _core
from plait import feature_column as fc
from plait._trace.function import Function


def rows(*columns, **features):
    return fc.DenseFeatures(columns)(features).tolist()


def one_hot(column, values):
    return rows(fc.indicator_column(column), **{column.key: values})


@pytest.mark.parametrize("case", tf_cases.columns(tf))
def test_rows_are_tensorflows(case):
    layer = tf_cases.dense_features(tf, case)
    tiled = Function(lambda features: layer(features), compile_options={"tile_rows": 3})
    for result in (layer(FEATURES), tiled(FEATURES)):
        tf_cases.assert_is_answer(result, tf_cases.answers()[case])
    fewer = {key: value[:0:-1] for key, value in FEATURES.items()}
    np.testing.assert_array_equal(tiled(fewer), layer(FEATURES)[:0:-1])
    assert tiled.trace_count == 1
    assert layer({key: value[:0] for key, value in FEATURES.items()}).shape[0] == 0


def test_padding_can_be_looked_up_like_any_value():
    assert _core.Vocabulary("v", ["a", ""]).ids(["", "b"], 0, -1, False).tolist() == [1, -1]
    assert _core.Vocabulary("v", [5, -1]).ids([-1, 5], 0, -1, False).tolist() == [1, 0]


def test_a_tables_gradient_is_that_of_the_pooled_one_hot_rows():
    tags = fc.categorical_column_with_vocabulary_list("tags", ["b", "a", "c", "unused"])
    layer = fc.DenseFeatures([fc.embedding_column(tags, 2)])
    counts = np.float32(one_hot(tags, FEATURES["tags"]))
    upstream = np.arange(8, dtype="float32").reshape(4, 2)

    def gradient(features):
        with plait.GradientTape() as tape:
            total = plait.sum(layer(features) * upstream)
        return tape.gradient(total, layer.weights[0])

    expected = (counts / np.maximum(counts.sum(1, keepdims=True), 1)).T @ upstream
    for found in (gradient(FEATURES), plait.function(gradient)(FEATURES)):
        np.testing.assert_allclose(found, expected, rtol=1e-6)


@keras.saving.register_keras_serializable("tests")
def halve(x):
    return x / 2


def every_kind():
    cases = tf_cases.columns(tf)
    names = ("nested cross", "crossed integers", "spare buckets", "sqrtn", "max_norm", "buckets")
    hashed = fc.categorical_column_with_hash_bucket("word", 5)
    return [
        *(column for name in names for column in cases[name]),
        fc.embedding_column(hashed, 2, initializer=keras.initializers.Ones(), trainable=False),
        fc.numeric_column("point", 2, normalizer_fn=halve),
    ]


def sequential():
    return keras.Sequential([fc.DenseFeatures(every_kind()), keras.layers.Dense(1)])


def functional():
    inputs = {
        key: keras.Input(
            value.shape[1:], dtype=keras.backend.standardize_dtype(value.dtype), name=key
        )
        for key, value in FEATURES.items()
    }
    return keras.Model(inputs, keras.layers.Dense(1)(fc.DenseFeatures(every_kind())(inputs)))


@pytest.mark.parametrize("make", [sequential, functional])
def test_a_model_trains_in_one_trace_and_loads_as_it_was_saved(make, tmp_path):
    model, y = make(), np.float32([1, -1, 2, 0])
    model.compile(keras.optimizers.Adagrad(0.2), "mse")
    before = plait.stats().traces
    model.fit(FEATURES, y, batch_size=3, epochs=60, verbose=0)
    assert plait.stats().traces - before == 1
    predicted = model.predict(FEATURES, verbose=0)
    np.testing.assert_allclose(predicted[:, 0], y, atol=0.1)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded.predict(FEATURES, verbose=0), predicted)
    assert loaded.train_on_batch(FEATURES, y) == model.train_on_batch(FEATURES, y)


def test_an_unknown_word_gets_the_spare_index_with_no_tensorflow_import_or_file(tmp_path):
    (tmp_path / "words").write_text("milk\ntea\n")
    word = fc.categorical_column_with_vocabulary_file("word", tmp_path / "words", num_oov_buckets=1)
    model = keras.Sequential([fc.DenseFeatures([fc.indicator_column(word)])])
    model({"word": np.array(["tea"])})
    model.save(tmp_path / "model.keras")
    (tmp_path / "words").unlink()
    script = """
import sys
sys.modules["tensorflow"] = None
import keras, numpy
model = keras.saving.load_model(sys.argv[1])
print(model.predict({"word": numpy.array(["tea", "gin"])}, verbose=0).argmax(1))
"""
    assert output_of("-c", script, tmp_path / "model.keras", KERAS_BACKEND="plait") == "[1 2]"


def test_columns_are_values():
    columns = every_kind()[:-2]
    assert pickle.loads(pickle.dumps(columns)) == copy.deepcopy(columns) == columns
    assert len({*columns, *every_kind()[:-2]}) == len(columns)
    with pytest.raises(AttributeError, match="cannot be changed"):
        columns[0].name = "other"


def test_mixed_precision_does_not_move_a_number_to_another_bucket():
    ranges = fc.bucketized_column(fc.numeric_column("x"), [2049])
    result = fc.DenseFeatures([ranges], dtype="mixed_float16")({"x": np.float32([2049])})
    assert (result.dtype, result.tolist()) == ("float16", [[0, 1]])


@pytest.mark.parametrize(
    "data",
    [
        "café\ntea".encode(),
        "café\r\ntea\r\n\r\n".encode("utf-8-sig"),
        "café\rtea\r".encode(),
        "café\r\ntea\r\n".encode("utf-16"),
    ],
)
def test_a_vocabulary_file_is_read_however_it_was_saved(data, tmp_path):
    (tmp_path / "words").write_bytes(data)
    column = fc.categorical_column_with_vocabulary_file("w", tmp_path / "words", num_oov_buckets=1)
    assert one_hot(column, ["tea", "café", "gin"]) == [[0, 1, 0], [1, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"a\n\nb", {}, "line 2 is empty"),
        (b"", {}, "line 1 is empty"),
        (b"a\nb\na", {}, "line 3: 'a' is also on line 1"),
        (b"1\nx", {"dtype": "int64"}, "line 2: 'x' is not an integer"),
        (b"1\n%d" % 2**63, {"dtype": "int64"}, "line 2: .* does not fit in int64"),
        (b"a\nb", {"vocabulary_size": 3}, "has 2 words, not 3"),
        ("a\ncafé".encode("cp1252"), {}, "line 2 is not UTF-8"),
    ],
)
def test_a_bad_vocabulary_file_is_refused_by_its_line(data, options, message, tmp_path):
    (tmp_path / "words").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        fc.categorical_column_with_vocabulary_file("w", tmp_path / "words", **options)


def test_spaces_around_a_word_are_kept_with_a_warning(tmp_path):
    (tmp_path / "words").write_text("green tea\nmilk \n")
    with pytest.warns(UserWarning, match="line 2: 'milk ' starts or ends with a space"):
        column = fc.categorical_column_with_vocabulary_file("w", tmp_path / "words")
    assert column.vocabulary_list == ("green tea", "milk ")


IDS = fc.categorical_column_with_identity("k", 3)
WORDS = fc.categorical_column_with_vocabulary_list("k", ["a"])
NUMBER = fc.numeric_column("x")


@pytest.mark.parametrize(
    ("attempt", "kind", "message"),
    [
        (lambda: one_hot(IDS, [3]), IndexError, "column 'k': the id 3 is not from 0 to 2"),
        (lambda: one_hot(IDS, [0.5]), TypeError, "must be integers"),
        (lambda: one_hot(IDS, [[[1]]]), ValueError, r"shape \(1, 1, 1\)"),
        (lambda: one_hot(WORDS, [1]), TypeError, "cannot look up"),
        (lambda: rows(NUMBER, x=["1"]), TypeError, "holds strings"),
        (lambda: rows(NUMBER, x=[[1, 2]]), ValueError, "each row should have the shape"),
        (lambda: rows(NUMBER, y=[1]), ValueError, r"needs the feature 'x'.*\['y'\]"),
        (lambda: rows(NUMBER, fc.indicator_column(IDS), x=[1], k=[1, 2]), ValueError, "2 rows"),
        (lambda: rows(NUMBER, NUMBER), ValueError, "two columns are called 'x'"),
        (lambda: rows(IDS), TypeError, "Wrap it in embedding_column"),
        (lambda: fc.bucketized_column(NUMBER, [2, 1]), ValueError, "rising"),
        (lambda: fc.categorical_column_with_hash_bucket("k", 0), ValueError, "at least 1"),
        (lambda: fc.categorical_column_with_vocabulary_list("k", {"a"}), TypeError, "a list"),
        (lambda: fc.categorical_column_with_vocabulary_list("k", [1, 1]), ValueError, "the same"),
        (lambda: fc.crossed_column(["a"], 5), ValueError, "at least two"),
        (lambda: fc.embedding_column(IDS, 2, "max"), ValueError, "combiner"),
    ],
)
def test_mistakes_are_named(attempt, kind, message):
    with pytest.raises(kind, match=message):
        attempt()


def test_a_saved_column_without_its_settings_is_refused():
    with pytest.raises(ValueError, match="NumericColumn has no settings"):
        fc.DenseFeatures.from_config({"feature_columns": [{"column": "NumericColumn"}]})
