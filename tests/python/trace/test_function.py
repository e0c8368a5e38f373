"""`plait.function`: what it accepts, what it returns, and when it traces again."""

import collections

import numpy as np
import pytest
from numeric import assert_matches

import plait
from plait import _core
from plait._trace.function import Function

Pair = collections.namedtuple("Pair", "first second")


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    "name", ["sum", "prod", "mean", "min", "max", "var", "std", "argmax", "cumsum"]
)
def test_a_reduction_traced_at_length_one_is_right_at_other_lengths(name):
    reduce = plait.function(getattr(plait, name))
    for n in (1, 2, 3, 4):
        x = np.array([3, 5, 7, 11], np.float32)[:n]
        assert_matches(reduce(x), getattr(np, name)(x))
    assert reduce.trace_count == 1


@pytest.mark.parametrize(
    ("signature", "traces"), [(None, 2), ([plait.TensorSpec((1, None, 8))], 1)]
)
def test_an_inner_axis_becomes_symbolic_once_it_changes(signature, traces):
    rng = np.random.default_rng(0)
    w = rng.normal(size=(8, 3)).astype(np.float32)
    project = plait.function(lambda x: x @ w, input_signature=signature)
    for length in (5, 9, 200):
        x = rng.normal(size=(1, length, 8)).astype(np.float32)
        assert_matches(project(x), x @ w)
    assert project.trace_count == traces


@pytest.mark.parametrize("kind", [float, np.float64])
def test_a_number_that_is_both_a_scale_and_an_epsilon_is_never_stale(kind):
    def loss(x, s):
        return plait.sum(plait.sin(x * s / plait.sqrt(plait.var(x) + (s + 0.01))))

    both = plait.value_and_grad(loss)
    traced = plait.function(both)
    x = np.array([1.0, 2.0, 4.0])
    for s in (0.5, 1.0, 2.0, 0.0):
        assert_matches(traced(x, kind(s)), both(x, s))
    assert traced.trace_count == 1


def test_a_gradient_of_a_gradient_through_layer_norm_is_traced_once():
    width = 6
    rng = np.random.default_rng(0)
    w = plait.Variable(rng.normal(size=(width, width)))

    def score(x):
        h = x @ w
        h = (h - h.mean(-1, keepdims=True)) * plait.rsqrt(h.var(-1, keepdims=True) + 1e-3)
        return plait.sum(plait.tanh(h))

    def penalty_gradient(x):
        with plait.GradientTape() as tape:
            penalty = plait.mean(plait.grad(score)(x) ** 2)
        return tape.gradient(penalty, w)

    traced = plait.function(penalty_gradient)
    for batch in (1, 2, 7, 1000, width):
        x = rng.normal(size=(batch, width))
        assert_matches(traced(x), penalty_gradient(x))
    assert traced.trace_count == 1


def test_a_size_as_a_multiplier_and_a_length_is_traced_once():
    triangle = plait.function(lambda x: plait.arange(x.shape[0]).sum() * x.shape[0])
    before = plait.stats()
    for k in [*range(1, 201), 0]:
        assert int(triangle(ones(k))) == k * (k - 1) // 2 * k
    assert triangle.trace_count == plait.stats().traces - before.traces == 1


def test_many_retraces_warn_once_and_memory_levels_off():
    shift = plait.function(lambda x, text: x + np.full(1000, len(text), np.float32))
    live = []
    with pytest.warns(RuntimeWarning, match="has been traced") as caught:
        for i in range(1000):
            assert shift(ones(1, 1), str(i))[0, 0] == 1 + len(str(i))
            live.append(plait.stats().live_bytes)
    assert [warning.filename for warning in caught] == [__file__]
    assert shift.trace_count == 1000
    assert live[-1] <= live[200]


def test_nests_go_in_and_come_out():
    @plait.function
    def fn(pair, *, table):
        total = pair.first + pair.second[0] + table["x"]
        return {"total": total, "rest": Pair(None, "text"), "rows": total.shape[0]}

    for n in (1, 3):
        result = fn(Pair(ones(n), [plait.ones(n)]), table={"x": ones(n), "none": None})
        assert result.pop("total").tolist() == [3] * n
        assert result == {"rest": Pair(None, "text"), "rows": n}
    assert fn.trace_count == 1


def test_other_arguments_are_keys_by_type_and_value():
    describe = plait.function(repr)
    values = [1, True, 0.0, -0.0, float("nan"), "1", None, (1,), {1}]
    assert [describe(value) for value in values * 2] == [repr(value) for value in values * 2]
    assert describe.trace_count == len(values)


def test_a_function_is_inlined_under_a_trace_or_a_tape():
    inner = plait.function(lambda x, y: x * x * y)
    assert plait.function(lambda x: inner(x, ones(1)) + 1)(ones(2) * 3).tolist() == [10, 10]
    assert float(plait.grad(lambda x: inner(x, np.float32(2)))(3.0)) == 12
    assert inner.trace_count == 0


def test_a_traced_tensor_has_no_value_and_cannot_escape():
    with pytest.raises(TypeError, match=r"plait\.cond"):
        plait.function(lambda x: x.numpy(), strict=True)(ones(2))
    escaped = []
    plait.function(escaped.append)(ones(2))
    assert repr(escaped[0]) == "Tensor(traced, shape=(batch,), dtype=float32)"
    with pytest.raises(TypeError, match="outside"):
        escaped[0] + 1


def test_an_error_while_tracing_leaves_plait_eager():
    with pytest.raises(KeyError):
        plait.function(lambda x: {}["missing"])(ones(1))
    assert not _core.is_tracing()
    assert (plait.ones(2) + 1).tolist() == [2, 2]


def test_an_eager_scope_computes_at_once_inside_a_trace():
    v = plait.Variable(1.0)

    @plait.function
    def fn(x):
        with _core.eager_scope():
            assert not _core.is_tracing()
            number = float(v + 1)
        assert not (v + 1)._is_concrete
        return x * number

    assert fn(ones(1)).tolist() == [2]


def test_chosen_axes_are_symbolic_from_the_first_call():
    for axes in ([[1]], lambda x: [range(1, x.ndim)]):
        total = Function(plait.sum, symbolic_axes=axes)
        assert [float(total(ones(2, n))) for n in (1, 3)] == [2, 6]
        assert total.trace_count == 1
    assert "batch" in total._graph_text()


def test_specs_are_inferred_without_running():
    v = plait.Variable(0)

    def body(xs):
        v.assign_add(1)
        return [xs[0].T.astype("int8"), xs[0].sum(0)]

    specs = _core.infer_specs(body, [plait.TensorSpec((None, 3))])
    assert specs == [plait.TensorSpec((3, None), "int8"), plait.TensorSpec((3,), np.float32)]
    assert int(v) == 0


def test_a_signature_may_hold_a_dict_whose_keys_are_not_sorted():
    specs = {"b": plait.TensorSpec((None,), "int32"), "a": plait.TensorSpec(())}
    scaled = plait.function(lambda d: d["a"] * d["b"], input_signature=[specs])
    assert scaled({"a": 0.5, "b": [2, 4]}).tolist() == [1, 2]


def test_a_size_that_is_guarded_to_be_both_the_batch_and_one():
    def fn(x):
        half = plait.cumsum(plait.broadcast_to(x[0], ((x.shape[0] + 1) // 2, 4)), 0) + 1
        joined = plait.concatenate([half, x * 0.5], 1)
        assert half.shape[0] == 1
        return -joined

    assert plait.function(fn)(np.ones((1, 4), np.float32)).tolist() == [[-2] * 4 + [-0.5] * 4]
