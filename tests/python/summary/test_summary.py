"""Summaries and name scopes, eagerly and in traced functions."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from event_files import read_summaries
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import plait
from plait import summary


@pytest.fixture(params=["eager", "compiled", "op by op"])
def decorate(request):
    if request.param == "eager":
        return lambda fn: fn
    return plait.function(jit_compile=request.param == "compiled")


@pytest.fixture
def writer(tmp_path):
    return summary.create_file_writer(tmp_path)


def written(logdir):
    return [(tag, step, value.tolist()) for tag, step, value in read_summaries(logdir)]


def test_tensorboard_gives_each_kind_to_its_dashboard(decorate, writer, tmp_path):
    @decorate
    def log(x):
        summary.scalar("loss", x.sum(), step=3, description="the *sum*")
        summary.histogram("values", x, step=3, buckets=2)
        summary.text("note", "fine", step=3)

    with writer.as_default():
        log(plait.asarray([0.0, 1.0, 4.0]))
    assert written(tmp_path) == [
        ("loss", 3, 5),
        ("values", 3, [[0, 2, 2], [2, 4, 1]]),
        ("note", 3, b"fine"),
    ]
    run = EventAccumulator(str(tmp_path)).Reload()
    for plugin, tag in {"scalars": "loss", "histograms": "values", "text": "note"}.items():
        assert list(run.PluginTagToContent(plugin)) == [tag]
    assert run.SummaryMetadata("loss").summary_description == "the *sum*"


def test_loops_and_branches_write_in_program_order_on_every_call(decorate, writer, tmp_path):
    @decorate
    def log(x, n):
        for i in range(n):
            summary.scalar("each", x * i, step=i)
            if i % 2 == 1:
                summary.scalar("odd", i, step=i)
        summary.scalar("end", n, step=n)

    with writer.as_default():
        log(plait.asarray(2.0), 3)
        log(plait.asarray(5.0), 2)
    first = [("each", 0, 0), ("each", 1, 2), ("odd", 1, 1), ("each", 2, 4), ("end", 3, 3)]
    second = [("each", 0, 0), ("each", 1, 5), ("odd", 1, 1), ("end", 2, 2)]
    assert written(tmp_path) == first + second
    assert getattr(log, "trace_count", 1) == 1


def test_a_gradient_through_a_loop_writes_nothing_twice(writer, tmp_path):
    def turn(i, x):
        summary.scalar("x", x, step=i)
        return x * x

    slope = plait.function(plait.grad(lambda x, n: plait.fori_loop(0, n, turn, x)))
    with writer.as_default():
        assert slope(plait.asarray(2.0), 2).item() == 32
    assert written(tmp_path) == [("x", 0, 2), ("x", 1, 4)]


def test_a_step_may_be_any_kind_of_integer(decorate, writer, tmp_path):
    counter = plait.Variable(7)

    @decorate
    def log(number, tensor):
        for step in (1, np.int64(2), number, number + 1, tensor, counter):
            summary.scalar("x", 0, step=step)

    with writer.as_default():
        log(2**40, plait.asarray(5, "uint8"))
    assert [step for _, step, _ in written(tmp_path)] == [1, 2, 2**40, 2**40 + 1, 5, 7]


def test_the_writer_its_step_and_the_name_scope_are_those_of_each_call(decorate, tmp_path):
    @decorate
    def log(x):
        with plait.name_scope("inner"):
            summary.scalar("x", x)
        summary.scalar("y", x, step=9)

    with summary.create_file_writer(tmp_path / "a").as_default(step=1), plait.name_scope("one"):
        log(1.0)
        with summary.create_file_writer(tmp_path / "b").as_default(), plait.name_scope("two/"):
            log(2.0)
    with summary.create_file_writer(tmp_path / "c").as_default(step=2):
        log(3.0)
    assert written(tmp_path / "a") == [("one/inner/x", 1, 1), ("one/y", 9, 1)]
    assert written(tmp_path / "b") == [("one/two/inner/x", 1, 2), ("one/two/y", 9, 2)]
    assert written(tmp_path / "c") == [("inner/x", 2, 3), ("y", 9, 3)]
    assert getattr(log, "trace_count", 1) == 1


def test_a_default_step_follows_the_assignments_to_its_variable(decorate, writer, tmp_path):
    counter, other = plait.Variable(0), plait.Variable(50)

    @decorate
    def log(n):
        for _ in range(n):
            counter.assign_add(1)
            summary.scalar("x", 0)

    for step in (100, counter, other, counter, 200):
        with writer.as_default(step):
            log(2)
    steps = [step for _, step, _ in written(tmp_path)]
    assert steps == [100, 100, 3, 4, 50, 50, 7, 8, 200, 200]


def test_a_function_may_choose_its_own_writer(decorate, tmp_path):
    inner, outer = (summary.create_file_writer(tmp_path / name) for name in ("in", "out"))

    @decorate
    def log(n):
        for i in range(n):
            with inner.as_default(step=i + 10):
                summary.scalar("x", i)
            inner.flush()
        summary.scalar("y", n)

    with outer.as_default(step=0):
        log(2)
        log(1)
    assert written(tmp_path / "in") == [("x", 10, 0), ("x", 11, 1), ("x", 10, 0)]
    assert written(tmp_path / "out") == [("y", 0, 2), ("y", 0, 1)]


def test_a_function_may_make_and_close_a_writer(decorate, tmp_path):
    @decorate
    def log(step):
        with summary.create_file_writer(tmp_path).as_default() as own:
            summary.scalar("x", 1, step=step)
        own.close()

    log(1)
    log(2)
    assert written(tmp_path) == [("x", 1, 1), ("x", 2, 1)]


def test_each_thread_has_its_own_writer_and_name_scope(decorate, writer, tmp_path):
    log = decorate(lambda step: summary.scalar("x", 0, step=step))

    def work(name):
        with summary.create_file_writer(tmp_path / name).as_default(), plait.name_scope(name):
            for step in range(50):
                log(step)

    with writer.as_default(), plait.name_scope("main"), ThreadPoolExecutor(3) as pool:
        list(pool.map(work, "abc"))
    assert written(tmp_path) == []
    for name in "abc":
        assert written(tmp_path / name) == [(f"{name}/x", step, 0) for step in range(50)]


def test_without_a_writer_there_is_one_warning(decorate, monkeypatch, writer, tmp_path):
    monkeypatch.setattr(summary, "_has_warned", False)
    log = decorate(lambda x: summary.scalar("x", x, step=0))
    with pytest.warns(summary.NoWriterWarning, match=r"'x' .*test_summary\.py") as warnings:
        for x in (1.0, 2.0, 3.0):
            log(x)
    assert len(warnings) == 1
    with writer.as_default():
        log(4.0)
    assert written(tmp_path) == [("x", 0, 4)]


def test_tags_and_text_are_written_as_given(decorate, writer, tmp_path):
    odd = "../{x} %s <b>é\n\0"

    @decorate
    def log(table):
        summary.text(odd, odd, step=0)
        summary.text("table", table, step=0)

    with writer.as_default():
        log([["a", "b"]])
    assert written(tmp_path) == [(odd, 0, odd.encode()), ("table", 0, [[b"a", b"b"]])]


def test_formatted_text_has_the_values_of_each_call(decorate, writer, tmp_path):
    counter = plait.Variable(0)

    @decorate
    def log(x, n):
        counter.assign_add(1)
        summary.text("note", f"{counter}: {x * n:.1f} from {n}", step=0)

    with writer.as_default():
        log(plait.asarray(0.5), 1)
        log(plait.asarray(1.5), 2)
    assert [text for _, _, text in written(tmp_path)] == [b"1: 0.5 from 1", b"2: 3.0 from 2"]
    assert getattr(log, "trace_count", 1) == 1


def test_a_tensor_of_strings_may_be_traced(writer, tmp_path):
    log = plait.function(lambda words: summary.text("words", words, step=0))
    with writer.as_default():
        log(np.array(["a"]))
        log(np.array(["b", "c"]))
    assert written(tmp_path) == [("words", 0, [b"a"]), ("words", 0, [b"b", b"c"])]


@pytest.mark.parametrize(
    ("data", "rows"),
    [
        ([1.0, np.nan, np.inf, 3.0], [[1, 2, 1], [2, 3, 1]]),
        ([5, 5], [[5, 5, 0], [5, 5, 2]]),
        ([], [[0, 0, 0], [0, 0, 0]]),
    ],
)
def test_a_histogram_counts_the_finite_elements(data, rows, writer, tmp_path):
    with writer.as_default():
        summary.histogram("h", data, step=0, buckets=2)
    assert written(tmp_path) == [("h", 0, rows)]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: summary.scalar("x", [1, 2], 0), ValueError, r"'x' has the shape \(2,\)"),
        (lambda: summary.scalar("x", "one", 0), TypeError, "expected numbers, not text"),
        (lambda: summary.scalar("x", None, 0), TypeError, "expected numbers, not NoneType"),
        (lambda: summary.scalar("x", 1), ValueError, "'x' has no step"),
        (lambda: summary.scalar("x", 1, 0.5), TypeError, "step must be one integer"),
        (lambda: summary.scalar("x", 1, [1, 2]), TypeError, "step must be one integer"),
        (lambda: summary.scalar(1, 1, 0), TypeError, "must be strings"),
        (lambda: summary.scalar("", 1, 0), ValueError, "the name is empty"),
        (lambda: summary.text("x", 1, 0), TypeError, "expected text, not int32"),
        (lambda: summary.histogram("x", [1], 0, 0), ValueError, "at least one bucket"),
        (lambda: plait.name_scope(None), TypeError, "must be a string"),
        (lambda: summary.create_file_writer(None), TypeError, "expected a path"),
        (lambda: summary.create_file_writer(""), ValueError, "a local directory"),
    ],
)
def test_a_bad_argument_is_named(call, error, message, decorate, writer, tmp_path):
    with writer.as_default(), pytest.raises(error, match=message):
        decorate(call)()
    assert written(tmp_path) == []


def test_a_closed_writer_fails_the_call_and_leaves_it_usable(writer, tmp_path):
    counter = plait.Variable(0)

    @plait.function
    def log():
        counter.assign_add(1)
        summary.scalar("x", 0, step=counter)

    writer.close()
    with writer.as_default(), pytest.raises(ValueError, match=r"cannot write 'x'.*is closed"):
        log()
    with summary.create_file_writer(tmp_path).as_default():
        log()
    assert written(tmp_path) == [("x", 1, 0)]


def test_a_directory_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"create_file_writer: cannot write to .*file/logs"):
        summary.create_file_writer(tmp_path / "file" / "logs")


def test_tensorboard_is_imported_late_and_tensorflow_never(tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    script = """
import sys, plait
assert "tensorboard" not in sys.modules
with plait.summary.create_file_writer(".").as_default(step=1):
    plait.summary.scalar("a", 1)
    plait.summary.histogram("b", [1, 2])
    plait.summary.text("c", "d")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert [tag for tag, _, _ in written(tmp_path)] == ["a", "b", "c"]
