"""Printing, explanations, warnings and errors."""

import gc
import inspect
import logging
import signal
import sys
import threading
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import plait

X = np.array([1.0, -2.0, 4.0], np.float32)


def line_below(count=1):
    return f"test_diagnostics.py:{inspect.currentframe().f_back.f_lineno + count}"


def test_prints_happen_on_every_call_in_program_order(capsys):
    total = plait.Variable(0.0)

    def fn(x, n):
        plait.print("start", {"x": x}, total, sep="|")
        for i in range(n):
            total.assign_add(x[i])
            if x[i] > 0:
                print(f"{i:02} of {n}: {x[i]:.2f}", "%d" % i, "{}".format(len(x)))  # noqa: UP031, UP032
        plait.print("end", total, end="!\n")

    outputs = []
    for run in (fn, plait.function(fn)):
        total.assign(0)
        run(plait.asarray(X), 3)
        run(plait.asarray(-X), 2)
        outputs.append(capsys.readouterr().out)
    assert outputs[0] == outputs[1]
    assert "02 of 3: 4.00 2 3\nend 3.0!" in outputs[1]
    assert run.trace_count == 1


@pytest.mark.cpu_only
def test_explain_gives_each_traces_cause_cost_and_loops():
    where = line_below(4)

    @plait.function
    def step(x, n, mode="sum"):
        return getattr(plait, mode)(plait.exp(x) * [1, 2, 3, 4, 5][n])

    step(X, 3)
    step(X, 4)
    step(X[:, None], 4)
    step(X, 4, "max")
    step(X, 4, "min")
    text = step.explain()
    assert "step has been traced 5 times" in text
    assert "n changed from 3 to 4, and " in text
    assert f"{where} uses it as an index" in text
    assert "changed from float32(batch,) to float32(3, 1)" in text
    assert "mode changed from 'max' to 'min'" in text
    assert text.count("ms to compile") == 5
    assert "fused loop over rows of batch: 1 chain of 2 ops, 1 Reduce" in text


def test_a_thousand_retraces_warn_once_and_memory_levels_off():
    table = np.ones(1000, np.float32)
    fn = plait.function(lambda x, name: x * len(name) + table[: len(name)].sum() + table)
    live = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for i in range(1000):
            fn(table, f"name {i:04}")
            if i in (199, 999):
                gc.collect()
                live.append((plait.stats().live_bytes, len(gc.get_objects())))
    assert [(w.category, w.filename) for w in caught] == [(plait.RetraceWarning, __file__)]
    assert "name changed from 'name 0008' to 'name 0009'" in str(caught[0].message)
    assert fn.trace_count == 1000
    assert live[1][0] <= live[0][0]
    assert live[1][1] < live[0][1] + 1000


def test_work_that_nothing_depends_on_is_reported():
    @plait.function
    def forgets(x):
        plait.sum(plait.exp(x) * 2)

    with pytest.warns(plait.NoEffectWarning, match="its 3 operations were dropped"):
        forgets(X)
    total = plait.Variable(0.0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        forgets(X)
        plait.function(lambda x: [total.assign(x.sum()), None][1])(X)
        plait.function(lambda x: plait.print(x.sum()))(X)


def test_an_error_while_tracing_shows_the_users_lines_alone():
    where = line_below(6)

    @plait.function
    def fn(x, n):
        for _ in range(n):
            if x.sum() > 0:
                x = x @ plait.ones((5, 2))
        return x

    with pytest.raises(ValueError) as raised:
        fn(np.ones((2, 3), np.float32), 2)
    error = raised.value
    frames = traceback.extract_tb(error.__traceback__)
    shown = [f"{frame.filename}:{frame.lineno}" for frame in frames if frame.name == "fn"]
    assert len(shown) == 1
    assert shown[0].endswith(where)
    assert frames[-1].name == "fn"
    assert not any("_convert" in frame.filename for frame in frames)
    assert error.__context__ is None


@pytest.mark.parametrize("jit_compile", [True, False])
def test_an_error_at_run_time_names_the_line_that_made_the_op(jit_compile):
    where = line_below(4)

    @plait.function(jit_compile=jit_compile)
    def lookup(ids):
        rows = plait.take(plait.ones((3, 2)), ids, axis=0)
        return rows.sum()

    assert lookup(np.array([0, 2])) == 4
    with pytest.raises(IndexError, match=f"index 3 .*{where}"):
        lookup(np.array([0, 3]))


def test_a_failed_trace_leaves_the_function_and_its_variables_usable():
    total = plait.Variable(1.0)

    @plait.function
    def fn(x):
        total.assign_add(1)
        return x @ plait.ones(3)

    with pytest.raises(ValueError):
        fn(np.ones((2, 2), np.float32))
    assert total == 1
    assert fn(np.ones((2, 3), np.float32)).tolist() == [3, 3]
    assert total == 2


def test_threads_share_one_trace_and_lose_no_update():
    total, start = plait.Variable(0), threading.Barrier(4)

    @plait.function
    def add(n):
        for _ in range(n):
            total.assign_add(1)

    def work(n):
        start.wait()
        for _ in range(200):
            add(n)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [1, 2, 3, 4]))
    assert (total, add.trace_count) == (2000, 1)


def test_an_endless_loop_can_be_interrupted():
    @plait.function
    def forever(x):
        while x > 0:
            x = x * 1
        return x

    forever(plait.asarray(0.0))
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            forever(plait.asarray(1.0))
    finally:
        signal.signal(signal.SIGALRM, usual)


def test_check_numerics_names_the_line_that_first_made_a_nan():
    where = line_below(5)

    @plait.function
    def fn(x):
        masked = plait.where(x > 0, x, -np.inf).max()
        y = plait.log(x)
        return y * 2 + masked

    assert np.isnan(fn(X)).any()
    with plait.check_numerics():
        assert np.isfinite(fn(abs(X))).all()
        with pytest.raises(FloatingPointError, match=f"log: made a NaN .*{where}"):
            fn(X)
        with pytest.raises(FloatingPointError, match="made an infinity"):
            fn(X * 0)
    assert np.isnan(fn(X)).any()


def test_logging_streams_and_text_built_elsewhere_show_each_calls_values(caplog, capsys):
    def report(message):
        logging.getLogger("training").warning("%s!", message)

    @plait.function
    def fn(x):
        if x.sum() > 0:
            sys.stdout.write("positive\n")
        report(f"sum {x.sum():.1f}")
        assert x[0] < 5, "first is " + str(x[0])

    fn(-X)
    fn(X)
    assert caplog.messages == ["sum -3.0!", "sum 3.0!"]
    assert capsys.readouterr().out == "positive\n"
    with pytest.raises(AssertionError, match=r"first is 9\.0"):
        fn(X * 9)


def test_a_shape_error_gives_the_sizes_behind_its_symbols():
    with pytest.raises(ValueError, match="Here batch is 3, arg1_dim0 is 2"):
        plait.function(plait.add)(X, X[:2])
