"""What the released `plait.tf` promised still holds, and other files see no change."""

import copy
import json
import pickle

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plait
import plait.tf as tf


def elsewhere(expression, **names):
    return eval(expression, {"plait": plait, **names})


def test_other_files_keep_plaits_own_behaviour():
    x = tf.constant([7], tf.int64)
    assert elsewhere("type(x.shape), type(x[0].numpy()), (x / 2).dtype.name", x=x) == (
        tuple,
        np.ndarray,
        "float32",
    )
    assert elsewhere("x.dtype", x=x) is np.dtype("int64")
    assert elsewhere("(x // 0).tolist(), v.dtype", x=x, v=tf.Variable(1)) == ([0], "int32")
    assert type(elsewhere("x.numpy()", x=tf.constant(["a"]))[0]) is str


def test_a_shape_is_still_a_tuple():
    shape = tf.ones([2, 3]).shape
    assert isinstance(shape, tuple) and {(2, 3): "found"}[shape] == "found"
    assert (repr(shape), json.dumps(shape), shape + (-1,)) == ("(2, 3)", "[2, 3]", (2, 3, -1))  # noqa: RUF005
    assert pickle.loads(pickle.dumps(shape)) == copy.deepcopy(shape) == np.zeros(shape).shape
    assert keras.Input(shape).shape == (None, 2, 3)
    returned = tf.function(lambda x: x.shape)
    assert [returned(tf.ones([n, 3])) for n in (2, 5)] == [(2, 3), (5, 3)]
    assert returned.trace_count == 1


def test_a_dtype_still_serves_as_numpys():
    x = tf.constant([1.5], tf.float64)
    assert (x.dtype.kind, x.dtype.itemsize, str(x.dtype)) == ("f", 8, "float64")
    assert np.issubdtype(x.dtype, np.floating)
    # From 2.6 NumPy's own check ignores `__class__`.
    assert isinstance(x.dtype, np.dtype) or np.lib.NumpyVersion(np.__version__) >= "2.6.0"
    assert np.zeros(1, x.dtype).dtype == np.result_type(x, np.float32) == x.dtype
    assert "float" in tf.Variable(x).dtype and tf.Variable(x).dtype.endswith("64")


def test_a_scalars_numpy_still_serves_as_an_array():
    value = tf.constant(2.5).numpy()
    assert isinstance(value, np.ndarray) and (value.shape, value[()], value.tolist()) == (
        (),
        2.5,
        2.5,
    )
    assert pickle.loads(pickle.dumps(value)) == copy.deepcopy(value) == np.mean([value, value])
    assert tf.add(value, value).dtype == "float32" and value.reshape(1).tolist() == [2.5]
    value[...] = 1
    assert value == 1


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.binary(max_size=6))
def test_a_strings_numpy_is_both_its_bytes_and_its_text(data):
    text = data.decode("utf-8", "surrogateescape")
    scalar, (element,) = tf.constant(data).numpy(), tf.constant([data]).numpy()
    assert scalar == data == element and scalar == text == element
    assert (scalar.item(), scalar.shape, str(scalar), "".join([element])) == (text, (), text, text)
    assert b"".join([scalar, element]) == data * 2
    assert tf.constant([scalar, element]).numpy().tolist() == [data, data]


def test_an_ops_error_is_still_pythons_and_can_be_pickled():
    with pytest.raises(IndexError, match="out of range") as caught:
        tf.gather([1], 3)
    again = pickle.loads(pickle.dumps(caught.value))
    assert type(again) is type(caught.value) and again.message == str(caught.value)


def test_an_op_seed_gives_the_same_numbers_under_a_tape_and_new_ones_in_a_loop():
    @tf.function
    def draw():
        first, total = tf.random.uniform([], seed=2), tf.zeros([2])
        for _ in tf.range(2):
            total = tf.stack([total[1], tf.random.uniform([], seed=2)])
        return [first, total[0], total[1]]

    tf.random.set_seed(1)
    traced = list(map(float, draw()))
    tf.random.set_seed(1)
    with tf.GradientTape():
        assert list(map(float, draw())) == traced
    assert traced[0] == traced[1] != traced[2]


