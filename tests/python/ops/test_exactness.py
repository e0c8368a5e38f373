"""Numbers keep their values and their digits: conversions, bools, long sums, slopes at zeros."""

import itertools
from collections.abc import Callable

import numpy as np
import pytest

import plait

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
TENTH = float(np.float32(0.1))


@pytest.fixture(params=["eager", "compiled"])
def mode(request) -> Callable:
    return plait.function if request.param == "compiled" else lambda fn: fn


@pytest.mark.parametrize("given", INTEGERS)
def test_an_assignment_keeps_an_integer_or_raises(mode, given):
    limits = np.iinfo(given)
    for wanted in INTEGERS:
        variable = plait.Variable(np.zeros(2, wanted))
        assign = mode(lambda x, variable=variable: variable.assign(x).value())
        room = np.iinfo(wanted)
        edges = {limits.min, limits.max, room.min - 1, room.min, room.max, room.max + 1}
        for value in sorted(n for n in edges if limits.min <= n <= limits.max):
            before, x = variable.tolist(), np.array([1, value], given)
            if room.min <= value <= room.max:
                assert assign(x).tolist() == [1, value]
            else:
                with pytest.raises(OverflowError, match="does not fit"):
                    assign(x)
                assert variable.tolist() == before


def test_no_other_implicit_conversion_wraps():
    spec = plait.TensorSpec((None,), "int32")
    signed = plait.function(lambda x: x + 0, input_signature=[spec])
    traced_narrow = plait.function(lambda x: x + 0, input_signature=[spec])
    traced_narrow(np.int32([1]))
    uses = [
        signed,
        traced_narrow,
        lambda x: plait.Variable(np.int32([0])).assign_add(x),
        lambda x: plait.scatter_update(np.int32([0]), [[0]], x),
        lambda x: plait.dynamic_update_slice(np.int32([0]), x, [0]),
        lambda x: next(iter(plait.data.Dataset.from_generator(lambda: [x], output_signature=spec))),
    ]
    for use in uses:
        assert use(plait.asarray(np.int64([-3]))).tolist() == [-3]
        with pytest.raises(OverflowError):
            use(plait.asarray(np.int64([2**32 + 3])))
    assert plait.astype(np.int64([2**32 + 3]), "int32").tolist() == [3]


@pytest.mark.parametrize("op", [plait.sum, plait.cumsum])
@pytest.mark.parametrize(("dtype", "widened"), [("int16", "int32"), ("uint16", "uint32")])
def test_a_sum_of_small_integers_fits_its_32_bits_or_raises(mode, op, dtype, widened):
    x = np.full(70_000, np.iinfo(dtype).max, dtype)
    add_up = mode(lambda x: op(x, axis=0))
    total = add_up(x[:60_000])
    assert (total.dtype, total.max().item()) == (widened, 60_000 * int(x[0]))
    with pytest.raises(OverflowError):
        add_up(x)


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1], np.s_[::2]])
def test_any_byte_but_zero_is_true(mode, view):
    stored = np.uint8([0, 1, 2, 255, 128, 0, 254])[view]
    mask, plain = stored.view(bool), stored != 0
    results = mode(lambda a, b: (a == b, a & b, ~a, a.sum(), plait.astype(a, "float32")))(
        mask, plain
    )
    expected = (plain == plain, plain, ~plain, plain.sum(), plain.astype("float32"))
    for got, wanted in zip(results, expected, strict=True):
        assert got.tolist() == wanted.tolist()
    assert plait.from_dlpack(mask).sum().item() == plain.sum()


