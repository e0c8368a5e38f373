"""Every primitive and opcode gives plait's answer in ONNX Runtime, at the edges too."""

import re
from pathlib import Path

import export_cases
import numpy as np
import op_cases
import pytest
from onnx_files import assert_same, check, exported

import plait
from plait import _core, nn
from plait._export.onnx import control_flow, elementwise, translator

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float32", "float64"]
NUMBERS = INTEGERS + FLOATS
FUNCTIONS = """negative abs sign floor ceil rint sqrt rsqrt exp expm1 log log1p arcsin arccos arctan
    sinh cosh tanh arcsinh arccosh arctanh erf erfc erfinv cbrt isnan isinf"""
SOURCE = Path(__file__).parents[3] / "src"


def edges(dtype):
    """The values that an op is most likely to get wrong, and some at random."""
    rng = np.random.default_rng(0)
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        near = [low, low + 1, high - 1, high, high // 2, high // 2 + 1, *range(-3, 4), -7, 7, 8]
        near += [15, 16, 31, 32, 63, 64, 2**31, 2**32 - 1, 2**32, -(2**31) - 1, 2**53 + 1]
        listed = np.array([x for x in near if low <= x <= high], dtype)
        return np.concatenate([listed, rng.integers(low, high, 8, dtype)])
    sizes = [1e-20, 1e-9, 1e-4, 0.1, 0.5, 0.999, 1, 1.001, 1.5, 2, 2.5, 3, 6, 7, 21, 80, 300, 6e4]
    sizes = np.array([*sizes, 2.0**31, 2.0**32, 2.0**63, 1e30, np.inf])
    with np.errstate(over="ignore"):
        return np.concatenate([sizes, -sizes, [0, np.nan], rng.normal(0, 2, 20)]).astype(dtype)


def pairs(dtype):
    return [x.ravel() for x in np.meshgrid(edges(dtype), edges(dtype))]


def lines(dtype, shape, seed=0):
    """Rows of few distinct values, so that they have ties, and some have no NaN."""
    rng = np.random.default_rng(seed)
    values = edges(dtype)
    if dtype in FLOATS:
        values = np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 2.5, -3], dtype)
    rows = [
        rng.choice(rng.choice(values, 3), shape[-1]) for _ in range(np.prod(shape[:-1], dtype=int))
    ]
    return np.array(rows, dtype).reshape(shape)


def ops(names, module=plait):
    return lambda *xs: [getattr(module, name)(*xs) for name in names.split()]


def test_every_opcode_and_stored_primitive_has_a_rule():
    opcodes = re.findall(r"^  X\((\w+),", (SOURCE / "core/opcode_list.h").read_text(), re.MULTILINE)
    made_only_by_passes = {"RoundBFloat16", "RoundFloat16"}
    assert set(opcodes) - made_only_by_passes == set(elementwise._OPCODES)
    stored = re.findall(r'", Primitive::(\w+),', (SOURCE / "export/names.cpp").read_text())
    assert set(stored) == {"Constant", "Size", "Call", *translator._RULES, *control_flow.RULES}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_a_function_of_floats_keeps_its_relative_precision(name, dtype):
    check(ops(name), [edges(dtype)], absolute=1e-25)


@pytest.mark.parametrize("dtype", FLOATS)
def test_periodic_functions_and_activations(dtype):
    x = edges(dtype)
    check(ops("sin cos tan"), [x[~(np.isfinite(x) & (abs(x) > 1e5))]])
    check(ops("sigmoid relu relu6 softplus elu", nn), [x])
    check(plait.grad(lambda x: nn.relu(x).sum()), [x])


@pytest.mark.parametrize("dtype", [*NUMBERS, "bool", "float16"])
def test_arithmetic_and_comparisons_of_all_pairs(dtype):
    names = "add multiply minimum maximum equal not_equal less less_equal greater greater_equal"
    if dtype != "bool":
        names += " subtract floor_divide remainder"
    if dtype in FLOATS:
        names += " divide power arctan2 hypot"
    check(lambda a, b: [*ops(names)(a, b), plait.where(a < b, a, b)], pairs(dtype), absolute=1e-25)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_shift_and_have_bits(dtype):
    def fn(a, b):
        binary = ops("bitwise_and bitwise_or bitwise_xor left_shift right_shift")(a, b)
        unary = ops("negative abs sign invert")(a)
        return (
            binary,
            unary,
            nn.relu(a),
            a ** plait.maximum(b, 0),
            a**0,
            a**5,
            plait.view(a, dtype.removeprefix("u")),
        )

    check(fn, pairs(dtype))


