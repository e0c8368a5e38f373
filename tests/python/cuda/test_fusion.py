"""Fused loops, shared launches and graphs change no result."""

import gc
import io
from pathlib import Path

import numpy as np
import pytest
from cuda_support import count, run_python, simulator_only
from random_networks import Network

import plait
from plait._trace.function import Function

SWITCHES = [
    "tile",
    "share_launches",
    "capture_graphs",
    "fuse_chains",
    "fuse_epilogues",
    "plan_memory",
]
# One size recurs, so that graphs are made and replayed.
ROWS = (19, 1, 0, 70, 70, 70, 70)


def history(seed, device, wrap, sizes=ROWS):
    with plait.device(device):
        network = Network(seed)
        step = wrap(network.step)
        found = [step(*network.inputs(rows), 0.01 * i) for i, rows in enumerate(sizes, 1)]
        return [np.asarray(x) for x in (*sum(found, ()), *network.variables)]


def eager(step):
    return lambda *arguments: step(*map(plait.asarray, arguments[:-1]), arguments[-1])


def assert_trains_as_the_cpu(seed, tolerance=2e-5, sizes=ROWS, **options):
    def compiled(step):
        return Function(step, share_leading_axis=True, compile_options=options)

    found, expected = history(seed, "cuda", compiled, sizes), history(seed, "cpu", eager, sizes)
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


def quick_then_slow(quick, total):
    slow = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, total)]
    return pytest.mark.parametrize("seed", [*range(quick), *slow])


@quick_then_slow(4, 60)
def test_a_random_network_trains_as_on_the_cpu(seed):
    assert_trains_as_the_cpu(seed)


@quick_then_slow(1, 12)
def test_tensor_cores_are_right_to_tf32(seed):
    plait.set_tf32_enabled(True)
    assert_trains_as_the_cpu(100 + seed, 1e-2)


@quick_then_slow(1, 12)
def test_blocks_that_take_many_tiles_keep_their_totals(seed):
    assert_trains_as_the_cpu(200 + seed, sizes=(300, 701), tile_rows=1 + seed % 3)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(300, 304))
@pytest.mark.parametrize("name", SWITCHES)
def test_each_optimisation_can_be_off(name, seed):
    assert_trains_as_the_cpu(seed, **{name: False})


def assert_on_and_off(seed, name):
    for is_on in (True, False):
        assert_trains_as_the_cpu(seed, **{name: is_on})


def on_card(card, source):
    prelude = "from test_fusion import *; plait.set_tf32_enabled(False)\n"
    run_python(prelude + source, PLAIT_SIMULATOR_CARD=card, PYTHONPATH=str(Path(__file__).parent))


@simulator_only
def test_a_network_too_wide_for_one_loop_trains_on_the_smallest_card():
    widen = "import random_networks; random_networks.WIDTHS = (5, 130, 170)\n"
    on_card("t4", widen + "assert_trains_as_the_cpu(2, sizes=(19, 40))")


@pytest.mark.slow
@simulator_only
@pytest.mark.parametrize("card", ["t4", "a100", "sm86"])
def test_each_optimisation_can_be_off_on_other_cards(card):
    on_card(card, "for seed, name in enumerate(SWITCHES, 400): assert_on_and_off(seed, name)")


@pytest.fixture
def on_the_gpu():
    with plait.device("cuda"):
        yield


