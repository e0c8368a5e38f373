"""On random programs, compiled equals eager equals NumPy, however the compiler is set."""

import numpy as np
import pytest
from numeric import assert_gradient, assert_matches
from random_graphs import Program

import plait
from plait._trace.function import Function

SEEDS = range(80)
PASSES = [
    "simplify",
    "restrict_updates",
    "tile",
    "fuse_epilogues",
    "pack_weights",
    "fuse_chains",
    "plan_memory",
    "share_launches",
]
SMALL = (1, 0, 2, 7, 23)
BEYOND_A_TILE = 5003

every_seed = pytest.mark.parametrize("seed", SEEDS)


def make_program(seed):
    return Program(seed, np.float32 if seed % 3 == 0 else np.float64)


def batches(program, sizes):
    return [program.inputs(size) for size in sizes if size > 0 or not program.needs_rows]


def train(program, sizes, wrap):
    """Every result and variable after each step, and the function that took the steps."""
    variables, step = program.trainer()
    step = wrap(step)
    history = []
    for arrays in batches(program, sizes):
        results = step(*map(plait.asarray, arrays))
        history += [y for y in results if y is not None] + [v.value() for v in variables]
    return history, step


def eager(step):
    return step


def compiled(**options):
    return lambda step: Function(step, share_leading_axis=True, compile_options=options)


@every_seed
def test_eager_equals_numpy(seed):
    program = make_program(seed)
    weights = [plait.Variable(weight) for weight in program.weights]
    for arrays in batches(program, SMALL):
        loss, values = program.forward(plait, weights, *map(plait.asarray, arrays))
        expected_loss, expected = program.forward(np, program.weights, *arrays)
        assert_matches([loss, *values], [expected_loss, *expected])


@every_seed
@pytest.mark.parametrize("jit_compile", [True, False])
def test_traced_training_equals_eager(seed, jit_compile):
    program = make_program(seed)
    sizes = (*SMALL, BEYOND_A_TILE) if jit_compile else SMALL
    history, _ = train(program, sizes, plait.function(jit_compile=jit_compile))
    assert_matches(history, train(program, sizes, eager)[0])


@every_seed
def test_tiles_of_any_length_give_the_eager_result(seed):
    program = make_program(seed)
    expected, _ = train(program, SMALL, eager)
    for rows in range(1, 8):
        assert_matches(train(program, SMALL, compiled(tile_rows=rows))[0], expected)


@every_seed
def test_each_pass_gives_the_same_result_on_and_off(seed):
    program = make_program(seed)
    rows = seed % 7 + 1
    expected, _ = train(program, SMALL, compiled(tile_rows=rows))
    for name in PASSES:
        history, _ = train(program, SMALL, compiled(tile_rows=rows, **{name: False}))
        assert_matches(history, expected)


@every_seed
def test_compiled_gradients_equal_finite_differences(seed):
    program = Program(seed, np.float64)
    x, y, ids = program.inputs(9)

    def loss(m, x, y, *weights):
        return program.forward(m, weights, x, y, ids)[0]

    arrays = [x, y, *program.weights]
    gradient = plait.grad(lambda *xs: loss(plait, *xs), range(len(arrays)))
    gradients = compiled(tile_rows=seed % 7 + 1)(gradient)(*arrays)
    assert_gradient(lambda *xs: loss(np, *xs), arrays, gradients)


def test_most_graphs_are_traced_once():
    counts = [train(make_program(seed), (1, 2, 7, 23), compiled())[1].trace_count for seed in SEEDS]
    # A program that slices its batch may broadcast the one row that is left, under a guard.
    assert counts.count(1) >= 0.9 * len(counts)
    assert max(counts) <= 3


@pytest.mark.cpu_only
def test_most_graphs_fuse():
    steps = [train(make_program(seed), (23,), compiled(tile_rows=3))[1] for seed in SEEDS]
    assert sum("Tiled" in step._graph_text() for step in steps) >= 0.9 * len(steps)
