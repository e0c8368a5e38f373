"""Tensors and variables as Python objects, and how Python's values become tensors."""

import copy
import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest

import plait

DTYPES = [
    *[
        "bool",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint8",
        "uint16",
        "uint32",
        "uint64",
        "float16",
        "float32",
        "float64",
    ],
    ml_dtypes.bfloat16,
]


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_and_scalars_keep_their_dtype(dtype):
    array = np.arange(6).reshape(2, 3).astype(dtype)
    for value in (array, array[1, 1]):
        x = plait.asarray(value)
        assert x.dtype is np.dtype(dtype)
        assert x.numpy().dtype == dtype
        assert x.tolist() == value.tolist()


def unaligned(array):
    packed = np.zeros(array.shape, [("pad", "u1"), ("value", array.dtype)])
    packed["value"] = array
    return packed["value"]


@pytest.mark.parametrize(
    "view",
    [
        np.transpose,
        unaligned,
        lambda a: a[::-1, ::2],
        lambda a: a[:0],
        lambda a: a.astype(">f4"),
        lambda a: np.broadcast_to(a, (2, 3, 4)),
        lambda a: np.frombuffer(b"x" + a.tobytes(), a.dtype, offset=1),
    ],
)
def test_arrays_of_any_layout_are_read(view):
    array = view(np.arange(12, dtype=np.float32).reshape(3, 4))
    assert plait.asarray(array).tolist() == array.tolist()
    assert plait.function(lambda x: x + 1)(array).tolist() == (array + 1).tolist()


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (True, "bool"),
        (1, "int32"),
        (1.5, "float32"),
        (2**40, "int64"),
        (2**63, "uint64"),
        ([], "float32"),
        ([[True], [False]], "bool"),
        ([True, 2], "int32"),
        ([1, -(2**31) - 1], "int64"),
        ((1, 2.5), "float32"),
        (range(3), "int32"),
        ([np.ones(2, "int8"), np.ones(2, "int8")], "int8"),
        ([np.float16(1), 2.5], "float16"),
        ([[plait.asarray(1, "int8"), 2], [3, 4]], "int8"),
    ],
)
def test_python_values_take_a_default_dtype(value, dtype):
    x = plait.asarray(value)
    assert x.dtype == dtype
    assert not x._is_weak
    np.testing.assert_array_equal(x, np.array(value))


def test_a_dtype_converts_from_the_exact_values():
    assert plait.asarray(0.1, "float64").item() == 0.1
    assert plait.asarray([0.1, 2**70], np.float64).tolist() == [0.1, 2.0**70]
    assert plait.asarray([2**53 + 1], "int64").tolist() == [2**53 + 1]
    assert plait.asarray([plait.asarray(1.0), 0.1], "float64").tolist() == [1.0, 0.1]


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("float16", "float16"),
        ("bfloat16", "bfloat16"),
        (np.dtype(">i2"), "int16"),
        (np.uint8, "uint8"),
        (np.longlong, "int64"),
        (float, "float32"),
        (int, "int32"),
        (bool, "bool"),
    ],
)
def test_dtypes_have_many_spellings(spelling, name):
    assert plait.zeros(1, spelling).dtype.name == name


def test_an_object_can_stand_for_a_variable():
    class Wrapper:
        inner = plait.Variable([1.0, 2.0])

        def __plait_tensor__(self):
            return self.inner.value()

        def __plait_variable__(self):
            return self.inner

    wrapper = Wrapper()
    with plait.GradientTape() as tape:
        y = plait.sum(plait.asarray([3.0, 4.0]) * wrapper)
    assert tape.gradient(y, wrapper).tolist() == [3, 4]
    double = plait.function(lambda w: w.inner.assign(plait.add(w, w)).value())
    assert [double(wrapper).tolist() for _ in range(2)] == [[2, 4], [4, 8]]


@pytest.mark.cpu_only
def test_no_array_shares_memory_with_a_tensor_or_a_variable():
    source = np.ones(3, np.float32)
    holders = [plait.asarray(source), plait.Variable(source), plait.from_dlpack(source)]
    holders += [plait.function(lambda x: x[::-1])(source), plait.positive(source)]
    holders.append(plait.Variable(plait.zeros(3)))
    plait.function(holders[-1].assign)(source)
    source[:] = 2
    for x in holders:
        x.numpy()[:] = 3
        np.asarray(x)[:] = 4
        # An old NumPy takes whatever DLPack gives for read-only.
        if (exchanged := np.from_dlpack(x)).flags.writeable:
            exchanged[:] = 5
        assert x.tolist() == [1, 1, 1]


