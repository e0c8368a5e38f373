"""Sizes that depend on a tensor's elements trace once, and give the eager answer."""

import numpy as np
import pytest
from numeric import as_list

import plait


def masked_mean(x, n):
    return x[x > 0].mean()


def two_masks(x, n):
    return (x[x > 0] * (x * 2)[x > 0]).sum(), x[x[:, 0] < 0]


def in_a_branch(x, n):
    return plait.cond(n > 1, lambda: (x[x > 0] ** 2).sum(), lambda: x[:n].sum())


def windows(x, n):
    total = plait.zeros((), x.dtype)
    for i in range(0, x.shape[0], 2):
        total += (x[i : i + 2] ** 2).sum() * i
    return total


def prefixes(x, n):
    total = plait.zeros((3,), x.dtype)
    for i in plait.arange(n):
        total = total + plait.tanh(x[: i + 1].sum(0))
    return total


FUNCTIONS = {
    **{fn.__name__: fn for fn in (masked_mean, two_masks, in_a_branch, windows, prefixes)},
    "mask": lambda x, n: x[x > 0] * 2,
    "rows": lambda x, n: plait.tanh(x[x.sum(1) > 0] @ x[:1].T.sum(1, keepdims=True)),
    "nonzero": lambda x, n: plait.nonzero(x > 0.5),
    "unique": lambda x, n: plait.unique(plait.round(x), return_counts=True),
    "arange": lambda x, n: (plait.arange(n), plait.arange(n, -2, -2), plait.arange(0.5, n)),
    "slices": lambda x, n: (x[:n], x[n:], x[-n:, n - 1 :], x[n::-2], x[..., None, :n]),
    "creation": lambda x, n: (plait.zeros((n, 2)), plait.eye(n), plait.tile(x, (n, 1))),
    "bincount": lambda x, n: plait.bincount(abs(x[:, 0] * 3).astype("int32")),
    "joined": lambda x, n: plait.concatenate([x[x > 0], x[x < -1], x[:n, 0]]).cumsum(),
}


def with_gradient(fn):
    def both(x, n):
        with plait.GradientTape() as tape:
            tape.watch(x)
            results = as_list(fn(x, n))
            losses = [plait.sin(y).sum() for y in results if y.dtype.kind == "f"]
        return results, tape.gradient([*losses, x], x)

    return both


@pytest.mark.parametrize("jit_compile", [True, False])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients_are_the_eager_ones(name, jit_compile):
    eager = with_gradient(FUNCTIONS[name])
    traced = plait.function(eager, jit_compile=jit_compile, strict=True)
    for seed, (rows, n, shift) in enumerate([(5, 2, 0), (8, 0, 0), (3, 1, -9), (2, 7, 9)]):
        x = plait.asarray(np.random.default_rng(seed).normal(shift, 1, (rows, 3)), "float64")
        (actual, slope), (expected, wanted) = (fn(x, plait.asarray(n)) for fn in (traced, eager))
        for a, b in zip([*actual, slope], [*expected, wanted], strict=True):
            assert (a.shape, a.dtype) == (b.shape, b.dtype)
            np.testing.assert_allclose(a, b, rtol=1e-10, atol=1e-12)
    assert traced.trace_count == 1


def test_a_training_step_with_a_mask_keeps_its_update_outside_the_sized_block():
    w = plait.Variable(np.ones(3, "float32"))

    @plait.function(strict=True)
    def step(x):
        with plait.GradientTape() as tape:
            loss = (x[x[:, 0] > 0] * w).sum()
        w.assign_sub(tape.gradient(loss, w))

    step(np.float32([[1, 2, 3], [-1, 5, 5]]))
    step(np.float32([[-1, 2, 3]]))
    assert w.numpy().tolist() == [0, -1, -2]


def test_a_broken_assumption_gets_the_eager_answer_or_the_line():
    fn = lambda x, y: x[x > 0] + y  # noqa: E731
    traced, y = plait.function(fn), np.float32([10, 20])
    assert traced(np.float32([1, -1, 2]), y).tolist() == [11, 22]
    with pytest.warns(plait.EagerWarning, match=r"test_run_time_sizes.py:\d+ relies on"):
        assert traced(np.float32([1, -1, -2]), y).tolist() == [11, 21]
    with pytest.raises(TypeError, match="relies on"):
        plait.function(fn, strict=True)(np.float32([1, -1, -2]), y)


def test_a_size_cannot_leave_its_branch():
    def fn(x):
        if x.sum() > 0:
            x = x[x > 0]
        return x

    with pytest.warns(plait.EagerWarning):
        assert plait.function(fn)(np.float32([3, -1])).tolist() == [3]


def test_python_may_branch_on_such_a_size():
    @plait.function(strict=True)
    def largest(x):
        kept = x[x > 0]
        if kept.shape[0] == 0:
            return plait.zeros(()), 0
        return kept.sum() / kept.shape[0], len(kept)

    for given, expected in [([2, -1, 4], (3, 2)), ([-1], (0, 0)), ([5], (5, 1))]:
        assert tuple(map(int, largest(np.float32(given)))) == expected
    assert largest.trace_count == 1


def test_a_negative_size_raises_as_it_does_eagerly():
    traced = plait.function(lambda n: plait.zeros((n,)))
    assert traced(plait.asarray(2)).shape == (2,)
    with pytest.raises(ValueError, match="-1"), pytest.warns(plait.EagerWarning):
        traced(plait.asarray(-1))


def test_a_file_may_use_such_a_size_but_not_return_it(tmp_path):
    path, specs = tmp_path / "f.plait", [plait.TensorSpec((None,))]
    plait.export(lambda x: x[x > 0].sum(), path, specs)
    assert float(plait.load(path)(np.float32([1, -2, 3]))) == 4
    with pytest.raises(NotImplementedError, match="returns a size that depends"):
        plait.export(lambda x: x[x > 0], path, specs)


def test_top_k_takes_a_count_that_is_computed():
    fn = plait.function(lambda x, k: plait.top_k(x, k)[0], strict=True)
    x = np.float32([1, 4, 2])
    assert [fn(x, np.int32(k)).tolist() for k in (2, 0, 3)] == [[4, 2], [], [4, 2, 1]]
    with pytest.raises(IndexError):
        fn(x, np.int32(4))


@pytest.mark.parametrize("jit_compile", [True, False])
def test_a_loop_that_ignores_its_rows_has_a_gradient(jit_compile):
    """The check of an index that nothing uses puts a constant in the loop's body."""

    def total(x):
        s = plait.zeros(())
        for _ in x:
            s = s * 0.5 + x[:].sum()
        return s

    slope = plait.function(plait.grad(total), jit_compile=jit_compile, strict=True)
    assert slope(np.ones(3, "float32")).tolist() == [1.75] * 3