def test_bools_have_bits():
    check(lambda a, b: (a & b, a | b, a ^ b, ~a), pairs("bool"))


@pytest.mark.parametrize("dtype", [*NUMBERS, "bool", "float16"])
def test_casts_saturate_and_wrap_and_no_runtime_skips_one(dtype):
    def fn(x):
        direct = [x.astype(to) for to in [*NUMBERS, "bool", "float16"]]
        through = [x.astype(to).astype(dtype) for to in [*NUMBERS, "bool", "float16", "bfloat16"]]
        return direct, through

    x = edges(dtype)
    for got, wanted in zip(
        exported(fn, [plait.TensorSpec(x.shape, dtype)])(x),
        [y for part in fn(plait.asarray(x, dtype)) for y in part],
        strict=True,
    ):
        np.testing.assert_array_equal(got, np.asarray(wanted), strict=True)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_halves_are_rounded_after_each_op(dtype):
    def fn(x):
        y = x.astype(dtype)
        y = plait.pad(plait.broadcast_to(y * y + y, (2, *y.shape)), 1)[::-1].T
        return plait.where(y > 1, y / 3, y).astype("float32")

    x = np.random.default_rng(0).normal(0, 3, 50).astype(np.float32)
    (got,) = exported(fn, [plait.TensorSpec((None,))])(x)
    np.testing.assert_array_equal(got, fn(plait.asarray(x)))


@pytest.mark.parametrize("dtype", [*NUMBERS, "bool"])
def test_reductions_and_orders_with_ties_and_nan(dtype):
    def fn(x):
        names = [
            "sum",
            "prod",
            "min",
            "max",
            "argmin",
            "argmax",
            "cumsum",
            "cumprod",
            "argsort",
            "any",
            "all",
        ]
        along = [getattr(plait, name)(x, axis=axis) for name in names for axis in (0, -1)]
        return along, x.sum(), x.max((0, 2)), plait.top_k(x, 3), plait.sort(x)

    check(fn, [lines(dtype, (3, 4, 40))], [lines(dtype, (9, 4, 5), 1)])


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "bool"])
def test_empty_arrays(dtype):
    def fn(x):
        names = ["sum", "prod", "cumsum", "cumprod", "argsort", "any", "all"]
        along = [getattr(plait, name)(x, axis=axis) for name in names for axis in (0, 1)]
        moved = x[::-1], x[1::2], x.T.reshape(-1), plait.pad(x, 1), plait.concatenate([x, x], 1)
        return along, moved, x.sum(), x.T @ x, x @ x.T

    calls = [[np.ones(shape, dtype)] for shape in [(0, 3), (3, 0), (0, 0), (2, 2)]]
    check(fn, *calls)
    for call in calls:
        check(fn, call)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_extremes_of_an_empty_batch(dtype):
    def fn(x):
        return x.max(1), x.min(1), x.argmax(1), plait.top_k(x, 2)

    check(fn, [lines(dtype, (2, 3))], [np.ones((0, 3), dtype)])


@pytest.mark.parametrize("dtype", [*NUMBERS, "bool"])
def test_products_wrap(dtype):
    x = lines(dtype, (2, 5, 5))
    check(lambda x: (x @ x, x @ x[0], x[0, 0] @ x[1]), [x])


@pytest.mark.parametrize("seed", range(6))
def test_random_slices_and_their_gradients(seed):
    rng = np.random.default_rng(seed)
    ends = [None, None, *range(-7, 8)]

    def draw():
        return slice(rng.choice(ends), rng.choice(ends), int(rng.choice([-3, -2, -1, 1, 2, 3])))

    keys = [(draw(), draw()) for _ in range(8)]

    def fn(x):
        return [(x[key], plait.grad(lambda y, key=key: (y[key] ** 2).sum())(x)) for key in keys]

    calls = [[rng.random((n, 5), np.float32)] for n in (0, 1, 2, 5, 9)]
    check(fn, *calls)
    check(fn, calls[-2])


@pytest.mark.parametrize("dtype", [*NUMBERS, "bool"])
def test_gathers_and_scatters_with_negative_and_repeated_indices(dtype):
    def fn(table, indices, updates):
        ways = [None, "add", "mul", "min", "max"]
        scattered = [plait.scatter_update(table, indices[:, :1], updates, way) for way in ways]
        taken = plait.take(table, indices, 0), plait.take(table, indices, 1)
        return scattered, taken, plait.take_along_axis(updates, indices, 1)

    def call(count):
        indices = np.random.default_rng(count).integers(-4, 4, (count, 2))
        return [lines(dtype, (5, 4)), indices, lines(dtype, (count, 4), 1)]

    check(fn, call(0), call(3), call(20))


