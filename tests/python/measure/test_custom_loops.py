"""The profile of a loop that is not `fit`."""

import builtins
import time

import numpy as np

import plait

WAIT = 0.02


def slow_rows():
    def rows():
        for _ in range(3):
            time.sleep(WAIT)
            yield np.ones(4, "float32")

    return plait.data.Dataset.from_generator(rows, output_signature=plait.TensorSpec((4,)))


def test_waiting_for_a_dataset_is_input_and_a_function_is_the_step():
    step = plait.function(lambda x: plait.callback(lambda: time.sleep(WAIT), None))
    step(np.ones(4, "float32"))
    with plait.profile() as profile:
        for x in slow_rows():
            step(x)
    assert min(profile.split.input_s, profile.split.step_s) >= 3 * WAIT


def test_a_function_that_reads_a_dataset_waits_for_input():
    @plait.function
    def total(rows):
        result = plait.zeros(4)
        for x in rows:
            result += x
        return result

    with plait.profile() as profile:
        total(slow_rows())
    assert profile.split.input_s >= 3 * WAIT


def test_an_eager_tape_is_the_step():
    with plait.profile() as profile, plait.GradientTape():
        time.sleep(WAIT)
    assert profile.split.step_s >= WAIT


def test_imports_leave_the_split_and_the_timeline_has_a_legend(tmp_path, monkeypatch):
    (tmp_path / "slow_to_import.py").write_text(f"import time; time.sleep({WAIT})")
    monkeypatch.syspath_prepend(tmp_path)
    plain, start = builtins.__import__, time.perf_counter()
    with plait.profile() as profile:
        __import__("slow_to_import", fromlist=["time"])
        plait.function(lambda x: x @ x)(plait.eye(8))
    assert profile.imports_s >= WAIT and builtins.__import__ is plain
    assert profile.split.wall_s + profile.imports_s <= time.perf_counter() - start
    np.testing.assert_allclose(sum(profile.split.parts().values()), profile.split.wall_s)
    profile.save(tmp_path / "run.html")
    assert ">legend<" in (tmp_path / "run.html").read_text()
