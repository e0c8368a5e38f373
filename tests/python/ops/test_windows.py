"""Convolution, pooling, attention and top-k, against NumPy and finite differences."""

import itertools

import numpy as np
import pytest

import plait
from plait import nn
from plait._trace.function import Function


def patches_of(x, sizes, strides, dilations, padding, fill):
    """(batch, positions..., taps, channels)."""
    reaches = [(size - 1) * rate + 1 for size, rate in zip(sizes, dilations, strict=True)]
    if padding == "same":
        totals = [
            max((-(-n // stride) - 1) * stride + reach - n, 0)
            for n, stride, reach in zip(x.shape[1:-1], strides, reaches, strict=True)
        ]
        widths = [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)]
        x = np.pad(x, widths, constant_values=fill)
    taps = []
    for tap in itertools.product(*map(range, sizes)):
        parts = zip(tap, dilations, x.shape[1:-1], reaches, strides, strict=True)
        cuts = (slice(t * d, n - r + t * d + 1, s) for t, d, n, r, s in parts)
        taps.append(x[(slice(None), *cuts)])
    return np.stack(taps, -2)


def random_case(seed):
    """An op, its NumPy form, and float64 operands."""
    rng = np.random.default_rng(seed)
    axes = rng.integers(1, 4)
    sizes, strides, rates = (rng.integers(1, top, axes).tolist() for top in (4, 4, 3))
    padding = str(rng.choice(["same", "valid"]))
    channels = int(rng.choice([1, 2, 6, 18]))
    x = rng.standard_normal((3, *rng.integers(5, 9 - axes + 1, axes), channels))
    kind = ["conv", "depthwise", "max", "average"][seed % 4]
    if kind in ("max", "average"):
        pool = nn.max_pool if kind == "max" else nn.average_pool
        total = np.nanmax if kind == "max" else np.nanmean
        return (
            lambda v: pool(v, sizes, strides, padding),
            lambda v: total(patches_of(v, sizes, strides, [1] * axes, padding, np.nan), -2),
            [x],
        )
    groups = channels if kind == "depthwise" else int(rng.choice([1, min(channels, 2)]))
    shape = (channels, 2) if kind == "depthwise" else (channels // groups, 2 * groups)
    op = nn.depthwise_conv if kind == "depthwise" else nn.conv

    def expected(v, w):
        patches = patches_of(v, sizes, strides, rates, padding, 0)
        split = patches.reshape(*patches.shape[:-1], groups, -1)
        y = np.einsum("...tgc,tcgf->...gf", split, w.reshape(-1, channels // groups, groups, 2))
        return y.reshape(*y.shape[:-2], -1)

    return (
        lambda v, w: op(v, w, strides, padding, dilation_rate=rates),
        expected,
        [x, rng.standard_normal((*sizes, *shape))],
    )


def slope(fn, operands, index, direction):
    def moved(step):
        return fn(
            *(
                x + step * direction * (i == index) if i == index else x
                for i, x in enumerate(operands)
            )
        )

    return (moved(1e-6) - moved(-1e-6)) / 2e-6


@pytest.mark.parametrize("seed", range(48))
def test_values_and_two_orders_of_gradients_are_right_eager_and_compiled(seed):
    op, expected, operands = random_case(seed)
    rng = np.random.default_rng(seed)

    def loss(*tensors):
        return plait.sum(plait.sin(op(*tensors)))

    def first(*tensors):
        return plait.grad(loss, tuple(range(len(tensors))))(*tensors)

    def size_of_first(*tensors):
        return sum(plait.sum(g * g) for g in first(*tensors))

    def everything(*tensors):
        second = plait.grad(size_of_first, tuple(range(len(tensors))))(*tensors)
        return op(*tensors), first(*tensors), second

    def exact(fn):
        return lambda *arrays: float(fn(*(plait.asarray(x, "float64") for x in arrays)))

    for dtype, tolerance in (("float32", 2e-3), ("float64", 1e-9)):
        tensors = [plait.asarray(x, dtype) for x in operands]
        y, gradients, seconds = everything(*tensors)
        np.testing.assert_allclose(y, expected(*operands), atol=tolerance)
        traced = Function(everything, compile_options={"tile_rows": 2})(*tensors)
        for got, wanted in zip(
            [traced[0], *traced[1], *traced[2]], [y, *gradients, *seconds], strict=True
        ):
            np.testing.assert_allclose(got, wanted, atol=tolerance * np.abs(wanted).max())
    for index, x in enumerate(operands):
        direction = rng.standard_normal(x.shape)
        for fn, found in ((loss, gradients), (size_of_first, seconds)):
            wanted = slope(exact(fn), operands, index, direction)
            assert np.sum(found[index].numpy() * direction) == pytest.approx(
                wanted, rel=1e-4, abs=1e-4
            )


@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize(("size", "stride"), [(3, 1), (3, 2), (2, 2), (4, 3)])
def test_the_transposed_convolution_is_the_gradient_of_the_plain_one(padding, size, stride):
    rng = np.random.default_rng(0)
    g, kernel = (
        plait.asarray(rng.random(s, np.float32)) for s in [(2, 4, 5, 3), (size, size, 6, 3)]
    )
    y = nn.conv_transpose(g, kernel, stride, padding)
    back = plait.grad(lambda x: plait.sum(nn.conv(x, kernel, stride, padding) * g))
    np.testing.assert_allclose(y, back(plait.zeros_like(y)), rtol=1e-5)


def test_channels_may_come_first():
    rng = np.random.default_rng(0)
    x, kernel = rng.random((2, 6, 7, 3), np.float32), rng.random((3, 2, 3, 4), np.float32)
    first = nn.conv(x.transpose(0, 3, 1, 2), kernel, data_format="channels_first")
    np.testing.assert_allclose(first.numpy().transpose(0, 2, 3, 1), nn.conv(x, kernel), rtol=1e-6)


def test_the_first_of_tied_maxima_gets_the_gradient():
    gradient = plait.grad(lambda x: plait.sum(nn.max_pool(x, 2)))(plait.ones((1, 2, 2, 1)))
    assert gradient.numpy().ravel().tolist() == [1, 0, 0, 0]


def test_one_trace_serves_every_size_of_image():
    kernel = plait.asarray(np.random.default_rng(0).random((3, 3, 2, 4), np.float32))

    def features(x):
        return nn.average_pool(nn.max_pool(nn.conv(x, kernel, 2, "same"), 2), 3, 2, "same")

    traced = plait.function(features, input_signature=[plait.TensorSpec((None, None, None, 2))])
    for shape in [(1, 8, 9), (3, 21, 6), (2, 4, 4), (0, 5, 5)]:
        x = np.random.default_rng(1).random((*shape, 2), np.float32)
        np.testing.assert_allclose(traced(x), features(x), rtol=1e-5)
    assert traced.trace_count == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: nn.conv(x, plait.ones((2, 2, 2, 4))), "3 channels"),
        (lambda x: nn.conv(x, plait.ones((9, 2, 3, 4))), "does not fit"),
        (lambda x: nn.conv(x, plait.ones((2, 3, 4))), "one rank"),
        (lambda x: nn.max_pool(x, 2, 0), "strides must be"),
        (lambda x: nn.max_pool(x, (2, 2, 2)), "sizes must be"),
        (lambda x: nn.max_pool(x, 2, padding="full"), "'same' or 'valid'"),
        (lambda x: nn.sum_patches(nn.extract_patches(x, 2), (9, 9), 2), "not the patches"),
    ],
)
def test_a_mistake_is_named(call, words):
    with pytest.raises(ValueError, match=words):
        call(plait.ones((1, 5, 5, 3)))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32", "uint8"])
@pytest.mark.parametrize(("length", "k"), [(5, 5), (64, 1), (200, 64), (1000, 20), (300, 100)])
def test_top_k_is_the_head_of_a_stable_sort(dtype, length, k):
    rng = np.random.default_rng(length)
    x = rng.integers(0, 100, (7, length)).astype(dtype)
    if x.dtype.kind == "f":
        x[1] -= 50
        x[2, ::3], x[3, 1::7], x[4], x[5, ::2] = np.nan, np.inf, -np.inf, -0.0
    values, indices = plait.top_k(plait.asarray(x, dtype), k)
    wanted = length - 1 - np.argsort(x[:, ::-1], kind="stable")[:, ::-1][:, :k]
    np.testing.assert_array_equal(indices, wanted)
    np.testing.assert_array_equal(values, np.take_along_axis(x, wanted, -1))


def test_attention_with_shared_heads_a_bias_and_masks():
    rng = np.random.default_rng(0)
    q, k, v = (rng.standard_normal((2, n, h, 8), np.float32) for n, h in [(5, 4), (7, 2), (7, 2)])
    bias, mask = rng.random((4, 5, 7), np.float32), rng.random((2, 1, 5, 7)) > 0.3
    mask[..., 0] = True
    scores = np.einsum("bthw,bshw->bhts", q, k.repeat(2, 2)) / 8**0.5 + bias
    weights = np.exp(scores) * (mask & np.tri(5, 7, dtype=bool))
    wanted = np.einsum("bhts,bshw->bthw", weights / weights.sum(-1, keepdims=True), v.repeat(2, 2))
    for attend in (
        nn.dot_product_attention,
        plait.function(lambda *a, **o: nn.dot_product_attention(*a, **o)),
    ):
        np.testing.assert_allclose(attend(q, k, v, bias, mask, is_causal=True), wanted, atol=1e-5)


@pytest.mark.parametrize(("axes", "size", "stride"), [(1, 8, 4), (1, 3, 1), (2, 3, 1), (2, 4, 2)])
def test_a_valid_convolution_compiles_for_symbolic_sizes(axes, size, stride):
    rng = np.random.default_rng(0)
    kernel = rng.standard_normal((size,) * axes + (2, 3), np.float32)

    def convolve(x):
        return plait.tanh(nn.conv(x, kernel, stride))

    spec = plait.TensorSpec((None,) * (axes + 1) + (2,), "float32")
    traced = plait.function(convolve, input_signature=[spec])
    for shape in [(3, 20, 17), (40, 33, 26)]:
        x = rng.standard_normal((*shape[: axes + 1], 2), np.float32)
        np.testing.assert_allclose(traced(x), convolve(x), atol=1e-5)
    assert traced.trace_count == 1