def test_a_check_in_a_function_shows_the_values_of_the_call_and_stops_its_updates():
    total = tf.Variable(0)

    @tf.function
    def add(x):
        tf.debugging.assert_positive(x, "Count up.")
        total.assign_add(x)

    add(tf.constant(2))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Count up\. x > 0 .* x = -3"):
        add(tf.constant(-3))
    assert (int(total), add.trace_count) == (2, 1)


def test_a_function_follows_a_new_global_generator():
    draw = tf.function(lambda: tf.random.get_global_generator().normal([]))
    for seed in (1, 2):
        tf.random.set_global_generator(tf.random.Generator.from_seed(seed))
        assert float(draw()) == float(tf.random.Generator.from_seed(seed).normal([]))


def test_generators_draw_from_their_distributions():
    generators = tf.random.Generator.from_seed(2**70, tf.random.Algorithm.THREEFRY).split(2)
    a, b = (each.normal([4000], 1.0, 2.0).numpy() for each in generators)
    assert (
        abs(a.mean() - 1) < 0.15 and abs(a.std() - 2) < 0.15 and abs(np.corrcoef(a, b)[0, 1]) < 0.06
    )
    firsts = {
        float(tf.random.Generator.from_seed(seed).uniform([])) for seed in (0, 1, -1, 2**32, 2**64)
    }
    assert len(firsts) == 5
    words = generators[0].uniform_full_int([4000]).numpy()
    assert all(abs(((words >> bit) & 1).mean() - 0.5) < 0.04 for bit in (0, 31, 32, 63))
    folded = {tuple(tf.random.fold_in([1, 2], n).tolist()) for n in range(4)}
    assert len(folded) == 4


def test_the_logger_is_the_one_that_plait_reports_to(tmp_path, caplog):
    tf.saved_model.save(tf.Module(), tmp_path)
    assert [record.name for record in caplog.records] == [tf.get_logger().name]


def test_a_layer_takes_the_constant_initializer_and_can_be_saved(tmp_path):
    dense = keras.layers.Dense(2, kernel_initializer=tf.constant_initializer([1, 2, 3, 4]))
    keras.Sequential([keras.Input((2,)), dense]).save(tmp_path / "model.keras")
    assert keras.saving.load_model(tmp_path / "model.keras").weights[0].numpy().tolist() == [
        [1, 2],
        [3, 4],
    ]


@pytest.mark.parametrize("wrap", [lambda fn: fn, lambda fn: plait.function(fn, strict=True)])
def test_a_tensor_array_is_split_into_and_passes_through_cond(wrap):
    def fn(x):
        rows = tf.TensorArray(tf.float32, 2).split(x, [1, 1])
        return tf.cond(x[0] > 0, lambda: rows.write(1, x[:1]), lambda: rows).concat()

    assert [wrap(fn)(tf.constant([a, 5.0])).tolist() for a in (1.0, -1.0)] == [[1, 1], [-1, 5]]


@pytest.mark.parametrize("wrap", [np.int64, lambda n: [np.int64(n)], lambda n: np.array([n])])
def test_an_integer_that_does_not_fit_a_signature_never_wraps(wrap):
    spec = tf.TensorSpec(np.shape(wrap(5)), "int32")
    for fn in (
        plait.function(lambda x: x + 0, input_signature=[spec]),
        tf.function(lambda x: x + 0, input_signature=[tf.TensorSpec(None, "int32")]),
        tf.function(lambda x: x + 0).get_concrete_function(spec),
    ):
        assert np.asarray(fn(wrap(5))).item() == 5
        with pytest.raises(OverflowError, match="4294967301 does not fit"):
            fn(wrap(2**32 + 5))


def test_ops_keep_the_names_that_saved_models_know_them_by():
    ops = (tf.gather, tf.sort, tf.clip_by_norm, tf.exp, tf.reduce_sum, tf.math.segment_sum)
    assert [keras.saving.get_registered_name(op).partition(">")[2] for op in ops] == [
        *("arrays.gather", "arrays.sort", "arrays.clip_by_norm"),
        *("math.exp", "math.reduce_sum", "math.segment_sum"),
    ]
