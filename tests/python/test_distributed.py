"""The collectives, and how a job ends. Run as a script, this is one rank of three."""

import os
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from launching import launch

import plait
from plait import distributed

RANKS = 3
DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", ml_dtypes.bfloat16, "float32", "float64"),
]


def drawn(rank, dtype="float32", shape=(2, 5)):
    """What each rank gives. Every rank can work out the others', and so the right answer."""
    numbers = np.random.default_rng(rank).integers(-40, 40, shape)
    return numbers > 0 if dtype == "bool" else numbers.astype(dtype)


def of_all(*arguments):
    return np.stack([drawn(rank, *arguments) for rank in range(RANKS)])


def own(*arguments):
    return plait.asarray(drawn(distributed.rank(), *arguments))


def check_each_reduction_of_each_dtype():
    for op in ("sum", "mean", "min", "max"):
        results = distributed.all_reduce([own(dtype) for dtype in DTYPES], op)
        for dtype, result in zip(DTYPES, results, strict=True):
            assert result.dtype == getattr(plait, op)(own(dtype), axis=0).dtype
            expected = getattr(np, op)(of_all(dtype).astype(result.dtype), axis=0)
            if op == "mean":
                tolerance = 1e-2 if result.dtype.itemsize == 2 else 1e-6
                np.testing.assert_allclose(
                    result.astype("float64"), expected.astype("float64"), tolerance
                )
            else:
                assert result.tolist() == expected.astype(result.dtype).tolist(), (op, dtype)


def check_a_nan_on_any_rank_wins():
    x = np.where(np.arange(RANKS + 1) == distributed.rank(), np.nan, 1).astype("float32")
    for op in ("min", "max"):
        np.testing.assert_array_equal(distributed.all_reduce(x, op), [np.nan] * RANKS + [1])


def check_a_rank_of_no_weight_adds_nothing():
    rank = distributed.rank()
    mean = distributed.all_reduce(own() if rank else own() * np.nan, "mean", weight=rank)
    np.testing.assert_allclose(mean, np.average(of_all(), 0, range(RANKS)), 1e-6)
    assert float(distributed.all_reduce(5.0, "mean", weight=0)) == 0


def check_nests_views_and_empty_tensors():
    nest = {"view": own()[:, ::-2].T, "none": None, "rest": (plait.zeros((0, 3)), 1)}
    sums = distributed.all_reduce(nest)
    np.testing.assert_array_equal(sums["view"], of_all().sum(0)[:, ::-2].T)
    assert (sums["none"], sums["rest"][0].shape, int(sums["rest"][1])) == (None, (0, 3), RANKS)
    np.testing.assert_array_equal(distributed.all_reduce(own()[:, 0]), of_all().sum(0)[:, 0])
    for dtype in DTYPES:
        assert distributed.broadcast(own(dtype), root=2).tolist() == drawn(2, dtype).tolist()


def check_a_message_of_several_pieces():
    x = plait.arange(9_000_000, dtype="int64")
    assert plait.all(distributed.all_reduce(x) == RANKS * x)
    assert plait.all(distributed.broadcast(x + distributed.rank(), 1) == x + 1)


def check_shards_cover_the_rows_once():
    traced = plait.function(lambda x: distributed.all_reduce(distributed.shard(x).sum()))
    for rows in (7, 8, 9, 100, 2, 1, 0):
        x = np.arange(rows, dtype="int32") + 1
        expected = np.array_split(x, RANKS)[distributed.rank()].tolist()
        assert distributed.shard(x).tolist() == distributed.shard(plait.asarray(x)).tolist()
        assert distributed.shard(x).tolist() == expected
        assert int(traced(x)) == x.sum()
        assert rows < RANKS or traced.trace_count == 1


def check_a_trace_keeps_every_collective():
    def body(x, turns):
        # Only one rank uses this one, and neither depends on an argument.
        first, second = distributed.all_reduce(1), distributed.all_reduce(1)
        for _ in range(turns):
            x = distributed.all_reduce(x, "mean") + distributed.rank()
        distributed.barrier()
        return x + second + (0 if distributed.rank() else first - RANKS)

    for jit_compile in (True, False):
        traced = plait.function(body, jit_compile=jit_compile)
        for rows, turns in [(1, 1), (3000, 4), (5, 2)]:
            before = distributed.stats().messages
            result = traced(own("float32", (rows, 4)), turns)
            assert distributed.stats().messages - before == turns + 3
            expected = of_all("float32", (rows, 4)).mean(0) + turns - 1 + distributed.rank() + RANKS
            np.testing.assert_allclose(result, expected, atol=1e-4)
        assert traced.trace_count == 1


def check_the_gradient_is_that_of_all_ranks_targets():
    gradient = plait.grad(lambda x: plait.sum(x * distributed.all_reduce(x * x)))
    x = of_all()
    expected = (x * x).sum(0) + 2 * x[distributed.rank()] * x.sum(0)
    np.testing.assert_allclose(gradient(own()), expected)
    np.testing.assert_allclose(plait.function(gradient)(own()), expected)


