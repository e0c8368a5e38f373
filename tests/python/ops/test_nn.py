"""The neural-network ops at their edges. keras/test_parity.py compares their values with JAX."""

import numpy as np
import pytest

import plait
from plait import nn

X = np.random.default_rng(0).standard_normal((3, 4, 5))


def test_logsumexp_passes_infinities_through():
    x = [[-np.inf, -np.inf], [np.inf, 0], [1000, 1000]]
    np.testing.assert_allclose(nn.logsumexp(x, 1), [-np.inf, np.inf, 1000 + np.log(2)], rtol=1e-6)


def test_softmax_takes_several_axes():
    expected = np.exp(X) / np.exp(X).sum((0, 2), keepdims=True)
    np.testing.assert_allclose(nn.softmax(X, (0, 2)), expected, rtol=1e-12)
    np.testing.assert_allclose(nn.log_softmax(X, (0, 2)), np.log(expected), rtol=1e-12)


def test_a_masked_class_leaves_the_sparse_loss_and_its_gradient_finite():
    loss = plait.value_and_grad(lambda x: nn.sparse_categorical_crossentropy(0, x, True))
    value, gradient = loss(np.float32([0, 0, -np.inf]))
    assert float(value) == pytest.approx(np.log(2))
    np.testing.assert_allclose(gradient, [-0.5, 0.5, 0])


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("from_logits", [False, True])
def test_sparse_labels_give_what_one_hot_targets_give(axis, from_logits):
    output, labels = np.exp(X), X.argmin(axis)
    target = nn.one_hot(labels, X.shape[axis], axis)
    np.testing.assert_allclose(
        nn.sparse_categorical_crossentropy(labels, output, from_logits, axis),
        nn.categorical_crossentropy(target, output, from_logits, axis),
        rtol=1e-12,
    )


def test_a_confident_binary_prediction_keeps_its_digits():
    loss = nn.binary_crossentropy([1.0, 0.0, 0.0], [30.0, -30.0, 30.0], from_logits=True)
    np.testing.assert_allclose(loss, [np.exp(-30), np.exp(-30), 30], rtol=1e-5)


def test_moments_survive_a_large_mean_and_half_precision():
    mean, variance = nn.moments(np.float32([10_000, 10_002]))
    assert (float(mean), float(variance)) == (10_001, 1)
    mean, variance = nn.moments(np.full(100_000, 300, np.float16))
    assert (float(mean), float(variance), mean.dtype) == (300, 0, np.float16)


def test_layer_normalization_puts_its_scale_on_the_axes_given():
    scale = np.arange(15.0).reshape(3, 5)
    axes = (0, 2)
    expected = (X - X.mean(axes, keepdims=True)) / X.std(axes, keepdims=True) * scale[:, None]
    np.testing.assert_allclose(nn.layer_normalization(X, scale, axis=axes, epsilon=0), expected)


def test_l2_normalize_leaves_zero_at_zero():
    np.testing.assert_allclose(nn.l2_normalize([[3.0, 4.0], [0.0, 0.0]]), [[0.6, 0.8], [0, 0]])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.softmax(X, 3), ValueError, r"softmax: axis 3 .* \(3, 4, 5\)"),
        (lambda: nn.glu(X), ValueError, "glu: .* odd length"),
        (lambda: nn.one_hot([0], -1), ValueError, "one_hot: cannot have -1 classes"),
        (lambda: nn.binary_crossentropy(X[0], X), ValueError, r"\(4, 5\) .* \(3, 4, 5\)"),
        (lambda: nn.batch_normalization(X, [0, 0], [1, 1]), ValueError, r"batch_norm.*\(2,\)"),
        (lambda: nn.sparse_categorical_crossentropy([0], X), ValueError, r"shape \(3, 4\)"),
        (lambda: nn.sparse_categorical_crossentropy(2, [0.5, 0.5]), IndexError, "out of range"),
        (lambda: nn.sparse_categorical_crossentropy(-1, [0.5, 0.5]), IndexError, "out of range"),
    ],
)
def test_wrong_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
