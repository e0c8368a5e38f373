"""Image ops, blocks and CTC: against SciPy or brute force, finite differences, and their traces."""

import itertools

import numpy as np
import pytest
from scipy import ndimage, special

import plait
from plait import image, nn

SHEAR = np.array([0.9, 0.13, 0.37, -0.21, 1.1, 0.43, 0.01, 0.02])
CORNERS = np.array([[0, 0], [5, 0], [0, 4], [5, 4]], "float64")
MOVED = CORNERS + np.array([[0.3, 0.2], [-0.4, 0.1], [0.2, -0.3], [0.1, 0.4]])


def random(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.05, 0.95, shape)


def ctc(x):
    ones = plait.ones(x.shape[0], "int32")
    labels = ones[:, None] * plait.asarray([1, 2, -1])
    return nn.ctc_loss(labels, x[:, :, 0], 2 * ones, ones * x.shape[1] - 1)


OPS = {
    "grayscale": image.rgb_to_grayscale,
    "to_hsv": image.rgb_to_hsv,
    "to_rgb": image.hsv_to_rgb,
    "blur": lambda x: image.gaussian_blur(x, (3, 4), (0.7, 1.5)),
    "sobel": image.sobel_edges,
    "nearest": lambda x: image.resize(x, (3, 7), "nearest"),
    "bicubic": lambda x: image.resize(x, (9, 3), "bicubic"),
    "antialias": lambda x: image.resize(x, (2, 3), "lanczos3", antialias=True),
    "crop": lambda x: image.resize(x, (2, 8), crop_to_aspect_ratio=True),
    "pad": lambda x: image.resize(x, (2, 8), pad_to_aspect_ratio=True),
    "affine": lambda x: image.affine_transform(x, SHEAR, fill_mode="reflect"),
    "perspective": lambda x: image.perspective_transform(x, CORNERS, MOVED),
    "elastic": lambda x: image.elastic_transform(x, plait.asarray([1, 2], "uint32"), 2.0, 0.6),
    "average": lambda x: nn.adaptive_average_pool(x, (3, 4)),
    "max": lambda x: nn.adaptive_max_pool(x, 3),
    "unfold": lambda x: nn.unfold(x, 2, padding=1),
    "ctc": ctc,
}


@pytest.mark.parametrize("name", OPS)
def test_one_trace_gives_the_eager_results_and_the_true_slope(name):
    def value_and_slope(x):
        return plait.value_and_grad(lambda x: plait.sin(OPS[name](x)).sum())(x)

    spec = plait.TensorSpec((None, None, None, 3), "float64")
    traced = plait.function(value_and_slope, input_signature=[spec])
    for shape in [(2, 5, 6, 3), (3, 7, 5, 3)]:
        x, step = plait.asarray(random(*shape)), 1e-6 * random(*shape, seed=1)
        value, slope = traced(x)
        np.testing.assert_allclose(value, value_and_slope(x)[0], rtol=1e-6)
        rise = value_and_slope(x + step)[0] - value_and_slope(x - step)[0]
        np.testing.assert_allclose(2 * (slope * step).sum(), rise, rtol=1e-4)
    assert traced.trace_count == 1


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("fill", ["constant", "nearest", "wrap", "mirror", "reflect"])
def test_map_coordinates_matches_scipy(order, fill):
    x, positions = random(4, 5), 24 * random(2, 60) - 10
    mode = {"constant": "grid-constant", "wrap": "grid-wrap"}.get(fill, fill)
    expected = ndimage.map_coordinates(x, positions, order=order, mode=mode, cval=2)
    ours = image.map_coordinates(plait.asarray(x), plait.asarray(positions), order, fill, 2)
    np.testing.assert_allclose(ours, expected, atol=1e-9)


def test_a_homography_reads_each_end_point_from_its_start():
    matrix = np.append(image.homography(CORNERS, MOVED), 1).reshape(3, 3)
    sources = np.c_[MOVED, np.ones(4)] @ matrix.T
    np.testing.assert_allclose(sources[:, :2] / sources[:, 2:], CORNERS, atol=1e-5)


def test_fold_is_the_transpose_of_unfold():
    x, options = random(2, 3, 7, 6), {"dilation": (2, 1), "padding": (1, 0), "stride": 2}
    blocks = nn.unfold(x, (2, 3), **options)
    y = random(*blocks.shape)
    folded = nn.fold(y, (7, 6), (2, 3), **options)
    np.testing.assert_allclose((blocks * y).sum(), (folded * x).sum(), rtol=1e-5)


def test_ctc_agrees_with_summing_over_every_alignment():
    logits = 3 * random(1, 5, 3)
    chances, totals = special.softmax(logits[0, :4], axis=1), {}
    for path in itertools.product(range(3), repeat=4):
        labels = tuple(label for label, _ in itertools.groupby(path) if label != 0)
        totals[labels] = totals.get(labels, 0) + chances[range(4), path].prod()
    for labels, total in totals.items():
        padded = [[*labels, *[-1] * (4 - len(labels))]]
        loss = nn.ctc_loss(padded, logits, [len(labels)], [4])
        np.testing.assert_allclose(loss, [-np.log(total)], rtol=1e-5)

    decode = plait.function(lambda x: nn.ctc_decode(x, [4], "beam_search", top_paths=5))
    paths, scores = decode(logits)
    best = sorted(totals, key=totals.get, reverse=True)[:5]
    assert [tuple(label for label in path[0] if label >= 0) for path in paths.tolist()] == best
    np.testing.assert_allclose(scores[0], np.log([totals[path] for path in best]), rtol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: image.resize(x, (0, 2)), "must be positive"),
        (lambda x: image.resize(x, (2, 2), "area"), "'area' is not one of"),
        (lambda x: image.affine_transform(x, np.ones((3, 8))), "8 each"),
        (lambda x: nn.depth_to_space(x, 2), "3 is not divisible by 4"),
        (lambda x: nn.fold(x[0], 9, 2), "blocks, not 3"),
        (lambda x: nn.ctc_decode(x[0], [1] * 4, mask_index=3), "not one of the 3 classes"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(random(2, 4, 4, 3))