LONG = 200_000
SUMS = {
    "running": ((LONG,), lambda x: plait.cumsum(x)[-1], LONG),
    "running down columns": ((LONG, 2), lambda x: plait.cumsum(x, 0)[-1], LONG),
    "around a kept axis": ((LONG, 2, 2), lambda x: x.sum((0, 2)), 2 * LONG),
    "between kept axes": ((LONG // 4, 2, 2, 2), lambda x: x.sum((0, 2)), LONG // 2),
    "of a slice": ((LONG, 3), lambda x: x[:, :2].sum(), 2 * LONG),
    "of strided rows": ((LONG // 4, 3, 3), lambda x: x[:, ::2, ::2].sum(0), LONG // 4),
    "of one segment": (
        (LONG,),
        lambda x: plait.segment_sum(x, plait.zeros(x.shape, "int32"), 1),
        LONG,
    ),
    "of one bin": (
        (LONG,),
        lambda x: plait.bincount(plait.zeros(x.shape, "int32"), x, length=1),
        LONG,
    ),
}


@pytest.mark.parametrize("name", SUMS)
def test_a_long_float32_sum_keeps_its_digits(mode, name):
    shape, add_up, count = SUMS[name]
    total = mode(add_up)(plait.asarray(np.full(shape, 0.1, "float32")))
    assert total.dtype == "float32"
    np.testing.assert_allclose(total, count * TENTH, rtol=3e-6)


def test_a_long_sum_over_scattered_axes_adds_the_right_elements(mode):
    x = np.random.default_rng(0).normal(size=(3, 300, 2, 70, 5)).astype("float32")
    for axes in [(1, 3), (1, 4), (0, 1, 3), (1,)]:
        got = mode(lambda x, axes=axes: x[..., 1:].sum(axes))(plait.asarray(x))
        np.testing.assert_allclose(got, x[..., 1:].sum(axes, "float64"), atol=5e-4)


@pytest.mark.cpu_only
def test_a_sum_over_many_tiles_keeps_its_digits():
    # Rows this long make a tile of only a few, and the broadcast needs no memory.
    def total(x):
        return plait.abs(plait.broadcast_to(x, (x.shape[0], 4096))).sum(0)

    got = plait.function(total)(np.full((LONG, 1), 0.1, "float32"))
    np.testing.assert_allclose(got, LONG * TENTH, rtol=3e-6)


def differences(fn, x):
    """The gradient and the Hessian, exactly for a function that is linear in each element."""
    steps = np.eye(len(x))

    def slope(f, at):
        return np.array([f(at + step) - f(at) for step in steps])

    return slope(fn, x), slope(lambda at: slope(fn, at), x)


@pytest.mark.parametrize("name", ["prod", "cumprod"])
def test_products_have_both_derivatives_at_any_zeros(mode, name):
    weights = np.array([1.0, 2, 3, 5])
    slope = plait.grad(lambda x: (getattr(plait, name)(x) * weights).sum())
    both = mode(lambda x: (slope(x), [plait.grad(lambda x, i=i: slope(x)[i])(x) for i in range(4)]))
    for kept in itertools.product([0, 1], repeat=4):
        x = np.array([2.0, -3, 0.5, 7]) * kept
        gradient, hessian = differences(lambda x: (getattr(np, name)(x) * weights).sum(), x)
        first, second = both(plait.asarray(x))
        np.testing.assert_allclose(first, gradient, atol=1e-12)
        np.testing.assert_allclose(np.array(second), hessian, atol=1e-12)


def test_a_power_has_its_mixed_derivative_at_an_exponent_of_zero(mode):
    mixed = plait.grad(lambda b, a: plait.grad(lambda a: a**b)(a))
    assert mode(mixed)(plait.asarray(0.0), plait.asarray(4.0)).item() == pytest.approx(1 / 4)


def test_a_variable_is_its_own_target():
    v, frozen = plait.Variable(2.0), plait.Variable(2.0, trainable=False)
    with plait.GradientTape() as tape:
        inside = tape.gradient(v, v)
    assert (inside.item(), tape.gradient([v, v], v).item()) == (1, 2)
    assert tape.gradient(frozen, frozen) is None


def test_numpy_rearranges_a_tensor_into_an_array_unless_it_is_followed():
    x = plait.asarray(np.float32([[1, 2, 3]]))
    for result in (np.squeeze(x), np.reshape(x, 3), np.transpose(a=x)[:, 0]):
        assert (type(result), result.dtype, result.tolist()) == (np.ndarray, "float32", [1, 2, 3])
    assert plait.grad(lambda x: np.sum(np.squeeze(x) * 2))(x).tolist() == [[2, 2, 2]]
    assert plait.function(lambda x: np.transpose(x))(x).tolist() == [[1], [2], [3]]
    assert np.concatenate([x, x]).shape == (2, 3)


@pytest.mark.parametrize("rank", [0, 1, 2])
def test_the_determinant_has_its_second_derivative_at_a_singular_matrix(rank):
    rng = np.random.default_rng(rank)
    matrix = rng.integers(-3, 4, (3, 3)) * (np.arange(3) < rank).astype(float)
    first, second = rng.normal(size=(2, 3, 3))

    def slope(a):
        return (plait.grad(plait.linalg.det)(a) * first).sum()

    found = float((plait.grad(slope)(plait.asarray(matrix)) * second).sum())
    # The determinant is cubic, so this difference has no error but that of rounding.
    corners = [(i * j, matrix + i * first + j * second) for i in (1, -1) for j in (1, -1)]
    assert found == pytest.approx(sum(s * np.linalg.det(a) for s, a in corners) / 4, abs=1e-9)
