"""Compiled functions on a GPU: their kernels, their transfers, and what a failure leaves."""

import io
import itertools

import numpy as np
import pytest
from cuda_support import count, run_python, simulator, simulator_only

import plait


@pytest.fixture(autouse=True)
def on_the_gpu():
    with plait.device("cuda"):
        yield


def modules():
    stats = plait.device_stats()
    return stats.kernels_compiled + stats.kernels_cached


def make_step():
    table = plait.Variable(np.ones((10, 4), "float32"))
    steps = plait.Variable(0)

    @plait.function
    def step(ids, rate):
        steps.assign_add(1)
        gradient = plait.grad(lambda t: plait.mean(plait.take(t, ids, axis=0) ** 2))(table.value())
        table.assign_sub(rate * gradient)
        return plait.sum(table)

    return step, lambda: (table.tolist(), steps.item())


def test_no_size_or_number_needs_another_kernel():
    step, _ = make_step()
    step(np.arange(5), 0.1)
    before = modules()
    for rows, rate in ((2, 0.2), (17, 0.3), (3000, 0.4)):
        step(np.arange(rows) % 10, rate)
    assert (step.trace_count, modules()) == (1, before)


def test_a_bad_index_raises_from_its_own_call_and_changes_no_variable():
    step, state = make_step()
    step(np.arange(3), 0.1)
    before = state()
    with pytest.raises(IndexError, match=r"index 10 is out of range.*test_programs_on_gpu.py"):
        step(np.array([1, 10, 2]), 0.1)
    assert state() == before
    step(np.arange(3), 0.1)
    assert state()[1] == 2


def test_a_bad_index_ends_a_loop_that_the_host_drives():
    total = plait.Variable(np.zeros(3, "float32"))
    lines = io.StringIO()

    @plait.function
    def over_dataset():
        for i in plait.data.Dataset.range(5).repeat():
            total.assign_add(plait.take(total, i))
            print(i, file=lines)

    @plait.function
    def over_range(n):
        for i in range(n):
            total.assign_add(plait.take(total, i))

    with pytest.raises(IndexError):
        over_dataset()
    assert lines.getvalue().split() == ["0", "1", "2"]
    with pytest.raises(IndexError):
        over_range(2**30)


def test_an_error_of_arithmetic_is_the_cpus():
    with pytest.raises(ValueError, match="negative power -2"):
        plait.asarray([2, 3]) ** plait.asarray([1, -2])
    assert (plait.asarray([2]) ** 3).tolist() == [8]


@simulator_only
def test_a_full_device_changes_no_variable():
    step, state = make_step()
    step(np.arange(3), 0.1)
    before = state()
    live = plait.device_stats().live_bytes
    # The memory that is left cannot hold this batch.
    rows = plait.device_stats().total_bytes
    with pytest.raises(MemoryError, match="on cuda:0"):
        step(plait.broadcast_to(np.int64(1), (rows,)), 0.1)
    assert (state(), plait.device_stats().live_bytes) == (before, live)
    # One refusal is survived, by giving back what the pool keeps.
    for nth in (1, 2, 3):
        simulator().plaitSimulatorFailAllocation(nth)
        step(np.arange(3), 0.1)
    assert state()[1] == 4


def test_memory_is_counted_on_its_device_and_given_back():
    host, live = plait.stats().live_bytes, plait.device_stats().live_bytes
    x = plait.arange(1000, dtype="float32") + 1
    assert plait.device_stats().live_bytes - live == 4000
    assert plait.stats().live_bytes == host
    del x
    assert plait.device_stats().live_bytes == live


@simulator_only
def test_a_step_that_cannot_fail_is_only_queued():
    total = plait.Variable(np.zeros(3, "float32"))
    add = plait.function(lambda x, n: total.assign_add(x * n))
    x = plait.ones(3) + 0
    add(x, 1.0)
    plait.synchronize()
    before = [count(name) for name in ("launches", "bytes_to_device", "bytes_to_host")]
    add(x, 2.0)
    plait.synchronize()
    after = [count(name) for name in ("launches", "bytes_to_device", "bytes_to_host")]
    assert np.subtract(after, before).tolist() == [1, 0, 0]
    assert total.tolist() == [3, 3, 3]


def test_explain_lists_each_node_on_the_host_and_each_transfer():
    @plait.function
    def solve(x):
        return plait.linalg.cholesky(x @ x.T) * 2

    assert solve(np.eye(2, dtype="float32") * 3).tolist() == [[6, 0], [0, 6]]
    said = [line.strip().partition(" at ")[0] for line in solve.explain().splitlines()]
    assert "Device: cuda:0" in said
    assert "On the host: Call cholesky" in said
    transfers = [line.rpartition(" ")[2] for line in said if line.startswith("Transfer")]
    assert transfers == ["host", "device"]


def test_a_loop_over_a_number_keeps_its_counter_on_the_host():
    @plait.function
    def repeat(x, n):
        for i in range(n):
            x = x * 2 + i
        return x

    assert repeat(plait.ones(2), 3).tolist() == [12, 12]
    assert "Transfer" not in repeat.explain()


def test_the_same_step_gives_the_same_bits():
    rng = np.random.default_rng(0)
    x, ids = rng.standard_normal((3000, 4), "float32"), rng.integers(0, 3, 3000)

    @plait.function
    def gradient(table):
        return plait.grad(lambda t: plait.sum(x.T @ (plait.take(t, ids, axis=0) * x)))(table)

    results = [gradient(np.ones((3, 4), "float32")).numpy() for _ in range(3)]
    assert all(np.array_equal(a, b) for a, b in itertools.pairwise(results))


def test_kernels_are_cached_on_disk_and_a_damaged_entry_is_compiled_again(tmp_path):
    source = """
        import plait
        print(plait.sum(plait.asarray([1.0, 2.0]) * 2))
        print(plait.device_stats().kernels_compiled, plait.device_stats().kernels_cached)
    """

    def run(folder=tmp_path):
        return run_python(source, PLAIT_DEVICE="cuda", PLAIT_CACHE_DIR=str(folder)).split()

    assert run() == ["6.0", "2", "0"]
    assert run() == ["6.0", "0", "2"]
    first, second = (tmp_path / "kernels").iterdir()
    # One is cut short, and the other is whole but is not its key's.
    whole = first.read_bytes()
    first.write_bytes(whole[:-9])
    second.write_bytes(whole)
    assert run() == ["6.0", "2", "0"]
    assert run() == ["6.0", "0", "2"]
    assert run(folder=first) == ["6.0", "2", "0"]


@pytest.mark.parametrize(
    ("left", "right", "result"),
    [
        ("bfloat16", "bfloat16", "bfloat16"),
        ("float16", "float32", "float32"),
        ("float32", "int8", "float32"),
        ("uint8", "int8", "int32"),
    ],
)
def test_a_product_reads_narrow_operands_without_a_wide_copy(left, right, result):
    random = np.random.default_rng(0)
    a, b = random.integers(0, 4, (5, 70)), random.integers(-4, 4, (9, 70))

    @plait.function
    def product(a, b):
        return plait.maximum(a.astype(result) @ b.astype(result).T, 0)

    found = product(plait.asarray(a).astype(left), plait.asarray(b).astype(right))
    assert found.astype("int32").tolist() == np.maximum(a @ b.T, 0).tolist()
    before, name, _ = product.explain().partition("WideningMatmul")
    assert name
    assert "Convert" not in before
