"""Each family of kernels gives the CPU's answer, for any dtype, strides and size."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import plait
from plait import nn

FLOATS = ["float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
HALVES = ["float16", ml_dtypes.bfloat16]
DTYPES = ["bool", *INTEGERS, *HALVES, *FLOATS]
SPECIAL = [0.0, -0.0, 1, -1, 0.5, -2.5, 3, 1e-40, 300.7, 7e4, 3e9, -1e19, np.inf, -np.inf, np.nan]


def on(device, function, *arrays):
    with plait.device(device):
        results = function(*map(plait.asarray, arrays))
    results = results if isinstance(results, list | tuple) else [results]
    assert {result.device for result in results} == {"cpu" if device == "cpu" else "cuda:0"}
    return [result.numpy() for result in results]


def assert_same(function, *arrays, tolerance=0.0, compiled=False):
    """Within `tolerance` of the largest result, or of each result's own size if that is all."""
    ours = on("cuda", plait.function(function) if compiled else function, *arrays)
    for got, expected in zip(ours, on("cpu", function, *arrays), strict=True):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        if got.dtype in HALVES:
            got, expected = got.astype("float32"), expected.astype("float32")
        if got.dtype.kind != "f" or tolerance == 0:
            np.testing.assert_array_equal(got, expected)
        else:
            scale = np.median(np.abs(expected[np.isfinite(expected)]).tolist() or [0])
            np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance * scale)


def draw(shape, dtype="float32", seed=0):
    rng = np.random.default_rng([seed, *shape])
    if np.dtype(dtype).kind in "iub":
        return rng.integers(-5, 6, shape).astype(dtype)
    return rng.standard_normal(shape).astype(dtype)


def key(seed):
    return plait.asarray([seed, 0], "uint32")


def edges(dtype):
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        small = np.array([0, 1, 2, 7, 8, 31, 33, 64, 100, -1, -3]).astype(dtype)
        return np.concatenate([small, np.array([limits.min, limits.max], dtype)])
    with np.errstate(all="ignore"):
        return np.array(SPECIAL).astype(dtype)


