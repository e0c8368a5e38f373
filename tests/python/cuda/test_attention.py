"""Compiled attention on a GPU, which stores no scores, against single ops on the CPU."""

from pathlib import Path

import numpy as np
import pytest
from cuda_support import run_python, simulator_only

import plait


def with_gradients(query, key, value, **options):
    def attend(*given):
        return plait.nn.dot_product_attention(*given, **options)

    def loss(*given):
        return plait.sum(plait.sin(attend(*given).astype("float32")))

    return attend(query, key, value), *plait.grad(loss, (0, 1, 2))(query, key, value)


def operands(queries=70, keys=75, heads=2, shared=2, width=5, value_width=12):
    rng = np.random.default_rng(0)
    shapes = (queries, heads, width), (keys, shared, width), (keys, shared, value_width)
    return [rng.normal(size=(2, *shape)).astype("float32") for shape in shapes]


def assert_as_on_the_cpu(function, arrays, dtype="float32", tolerance=2e-5, has_kernel=True):
    def run(wrapped, device):
        with plait.device(device):
            results = wrapped(*(plait.asarray(x).astype(dtype) for x in arrays))
            return [x.astype("float32").numpy() for x in results]

    compiled = plait.function(function)
    for found, expected in zip(run(compiled, "cuda"), run(function, "cpu"), strict=True):
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    assert ("AttendBack" in compiled.explain()) == has_kernel


RNG = np.random.default_rng(1)
SOME_ROWS_SEE_NOTHING = (RNG.random((2, 1, 70, 75)) < 0.5) & (RNG.random((70, 1)) < 0.8)
FIRST_KEYS_ARE_OUT = np.where(np.arange(75) < 66, -np.inf, RNG.normal(size=(2, 1, 75))).astype("f")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"is_causal": True, "scale": 0.7},
        {"mask": SOME_ROWS_SEE_NOTHING, "is_causal": True},
        {"bias": FIRST_KEYS_ARE_OUT},
        {"bias": FIRST_KEYS_ARE_OUT[0, 0].clip(-1), "mask": SOME_ROWS_SEE_NOTHING},
    ],
    ids=lambda options: "+".join(options),
)
def test_each_option(options):
    assert_as_on_the_cpu(lambda *x: with_gradients(*x, **options), operands())


@pytest.mark.parametrize("sizes", [{"heads": 6}, {"queries": 1, "keys": 130}, {"queries": 0}])
def test_shared_heads_and_uneven_lengths(sizes):
    assert_as_on_the_cpu(with_gradients, operands(**sizes))


def test_one_strided_tensor_as_all_three():
    def function(x):
        def loss(x):
            view = x[:, ::-1]
            return plait.sum(plait.sin(plait.nn.dot_product_attention(view, view, view)))

        return [plait.grad(loss)(x)]

    assert_as_on_the_cpu(function, operands(width=8)[:1])


def test_the_query_may_be_the_gradient_of_the_result():
    def function(query, key, value):
        with plait.GradientTape() as tape:
            tape.watch(key)
            result = plait.nn.dot_product_attention(query, key, value)
        return [tape.gradient(result, key, query)]

    assert_as_on_the_cpu(function, operands(9, 7, value_width=5))


@pytest.mark.slow
def test_narrow_types():
    assert_as_on_the_cpu(with_gradients, operands(), "bfloat16", 2e-2)
    plait.set_tf32_enabled(True)
    assert_as_on_the_cpu(with_gradients, operands(), tolerance=1e-2)


@pytest.mark.slow
def test_the_body_gives_a_bias_its_gradient_and_caps_scores():
    def function(query, key, value):
        def loss(bias):
            return plait.sum(plait.sin(plait.nn.dot_product_attention(query, key, value, bias)))

        return plait.grad(loss)(plait.zeros((9, 7))), *with_gradients(
            query, key, value, soft_cap=2.0
        )

    assert_as_on_the_cpu(function, operands(9, 7), has_kernel=False)


@pytest.mark.slow
@simulator_only
def test_the_widest_heads_fit_the_smallest_card():
    source = """
        from test_attention import *

        assert_as_on_the_cpu(with_gradients, operands(20, 19, width=128, value_width=128))
    """
    run_python(source, PLAIT_SIMULATOR_CARD="t4", PYTHONPATH=str(Path(__file__).parent))


def test_memory_grows_linearly_with_the_length():
    def peak(length):
        with plait.device("cuda"):
            arrays = [plait.asarray(x[:1]) for x in operands(length, length, 1, 1)]
            before = plait.device_stats().live_bytes
            plait.reset_peak("cuda")
            plait.function(with_gradients)(*arrays)
            return plait.device_stats().peak_bytes - before

    assert peak(512) < 4.1 * peak(128)