@pytest.mark.usefixtures("on_the_gpu")
class TestFusedLoops:
    @pytest.mark.parametrize("waits_at_end", [False, True])
    def test_a_bad_index_in_one_names_its_line_and_changes_no_variable(self, waits_at_end):
        weights = plait.Variable(np.ones((4, 3), "float32"))

        def step(x, labels):
            picked = plait.take_along_axis(plait.tanh(x @ weights), labels[:, None], axis=1)
            weights.assign_sub(plait.sum(picked) * weights)

        step = Function(step, compile_options={"waits_at_end": waits_at_end})
        x = np.ones((3, 4), "float32")
        with pytest.raises(IndexError, match=r"index 3 is out of range.*test_fusion.py"):
            step(x, np.array([0, 3, 1]))
        assert "fused loop" in step.explain()
        assert (weights.numpy() == 1).all()

    def test_a_product_with_a_vector_is_stored_after_its_epilogue(self):
        def scaled(x, u):
            read_again = x @ u * 0.5
            return read_again, plait.max(read_again), plait.nn.relu(plait.abs(x) @ u + 1)

        x, u = plait.arange(12.0).reshape(3, 4), plait.asarray([1.0, -2.0, 3.0, -1.0])
        for found, expected in zip(plait.function(scaled)(x, u), scaled(x, u), strict=True):
            assert found.tolist() == expected.tolist()

    def test_an_error_keeps_its_place_among_prints(self):
        lines = io.StringIO()

        @plait.function
        def step(x, labels):
            weights = plait.nn.softmax(x)
            print("before", plait.argmax(weights[0]), file=lines)
            picked = plait.take_along_axis(weights, labels, axis=1)
            print("after", file=lines)
            return plait.sum(picked)

        with pytest.raises(IndexError):
            step(plait.ones((7, 6)), np.full((7, 1), 6))
        assert lines.getvalue().startswith("before") and "after" not in lines.getvalue()

    @pytest.mark.parametrize("dtype", ["float64", "int8", "uint64", "bool", "bfloat16"])
    def test_reductions_of_rows_and_columns_are_those_of_single_ops(self, dtype):
        def reduce(x):
            extremes = plait.max(x, axis=2), plait.min(x, axis=1), plait.max(x, axis=0)
            return (
                *extremes,
                plait.argmax(plait.maximum(x, x[:, ::-1]), axis=2),
                plait.sum(x, axis=0),
            )

        x = plait.asarray(np.random.default_rng(0).integers(0, 3, (41, 5, 37))).astype(dtype)
        for found, expected in zip(plait.function(reduce)(x), reduce(x), strict=True):
            assert found.tolist() == expected.tolist()


@pytest.mark.usefixtures("on_the_gpu")
@pytest.mark.parametrize(("indices", "columns"), [(0, 3), (33, 1), (700, 131), (9000, 1)])
def test_a_compiled_scatter_has_the_bits_of_the_cpu(indices, columns):
    rng = np.random.default_rng(0)
    ids, rows = rng.integers(-20, 20, indices), rng.normal(size=(indices, columns)).astype("f")
    table = np.zeros((20, columns), "float32")

    def gradient(table, ids, rows):
        return plait.grad(lambda t: plait.sum(plait.take(t, ids, axis=0) * rows))(table)

    found = plait.function(gradient)(table, ids, rows)
    with plait.device("cpu"):
        expected = gradient(*map(plait.asarray, (table, ids, rows)))
    assert found.tolist() == expected.tolist()


@pytest.mark.usefixtures("on_the_gpu")
class TestGraphs:
    @staticmethod
    def recurrence(steps):
        state = plait.Variable(np.eye(3, dtype="float32"))

        def run(xs, scale):
            last, _ = plait.scan(lambda h, x: (plait.tanh(h @ x * scale), None), state.value(), xs)
            state.assign(last)
            return 2 * last

        rng = np.random.default_rng(0)
        return state, run, lambda: plait.asarray(rng.normal(size=(steps, 3, 3)).astype("float32"))

    def test_a_replay_has_the_new_numbers_inputs_and_variables(self):
        def results(wrap):
            state, run, inputs = self.recurrence(6)
            run, kept = wrap(run), []
            for i in range(7):
                kept += [run(inputs(), 1 + 0.1 * i), state.value()]
                if i == 4:
                    state.assign(np.ones((3, 3), "float32"))
            return np.array([x.numpy() for x in kept])

        np.testing.assert_allclose(results(plait.function), results(lambda f: f), atol=1e-5)

    @simulator_only
    def test_a_scan_is_one_graph_whose_steady_nodes_need_no_update(self):
        gc.collect()
        _, run, inputs = self.recurrence(40)
        run, xs = plait.function(run), inputs()
        for _ in range(4):
            run(xs, 1.0)
        names = "graphs", "graph_launches", "graph_updates", "launches"
        before = [count(name) for name in names]
        run(xs, 1.0)
        graphs, replays, updates, launches = (
            count(n) - b for n, b in zip(names, before, strict=True)
        )
        assert (graphs, replays) == (0, 1)
        assert updates <= 2 and launches >= 40

    def test_a_branch_may_go_either_way_on_any_run(self):
        def run(x, flag):
            for _ in range(5):
                x = plait.cumsum(plait.sin(x))
            return plait.cond(flag, lambda: plait.sort(x) * 2, lambda: plait.cumsum(x) + 1)

        compiled, x = plait.function(run), plait.asarray(np.arange(40, dtype="float32"))
        for flag in (1, 1, 1, 1, 0, 1, 0, 0, 0, 1):
            np.testing.assert_allclose(compiled(x, np.bool_(flag)), run(x, flag > 0), atol=1e-4)