@pytest.mark.parametrize("make", [plait.asarray, plait.Variable])
def test_numpy_defers_its_operators_and_reads_in_its_functions(make):
    x, array = make([1.0, 2.0]), np.array([3, 4], np.float32)
    for result in (array + x, array @ x, array > x, np.float32(2) * x, 2**x, [1, 2] - x):
        assert isinstance(result, plait.Tensor)
    assert float(np.mean(x)) == 1.5
    assert float(np.std(x)) == 0.5
    assert np.isnan(x).tolist() == [False, False]
    assert np.concatenate([x, array]).tolist() == [1, 2, 3, 4]
    assert np.reshape(x, (2, 1)).tolist() == np.clip(x, 0, 9)[:, None].tolist() == [[1], [2]]
    assert np.asarray(x, np.int8).dtype == np.int8


@pytest.mark.cpu_only
def test_a_tensor_acts_as_a_python_number_or_sequence():
    x = plait.asarray([[1, 2, 3], [4, 5, 6]])
    assert (len(x), x.ndim, x.size, x.T.shape) == (2, 2, 6, (3, 2))
    assert [row.tolist() for row in x] == x.tolist()
    assert "abc"[x[0, 1]] == "c"
    assert (int(x[1, 0] / 3), float(x[1, 1]), bool(x[0, 0] > 1)) == (1, 5.0, False)
    assert f"{x.mean():.2f} {x[0]}" == "3.50 [1 2 3]"
    assert repr(x[0]) == "Tensor([1, 2, 3], dtype=int32)"
    assert x.astype("float16").reshape(3, 2).transpose(1, 0).flatten().shape == (6,)
    assert [y.tolist() for y in (*divmod(x[1], 4), *divmod(7, x[0, 2]), round(x[0] / 2))] == [
        [1, 1, 1],
        [0, 1, 2],
        2,
        1,
        [0, 1, 2],
    ]
    assert x not in (None, "text")


def test_a_tensor_takes_attributes_and_weak_references():
    x = plait.ones(2)
    x.mask = "kept"
    assert plait.asarray(x, "float32").mask == "kept"
    reference = weakref.ref(x)
    del x
    assert reference() is None


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_values_and_part_from_their_variable(clone):
    for value in (np.ones(2), np.ones((), ml_dtypes.bfloat16), ["a"]):
        x = plait.asarray(value)
        assert (clone(x).tolist(), clone(x).dtype, clone(x)._is_weak) == (
            x.tolist(),
            x.dtype,
            False,
        )
    original = plait.Variable([1, 2], trainable=False, name="count")
    twin = clone(original)
    original.assign_add(1)
    assert (twin.tolist(), twin.trainable, twin.name) == ([1, 2], False, "count")


def test_a_read_of_a_variable_outlasts_assignments():
    v = plait.Variable([1.0, 2.0], dtype="float64")
    before = v.value()
    assert v.assign([0.1, 0.2]).assign_add(1).assign_sub([0, 1]) is v
    assert v.tolist() == [1.1, 0.2 + 1 - 1]
    assert before.tolist() == [1, 2]


@pytest.mark.parametrize("dtype", DTYPES)
def test_dlpack_carries_every_numeric_dtype(dtype):
    x = plait.asarray(np.arange(6).reshape(2, 3).astype(dtype)).T
    back = plait.from_dlpack(x)
    assert (back.dtype, back.tolist()) == (x.dtype, x.tolist())


def test_dlpack_works_with_numpy_both_ways():
    array = np.arange(12.0).reshape(3, 4)[::-1, ::2]
    np.testing.assert_array_equal(np.from_dlpack(plait.from_dlpack(array)), array)
    with pytest.raises(BufferError, match="copy"):
        plait.ones(2).__dlpack__(copy=False)
    with pytest.raises(TypeError, match="from_dlpack"):
        plait.from_dlpack(np.ones(2, np.complex64))


@pytest.mark.parametrize("kind", [list, np.array, lambda words: np.array(words, object)])
def test_strings_can_be_rearranged(kind):
    words = plait.asarray(kind(["tea", "", "naïve"]))

    def shuffle(x):
        return plait.concatenate([x[::-1], plait.take(x, [0])]).reshape(2, 2)

    for traced in (plait.function(shuffle), plait.function(shuffle, jit_compile=False)):
        for result in (shuffle(words), traced(words), traced(words.numpy())):
            assert result.tolist() == [["naïve", ""], ["tea", "tea"]]


def test_any_bytes_survive_as_a_string():
    text = plait.asarray(b"\xff\x00a").item()
    assert text.encode("utf-8", "surrogateescape") == b"\xff\x00a"
    assert plait.asarray(text, "string").item() == text


@pytest.mark.cpu_only
def test_stats_count_live_and_peak_bytes():
    plait.reset_peak()
    before = plait.stats().live_bytes
    x = plait.zeros(1 << 20, "uint8")
    assert plait.stats().live_bytes >= before + x.size
    del x
    assert plait.stats().live_bytes <= before
    assert plait.stats().peak_bytes >= before + (1 << 20)
    plait.reset_peak()
    assert plait.stats().peak_bytes <= before
