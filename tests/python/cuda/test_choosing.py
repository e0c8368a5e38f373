"""Where tensors lie and functions run, and what is said when a device cannot be used."""

import copy
import pickle

import numpy as np
import pytest
from cuda_support import run_python, simulator_only

import plait

GPU = "cuda:0"


def attempt(statement, **environment):
    """The error of a statement in a new process, which can then go on with the CPU."""
    source = f"""
        import plait
        try:
            {statement}
        except Exception as error:
            print(type(error).__name__, error)
        with plait.device("cpu"):
            assert plait.sum(plait.ones(3)) == 3
    """
    return run_python(source, **environment)


def test_the_default_is_the_cpu_and_a_scope_changes_it():
    assert plait.devices()[:2] == ["cpu", GPU]
    assert plait.ones(2).device == "cpu"
    with plait.device("gpu"):
        made = [plait.ones(2), plait.asarray([1.0]), plait.Variable(np.ones(2))]
        with plait.device("cpu"):
            assert (made[0] + 1).device == "cpu"
    assert {x.device for x in made} == {GPU}


def test_results_follow_their_tensors_and_host_data_follows_them():
    x = plait.asarray([1.0, 2.0], device="cuda")
    double = plait.function(lambda x, y: x * y)
    for result in (x * np.array([2, 2], "float32"), x * 2, double(x, np.float32([2, 2]))):
        assert (result.device, result.tolist()) == (GPU, [2, 4])
    assert double(np.float32([1, 2]), np.float32([2, 2])).device == "cpu"


def test_tensors_on_two_devices_are_refused():
    here, there = (plait.asarray([1.0], device=device) for device in ("cpu", "cuda"))
    with pytest.raises(ValueError, match="cpu and another on cuda:0"):
        here + there
    weight = plait.Variable(there)
    with pytest.raises(ValueError, match="rest of this traced function"):
        plait.function(lambda x: weight.assign_add(x))(here)
    assert weight.tolist() == [1]


def test_a_gradient_goes_back_across_a_move():
    def loss(x):
        return plait.sum(plait.asarray(x, device="cuda") ** 2)

    gradient = plait.grad(loss)(plait.asarray([1.0, 2.0], device="cpu"))
    assert (gradient.device, gradient.tolist()) == ("cpu", [2, 4])


@pytest.mark.parametrize(
    "function",
    [
        plait.grad(plait.mean),
        plait.grad(lambda x: plait.sum(plait.asarray(1.0))),
        plait.zeros_like,
        plait.ones_like,
        lambda x: plait.full_like(x, 2),
        lambda x: plait.nonzero(x)[0],
        lambda x: plait.fori_loop(0, 2, lambda i, total: total + x * i, x),
        lambda x: plait.scan(lambda total, row: (total + row, total + row), 0.0, x)[1],
        lambda x: copy.deepcopy(plait.Variable(x)),
    ],
)
def test_a_result_that_reads_little_of_its_operand_still_lies_beside_it(function):
    assert function(plait.asarray([1.0, 2.0], device="cuda")).device == GPU


@simulator_only
def test_a_failed_copy_back_to_a_variables_device_changes_no_variable():
    source = """
        import numpy as np, plait
        count = plait.Variable(0)
        big = plait.Variable(plait.asarray(np.zeros(150_000, "float32"), device="cuda"))
        step = plait.function(lambda: (count.assign_add(1), big.assign_add(1.0), None)[2])
        try:
            with plait.device("cpu"):
                step()
        except MemoryError:
            print(count.item(), big.numpy()[0])
    """
    assert run_python(source, PLAIT_SIMULATOR_MEMORY="1000000") == "0 0.0\n"


def test_a_pickle_opens_without_its_device():
    data = pickle.dumps(plait.asarray([1, 2], device="cuda"))
    source = f"import pickle; print(pickle.loads({data!r}).tolist())"
    assert run_python(source, PLAIT_CUDA_DRIVER="none") == "[1, 2]\n"


def test_importing_and_datasets_leave_the_gpu_alone():
    source = """
        import numpy as np, plait
        assert plait._core.gpus_in_use() == []
        rows = plait.data.Dataset.from_tensor_slices(np.ones((1000, 10), "float32"))
        (batch,) = rows.map(lambda x: x * 2).batch(1000)
        print(plait.device_stats("cuda").bytes_to_device, (batch + 1).device)
    """
    assert run_python(source, PLAIT_DEVICE="cuda") == "0 cuda:0\n"


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        ({"PLAIT_CUDA_DRIVER": "libmissing.so"}, "there is no CUDA driver"),
        ({"PLAIT_CUDA_DRIVER": "libm.so.6"}, "has no function cuDriverGetVersion"),
        ({"PLAIT_NVRTC": "libmissing.so"}, "PLAIT_NVRTC cannot be loaded"),
        ({"PLAIT_DEVICE": "cuda:31"}, "there is no device cuda:31"),
        pytest.param({"PLAIT_SIMULATOR_DRIVER_VERSION": "11040"}, "11.4", marks=simulator_only),
        pytest.param({"PLAIT_SIMULATOR_DEVICES": "0"}, "CUDA driver", marks=simulator_only),
    ],
)
def test_a_gpu_that_cannot_be_used_is_an_error_and_never_the_cpu(environment, words):
    said = attempt("plait.ones(2) + 1", **{"PLAIT_DEVICE": "cuda"} | environment)
    assert said.startswith("DeviceError PLAIT_DEVICE is cuda")
    assert words in said


def test_a_forked_child_is_told_why_and_the_parent_goes_on():
    source = """
        import os, plait
        x = plait.asarray([1.0], device="cuda")
        if os.fork() == 0:
            try:
                x + 1
            except plait.DeviceError as error:
                print(error, plait.devices(), plait.ones(1) + 1, flush=True)
            del x
            raise SystemExit
        print(os.wait()[1], x + 1)
    """
    child, parent = run_python(source).splitlines()
    assert "forked" in child
    assert child.endswith("['cpu'] [2.]")
    assert parent == "0 [2.]"


@simulator_only
def test_a_second_gpu_has_memory_and_kernels_of_its_own():
    source = """
        import plait
        x = plait.asarray([1.0, 2.0], device="cuda:0") * 2
        y = plait.function(lambda x: x + 1)(plait.asarray(x, device="cuda:1"))
        print(plait.default_device(), y.device, y, plait.device_stats("cuda:1").live_bytes)
    """
    said = run_python(
        source, PLAIT_SIMULATOR_DEVICES="2", PLAIT_DEVICE="cuda", OMPI_COMM_WORLD_LOCAL_RANK="1"
    )
    assert said == "cuda:1 cuda:1 [3. 5.] 8\n"


@simulator_only
def test_a_card_without_tensor_cores_multiplies_exactly():
    source = """
        import plait
        x = plait.full((1, 1), 1 + 2.0**-20)
        print((x @ plait.ones((1, 1)) == x).item())
    """
    for card, is_exact in (("t4", True), ("a100", False)):
        said = run_python(source, PLAIT_DEVICE="cuda", PLAIT_TF32="1", PLAIT_SIMULATOR_CARD=card)
        assert said == f"{is_exact}\n"