@pytest.mark.parametrize("dtype", ["float32", "uint64", "int8"])
def test_searchsorted(dtype):
    def fn(table, x):
        return [plait.searchsorted(table, x, side=side) for side in ("left", "right")]

    x = edges(dtype)
    check(fn, *([np.sort(np.tile(x, 2)[-count:])[:count], x] for count in (0, 1, 2, 7, 64, 200)))


def windowed(rng, rank):
    """Every window op, with random settings."""
    size, strides, gaps = (tuple(map(int, rng.integers(1, high, rank))) for high in (4, 4, 3))
    how = {"strides": strides, "padding": str(rng.choice(["same", "valid"]))}
    spread = how | {"dilation_rate": gaps}
    shapes = [(4, 3), (2, 6), (4, 2), (3, 4)]
    plain, grouped, deep, back = (rng.integers(-3, 4, (*size, *shape)) for shape in shapes)

    def fn(x):
        return [
            nn.conv(x, plain.astype(x.dtype), **spread),
            nn.conv(x, grouped.astype(x.dtype), **spread),
            nn.depthwise_conv(x, deep.astype(x.dtype), **spread),
            nn.conv_transpose(x, back.astype(x.dtype), **spread),
            nn.max_pool(x, size, **how),
            nn.average_pool(x, size, **how),
            nn.extract_patches(x, size, **spread),
        ]

    return fn


@pytest.mark.parametrize("seed", range(12))
def test_random_windows(seed):
    rng = np.random.default_rng(seed)
    rank, dtype = seed % 3 + 1, "float64" if seed >= 9 else "float32"
    fn = windowed(rng, rank)
    shapes = [(2, *[7] * rank, 4), (1, *[6, 8, 5][:rank], 4), (0, *[5] * rank, 4)]
    calls = [[rng.integers(-4, 5, shape).astype(dtype)] for shape in shapes]
    for file in check(fn, *calls), check(fn, calls[0], free=[0]):
        assert dtype == "float64" or {"Conv", "ConvTranspose", "MaxPool"} <= set(file.ops)


@pytest.mark.parametrize("seed", range(4))
def test_the_gradients_of_random_windows(seed):
    rng = np.random.default_rng(seed)
    fn = windowed(rng, seed % 2 + 1)
    filter = np.ones((2,) * (seed % 2 + 1) + (4, 1), np.float32)

    def gradients(x):
        of_images = [plait.grad(lambda y, i=i: (fn(y)[i] ** 2).sum())(x) for i in range(7)]
        ways = nn.conv, nn.depthwise_conv
        return of_images, [
            plait.grad(lambda w, f=f: f(x, w).sum())(plait.asarray(filter)) for f in ways
        ]

    shapes = [(2, *[size] * (seed % 2 + 1), 4) for size in (7, 6)]
    check(gradients, *([rng.integers(-4, 5, shape).astype(np.float32)] for shape in shapes))


def test_a_pool_keeps_nan_and_infinities():
    routed = plait.grad(lambda x: nn.max_pool(x, 2, 1, "same").sum())

    def fn(x):
        return nn.max_pool(x, 2), nn.max_pool(x, 3, 2, "same"), nn.average_pool(x, 2), routed(x)

    x = lines("float32", (2, 6, 16, 6)).swapaxes(2, 3)
    check(fn, [x], [np.where(np.isnan(x), 0, x)], [np.full_like(x, -np.inf)])


def test_zeros_around_an_image_become_a_convolution_s_padding_but_not_a_pool_s():
    def padded(x):
        return plait.pad(x, ((0, 0), (2, 0), (1, 3), (0, 0)))

    def convolved(x):
        return nn.conv(padded(x), np.arange(36, dtype=np.float32).reshape(3, 3, 2, 2), 2)

    calls = [[-np.arange(2 * n * 6, dtype=np.float32).reshape(1, n, 6, 2) - 1] for n in (5, 6)]
    assert not {"Concat", "Pad"} & set(check(convolved, calls[0]).ops)
    for some in calls, calls[:1]:
        check(
            lambda x: (convolved(x), nn.max_pool(padded(x), 3), nn.average_pool(padded(x), 3)),
            *some,
        )


