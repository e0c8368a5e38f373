"""What the cases of `rare_op_cases` leave out: bits, integers, edge cases and errors."""

import itertools

import numpy as np
import pytest
import scipy.special
import scipy.stats

import plait


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", ["nextafter", "copysign", "fmod", "fmax", "hypot"])
def test_special_values_equal_numpy(name, dtype):
    values = np.array([0, -0.0, 3, -3, 4, np.inf, -np.inf, np.nan], dtype)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(values[:, None], values)
    result = getattr(plait, name)(plait.asarray(values[:, None]), plait.asarray(values))
    np.testing.assert_allclose(result, expected, rtol=0 if name != "hypot" else 1e-15)


@pytest.mark.parametrize("name", ["gcd", "lcm", "fmod"])
def test_integer_ops_equal_numpy(name):
    a, b = np.arange(-12, 13, dtype="int16")[:, None], np.int16([-9, -4, 1, 6])
    assert getattr(plait, name)(a, b).tolist() == getattr(np, name)(a, b).tolist()


def test_a_view_has_the_same_bytes():
    raw = np.random.default_rng(0).integers(0, 120, (2, 16), dtype="uint8")
    for source, target in itertools.product(["int8", "float16", "uint32", "float64"], repeat=2):
        viewed = plait.view(plait.asarray(raw.view(source)), target).numpy()
        np.testing.assert_array_equal(viewed, raw.view(target), strict=True)


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_unique_equals_numpy_and_traces_with_a_size(axis):
    x = np.random.default_rng(1).integers(0, 2, (7, 3))
    expected = np.unique(x, True, True, True, axis)
    traced = plait.function(lambda x: plait.unique(x, True, True, True, axis, len(expected[1])))
    for results in (plait.unique(x, True, True, True, axis), traced(x)):
        assert [part.tolist() for part in results] == [part.tolist() for part in expected]


def test_a_singular_matrix_has_a_gradient_of_its_determinant():
    gradient = plait.grad(plait.linalg.det)(np.float32([[1, 2], [2, 4]]))
    np.testing.assert_allclose(gradient, [[4, -2], [-2, 1]], atol=1e-5)


def test_equal_singular_values_leave_the_gradient_of_pinv_right():
    gradient = plait.grad(lambda a: plait.linalg.pinv(a)[0, 1])(np.eye(2))
    np.testing.assert_allclose(gradient, [[0, -1], [0, 0]], atol=1e-12)


def test_eig_gives_real_eigenvalues_and_refuses_complex_ones():
    a = np.array([[2.0, 1], [0.5, 4]])
    values, vectors = plait.linalg.eig(a)
    np.testing.assert_allclose(a @ vectors.numpy(), vectors * values)
    gradient = plait.grad(lambda a: plait.prod(plait.linalg.eig(a)[0]))(a)
    np.testing.assert_allclose(gradient, [[4, -0.5], [-1, 2]])
    with pytest.raises(NotImplementedError, match="complex"):
        plait.linalg.eig([[0.0, 1], [-1, 0]])


@pytest.mark.parametrize("name", ["svd", "qr", "eigh", "eig", "lu_factor", "slogdet"])
def test_nan_and_empty_matrices_pass_through_a_decomposition(name):
    decompose = getattr(plait.linalg, name)
    assert np.isnan(decompose(np.full((3, 3), np.nan))[0].numpy()).all()
    assert decompose(np.zeros((2, 0, 0)))[0].shape[0] == 2


@pytest.mark.parametrize(
    ("fn", "arguments", "message"),
    [
        (plait.linalg.cholesky, [-np.eye(2)], "not positive definite"),
        (plait.linalg.inv, [np.ones((2, 3))], r"square matrices, not the shape \(2, 3\)"),
        (plait.linalg.solve, [np.eye(2), np.ones(3)], "does not suit"),
        (plait.linalg.norm, [np.ones(3), "nuc"], "no order 'nuc'"),
        (plait.fft.fft, [(np.ones(3), np.ones(4))], "one shape"),
        (plait.fft.stft, [np.ones(9), 4, 2, np.ones(5)], "does not fit"),
        (plait.view, [np.ones(3, "int8"), "int16"], "no whole number"),
        (plait.searchsorted, [np.eye(2), 1], "sorted vector"),
    ],
)
def test_bad_input_is_named(fn, arguments, message):
    with pytest.raises(ValueError, match=message):
        fn(*arguments)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("gamma", [0.2]), ("gamma", [7.0]), ("beta", [0.3, 2.0]), ("binomial", [10**9, 0.3])],
)
def test_draws_follow_their_distribution(name, parameters):
    draws = getattr(plait.random, name)(5, (4000,), *parameters, "float64").numpy()
    reference = getattr(scipy.stats, name.removesuffix("ial"))(*parameters)
    assert scipy.stats.kstest(draws, reference.cdf).pvalue > 0.01


def test_few_trials_follow_the_binomial_distribution():
    draws = plait.random.binomial(3, (20000,), 40, 0.1, "int32").numpy()
    shares = np.bincount(draws, minlength=41) / draws.size
    np.testing.assert_allclose(shares, scipy.stats.binom.pmf(np.arange(41), 40, 0.1), atol=0.01)


def test_the_gradients_for_a_shape_parameter():
    # The mean of the gamma distribution is its parameter.
    slope = plait.grad(lambda alpha: plait.mean(plait.random.gamma(1, (20000,), alpha)))(0.7)
    assert abs(float(slope) - 1) < 0.03
    up, down = scipy.special.gammainc([2 + 1e-6, 2 - 1e-6], 1.5)
    slope = plait.grad(plait.gammainc)(np.array(2.0), 1.5)
    np.testing.assert_allclose(slope, (up - down) / 2e-6, rtol=1e-6)