EXACT_BINARY = [
    *("add", "subtract", "multiply", "floor_divide", "remainder"),
    *("minimum", "maximum", "equal", "less"),
]
BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"]
ROUNDED = [
    *("exp", "expm1", "log", "log1p", "erf", "erfinv", "rsqrt", "sin", "cos", "tan"),
    *("arcsin", "arccos", "sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh"),
]


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_arithmetic_has_the_same_bits_at_the_edges(dtype):
    names = EXACT_BINARY + (BITWISE if dtype in INTEGERS else ["divide"])
    unary = ["negative", "abs", "sign"] + (["floor", "ceil", "round", "sqrt"] * (dtype in FLOATS))

    def apply(a, b):
        return [getattr(plait, n)(a, b) for n in names] + [getattr(plait, n)(a) for n in unary]

    assert_same(apply, edges(dtype)[:, None], edges(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("compiled", [False, True])
def test_transcendentals_agree_to_rounding(dtype, compiled):
    def apply(x):
        return [getattr(plait, name)(x) for name in ROUNDED] + [nn.sigmoid(x), plait.abs(x) ** x]

    x = np.concatenate([np.delete(edges(dtype), 7), draw((50,), dtype)])
    assert_same(apply, x, tolerance=8 * np.finfo(dtype).eps, compiled=compiled)


@pytest.mark.parametrize("source", DTYPES)
def test_every_conversion_has_the_same_bits(source):
    assert_same(lambda x: [plait.astype(x, dtype) for dtype in DTYPES], edges(source))


def test_a_chain_mixes_integers_casts_and_random_bits():
    def chain(x, n):
        mask = plait.random.uniform(key(3), x.shape) < 0.5
        return plait.where(mask, plait.astype(n // 3 + 1, "float32") * x, 0.25), n ^ 5

    assert_same(chain, draw((7, 33)), draw((33,), "int32"), compiled=True)


def test_random_numbers_are_the_cpus():
    assert_same(lambda: plait.random.uniform(key(1), (1000,)))
    assert_same(lambda: plait.random.randint(key(2), (1000,), 0, 1000))
    assert_same(lambda: plait.random.shuffle(key(3), plait.arange(100)))
    assert_same(lambda: plait.random.normal(key(4), (1000,)), tolerance=1e-6)


VIEWS = {
    "transposed": lambda x: plait.transpose(x, (2, 0, 1)),
    "reversed": lambda x: x[::-1, :, ::-2],
    "sliced": lambda x: x[1:, 2:5, 1:],
    "broadcast": lambda x: plait.broadcast_to(x[:, :1], (4, 3, 18)),
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("view", VIEWS)
def test_every_family_reads_any_strides(view):
    def apply(x):
        x = VIEWS[view](x)
        picks = plait.asarray([1, 0, 1])
        return [
            x * x[..., :1],
            plait.concatenate([x, x], 1),
            plait.pad(x, ((0, 1), (2, 0), (1, 1))),
            plait.sum(x, (0, 2)),
            plait.cumsum(x, 1),
            plait.argsort(x, 1),
            plait.take(x, picks, axis=2),
            x @ plait.swapaxes(x, 1, 2),
        ]

    assert_same(apply, draw((4, 6, 18), "int32").astype("float32"))


@pytest.mark.parametrize("shape", [(1, 1), (3, 70_001), (70_001, 3), (300, 257), (2, 0)])
@pytest.mark.parametrize("axis", [0, 1, None])
def test_reductions_of_any_shape(shape, axis):
    assert_same(lambda x: plait.sum(x, axis), np.abs(draw(shape)), tolerance=2e-6)
    assert_same(lambda x: plait.sum(x, axis), draw(shape, "int32"))
    if 0 not in shape:
        assert_same(lambda x: [plait.max(x, axis), plait.argmin(x, axis)], draw(shape).round())


def test_nan_is_every_extreme_and_sorts_last():
    x = np.stack([np.roll(edges("float32"), shift) for shift in range(3)])
    x = np.concatenate([x, x, -x], axis=1)
    extremes = [plait.min, plait.max, plait.argmin, plait.argmax, plait.argsort]
    assert_same(lambda x: [f(x, 1) for f in extremes] + list(plait.top_k(x, 20)), x)


@pytest.mark.parametrize("shape", [(5, 1), (300, 17), (2, 129), (1, 40_000)])
def test_running_totals(shape):
    assert_same(lambda x: plait.cumsum(x, 1), draw(shape, "int32"))


@pytest.mark.parametrize("length", [1, 15, 16, 17, 33, 100, 1025])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_sorting_is_stable(length, dtype):
    def apply(x):
        picks = [plait.top_k(x, k)[1] for k in (0, 1, 5, 40, length) if k <= length]
        return [plait.argsort(x, -1), *picks]

    assert_same(apply, draw((3, length), "int32").astype(dtype))


@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "int64"])
def test_gathers_move_elements_of_any_width(dtype):
    indices = draw((4, 7), "int64")
    assert_same(lambda x, i: plait.take(x, i, axis=1), draw((3, 6, 5), dtype), indices)
    assert_same(lambda x, i: plait.take_along_axis(x, i, 1), draw((4, 6), dtype), indices)


def test_a_scatter_adds_repeated_rows_in_the_cpus_order():
    def gradient(table, indices, weights):
        return plait.grad(lambda t: plait.sum(plait.take(t, indices, axis=0) * weights))(table)

    assert_same(gradient, draw((6, 9)), draw((500,), "int64"), draw((500, 9)) * 1e3)


PRODUCTS = [(1, 1, 1), (5, 0, 3), (0, 4, 3), (65, 17, 63), (33, 40, 130), (3, 1500, 5)]


@pytest.mark.parametrize(("rows", "depth", "columns"), PRODUCTS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
def test_products_of_any_shape_and_order(rows, depth, columns, dtype):
    def apply(a, b):
        turned = [(x, plait.swapaxes(plait.swapaxes(x, 1, 2) + 0, 1, 2)) for x in (a, b)]
        return [left @ right for left, right in itertools.product(*turned)]

    # Small whole numbers make every sum exact.
    a, b = draw((2, rows, depth), "int32"), draw((2, depth, columns), "int32", seed=1)
    assert_same(apply, a.astype(dtype), b.astype(dtype))


@pytest.mark.parametrize(("rows", "depth", "columns"), PRODUCTS[3:])
def test_tf32_rounds_the_operands_and_nothing_else(rows, depth, columns):
    def rounded(x):
        return ((x.view("uint32") + 0x1000) & 0xFFFFE000).view("float32").astype("float64")

    a, b = draw((rows, depth)), draw((depth, columns), seed=1)
    plait.set_tf32_enabled(True)
    (got,) = on("cuda", plait.matmul, a, b)
    has_tensor_cores = plait.device_info("cuda").compute_capability >= 80
    expected = rounded(a) @ rounded(b) if has_tensor_cores else a.astype("float64") @ b
    np.testing.assert_allclose(got, expected, atol=4e-7 * depth)


def test_ops_that_only_use_products_keep_their_digits_under_tf32(tmp_path):
    def apply(x):
        inverse = plait.linalg.pinv(x)
        smaller = plait.image.resize(x[..., None], (3, 2), antialias=True)
        return inverse, smaller, plait.grad(lambda x: plait.sum(plait.linalg.pinv(x)))(x)

    plait.set_tf32_enabled(True)
    x = draw((9, 4))
    assert_same(apply, x, tolerance=1e-5)
    plait.export(plait.function(apply), tmp_path / "f.plait", [plait.TensorSpec(x.shape, x.dtype)])
    with plait.device("cuda"):
        loaded = plait.load(tmp_path / "f.plait")(x)
    np.testing.assert_allclose(loaded[0], np.linalg.pinv(x), atol=1e-6)


@pytest.mark.parametrize("dtype", FLOATS)
def test_whole_powers_that_a_float_can_hold_are_exact(dtype):
    assert_same(plait.power, np.array([[2], [-2], [0.5]], dtype), np.arange(-60, 60, dtype=dtype))
    assert_same(plait.power, np.array([[3], [10], [0]], dtype), np.arange(11, dtype=dtype))


@pytest.mark.parametrize("depth", [9, 700])
def test_epilogues(depth):
    def layer(x, w, bias, other):
        return (
            nn.relu((x @ w) * 0.5 + bias + other),
            other - x @ (w + 1),
            plait.grad(lambda h: plait.sum((nn.relu(h) @ plait.transpose(w)) * x))(other),
        )

    arrays = [draw(shape, "int32") for shape in [(70, depth), (depth, 5), (5,), (70, 5)]]
    assert_same(layer, *(array.astype("float32") for array in arrays), compiled=True)


WINDOWS = [
    ((2, 9, 3), (3,), {"strides": 2, "padding": "same"}),
    ((2, 7, 8, 3), (3, 2), {"padding": "valid"}),
    ((2, 7, 8, 3), (3, 3), {"strides": (2, 3), "padding": "same"}),
    ((1, 4, 5, 4, 2), (2, 3, 2), {"padding": "same"}),
]


def with_gradients(function):
    def apply(*xs):
        y = function(*xs)
        weights = plait.reshape(plait.arange(y.size) % 5, y.shape)
        return [y, *plait.grad(lambda *xs: plait.sum(function(*xs) * weights), range(len(xs)))(*xs)]

    return apply


@pytest.mark.parametrize(("image", "window", "options"), WINDOWS)
@pytest.mark.parametrize("compiled", [False, True])
def test_windows_and_their_gradients(image, window, options, compiled):
    x = draw(image, "int32").astype("float32")
    filters = draw((*window, image[-1], 5), "int32").astype("float32")
    depthwise = draw((*window, image[-1], 1), "int32").astype("float32")
    dilated = options if "strides" in options else options | {"dilation_rate": 2}
    for function, arrays in [
        (lambda x, w: nn.conv(x, w, **dilated), (x, filters)),
        (lambda x, w: nn.depthwise_conv(x, w, **dilated), (x, depthwise)),
        (lambda x: nn.max_pool(x, window, **options), (x,)),
    ]:
        assert_same(with_gradients(function), *arrays, compiled=compiled)