def test_nan_passes_through_a_convolution_and_its_activation():
    kernel = np.ones((3, 3, 16, 16), np.float32)
    x = np.ones((1, 6, 6, 16), np.float32)
    x[0, 0, 0, 0] = np.nan
    check(lambda x: [f(nn.conv(x, kernel * n)) for n, f in [(1, nn.relu), (2, nn.relu6)]], [x])


@pytest.mark.parametrize("length", [1, 8, 13])
def test_fourier_transforms(length):
    def fn(x):
        return plait.fft.fft((x, x * x)), plait.fft.irfft(plait.fft.rfft(x, 10), 10)

    rng = np.random.default_rng(length)
    check(fn, *([rng.random((count, length), np.float32)] for count in (0, 1, 3)))


def test_random_bits_are_plait_s():
    def fn(key, x):
        draws = plait.random.uniform(key, x.shape), plait.random.normal(key, x.shape)
        return draws, plait.random.randint(key, x.shape, 0, 1 << 30)

    keys = np.array([[0, 0], [2**32 - 1, 12345]], np.uint32)
    check(fn, [keys[0], np.zeros(3)], [keys[1], np.zeros(200)])


@pytest.mark.parametrize("start", range(0, len(op_cases.CASES), 25))
def test_the_ops_that_are_compared_with_numpy(start):
    for case in op_cases.CASES[start : start + 25]:
        try:
            calls = [case.inputs(batch, np.float32) for batch in (3, 7)]
            check(lambda *xs, fn=case.fn: fn(plait, *xs), *calls, example_sizes=5)
        except Exception as error:
            raise AssertionError(case.name) from error


@pytest.mark.parametrize("opset", [18, 24])
@pytest.mark.parametrize("name", ["floats", "counting", "layout", "lines", "windows"])
def test_the_programs_that_plait_s_own_files_are_tested_with(name, opset):
    fn = export_cases.CASES[name]
    file = exported(fn, export_cases.SIGNATURE, opset_version=opset)
    for count in (2, 5):
        x = export_cases.rows(count)
        assert_same(file(x), plait.function(fn)(x), absolute=100)


def test_strings_move_as_numbers_do():
    def fn(x, indices):
        taken = [plait.take(x, indices, axis) for axis in range(3)]
        put = plait.scatter_update(x, indices[:, :1], x[::-1][:2])
        rows = plait.scan(lambda last, row: (row, last), x[0], x)
        moved = x[::-1], x[:, ::-2, 1:], x.T, plait.concatenate([x, x], 1), plait.tile(x, 2)
        return taken, put, rows, moved, plait.take_along_axis(x[:2], indices[:, :, None], 1)

    words = np.array([f"a word that is too long to lie in place, {i}" for i in range(60)], object)
    indices = np.array([[1, -1], [0, 2]])
    check(fn, *([words[: n * 12].reshape(n, 3, 4), indices] for n in (3, 5)))


def test_strings_and_categories():
    words = np.array(["a", "b c", "é", ""], object)

    def fn(texts, ids, x):
        return [
            plait.where(texts == "a", texts[:1], texts)[::-1].T,
            _core.Vocabulary("c", words[:3]).ids(texts, 0, -5),
            _core.Vocabulary("c", words[:2]).ids(texts, 1, 0, padded=False),
            _core.Vocabulary("c", np.int64([3, 1])).ids(ids, 0, 9),
            _core.identity_ids("c", ids, 3, 0),
            _core.bucket_ids("c", x, [-1, 0.1, 1 / 3, 2.5]),
        ]

    ids = np.arange(-2, 6).reshape(2, 4)
    check(fn, [np.stack([words, words[::-1]]), ids, edges("float32")[:, None]], free=[0])


@pytest.mark.parametrize(("cleans", "ngrams"), [(True, [1]), (False, [1, 2]), (True, [3, 1])])
def test_random_texts_have_plait_s_tokens(cleans, ngrams):
    rng = np.random.default_rng(0)
    letters = [*"aaabbAB   .,!\\\t\n\v\f\réÉ\u00a0\u2003\x1c日"]
    known = np.array(["a", "b", "A", "ab", "a a", "a b", "é", "É", "a a a", "a.", "日"], object)
    tokenizer = _core.Tokenizer(cleans, cleans, "whitespace", ngrams)
    encoder = _core.TextEncoder(tokenizer, _core.Vocabulary("c", known))
    texts = ["".join(rng.choice(letters, rng.integers(30))) for _ in range(200)]
    batches = [texts, ["a A a"], [""], ["", " ", "..."], []]
    check(
        lambda x: (encoder.sequences(x, 6), encoder.counts(x, 13)),
        *([np.array(batch, object)] for batch in batches),
    )