def check_the_gradient_of_a_loop():
    def total(x):
        return plait.fori_loop(0, 3, lambda _, x: distributed.all_reduce(x * x, "mean"), x).sum()

    x = own() / 40
    np.testing.assert_allclose(
        plait.function(plait.grad(total))(x), plait.grad(total)(x), rtol=1e-5, atol=1e-9
    )


def check_differing_calls_raise_on_every_rank():
    with pytest.raises(RuntimeError, match=r"sums \d float32 values, but rank \d sums \d float32"):
        distributed.all_reduce(plait.ones(2 if distributed.rank() == 1 else 3))
    with pytest.raises(RuntimeError, match="waits at a barrier"):
        distributed.all_reduce(1) if distributed.rank() else distributed.barrier()
    assert int(distributed.all_reduce(1)) == RANKS


def check_bad_arguments():
    with pytest.raises(ValueError, match="not 'prod'"):
        distributed.all_reduce(1, "prod")
    with pytest.raises(ValueError, match="needs op='mean'"):
        distributed.all_reduce(1, weight=2)
    with pytest.raises(ValueError, match="must be a scalar"):
        distributed.all_reduce(1, "mean", weight=[1, 2])
    with pytest.raises(ValueError, match="from 0 to 2, not 3"):
        distributed.broadcast(1, root=3)
    with pytest.raises(TypeError, match="strings"):
        distributed.broadcast("text")
    with pytest.raises(ValueError, match="scalar has no rows"):
        distributed.shard(1.0)


def check_a_forked_child_is_no_rank():
    if (child := os.fork()) == 0:
        try:
            distributed.barrier()
        except RuntimeError as error:
            os._exit("forked child" not in str(error))
    assert os.waitpid(child, 0)[1] == 0


CHECKS = {name: check for name, check in globals().items() if name.startswith("check_")}


@pytest.fixture(scope="module")
def job():
    return launch(RANKS, __file__)


@pytest.mark.parametrize("name", CHECKS)
def test_on_three_ranks(name, job):
    assert name in job.stdout.split(), job.stderr


def test_the_job_ends_well(job):
    assert job.returncode == 0, job.stderr


@pytest.mark.parametrize(
    ("death", "message"),
    [
        ("os.kill(os.getpid(), 9)", "9"),
        ("raise KeyError('lost')", "KeyError: 'lost'"),
        ("sys.exit(0)", "but rank 1 has exited"),
    ],
)
def test_a_dead_rank_ends_the_job(death, message):
    script = f"""if True:
        import os, sys, plait
        plait.distributed.init()
        step = plait.function(lambda x: plait.distributed.all_reduce(x))
        step(plait.ones(2))
        if plait.distributed.rank() == 1:
            {death}
        step(plait.ones(2))
        print("survived")
    """
    done = launch(2, "-c", script)
    assert done.returncode != 0
    assert message in done.stdout + done.stderr
    assert "survived" not in done.stdout.split()


@pytest.mark.parametrize("first", ["from mpi4py import MPI", "plait.distributed.init()"])
def test_a_rank_that_raises_beside_mpi4py_ends_the_job(first):
    script = f"""if True:
        import plait
        {first}
        from mpi4py import MPI
        plait.distributed.init()
        plait.distributed.barrier()
        if plait.distributed.rank() == 1:
            raise KeyError("lost")
        plait.distributed.barrier()
        print("survived")
    """
    done = launch(2, "-c", script)
    assert done.returncode != 0
    assert "KeyError: 'lost'" in done.stderr
    assert "survived" not in done.stdout.split()
    assert launch(2, "-c", script.replace("== 1", "== 2")).returncode == 0


@pytest.mark.parametrize(("name", "alone"), [("SLURM_STEP_NUM_TASKS", 1), ("ALPS_APP_PE", 0)])
def test_processes_that_mpi_does_not_connect_refuse_to_run_alone(name, alone):
    def start(value):
        command = [sys.executable, "-c", "import plait; plait.distributed.init()"]
        return subprocess.run(
            command, env=os.environ | {name: str(value)}, capture_output=True, text=True
        )

    assert start(alone).returncode == 0
    refused = start(alone + 1)
    assert refused.returncode != 0
    assert f"{name}={alone + 1} says that a launcher started several" in refused.stderr


def test_a_missing_library_is_named(tmp_path):
    script = "import plait; plait.distributed.init()"
    done = launch(1, "-c", script, PLAIT_MPI_LIBRARY=str(tmp_path / "libnone.so"))
    assert done.returncode != 0
    assert "no MPI library could be loaded" in done.stderr
    assert "libnone.so" in done.stderr


def test_without_a_launcher_the_job_is_one_process_and_loads_no_mpi():
    script = """if True:
        import pathlib, pytest
        from plait import distributed
        with pytest.raises(RuntimeError, match="init"):
            distributed.all_reduce(1)
        distributed.init()
        assert (distributed.rank(), distributed.size()) == (0, 1)
        assert distributed.all_reduce([2.0, 3], "mean", weight=5) == [2, 3]
        assert "libmpi" not in pathlib.Path("/proc/self/maps").read_text()
    """
    subprocess.run([sys.executable, "-c", script], check=True)


if __name__ == "__main__":
    distributed.init()
    assert distributed.size() == RANKS
    for name, check in CHECKS.items():
        check()
        distributed.barrier()
        if distributed.rank() == 0:
            print(name, flush=True)
