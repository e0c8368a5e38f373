"""Reading while another thread trains, and ending cleanly: at exit, a fork, a limit or a signal."""

import fcntl
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from launching import run

import plait
from plait import _core


@pytest.mark.parametrize("jit_compile", [True, False])
def test_readers_see_the_variables_of_before_or_after_a_step(jit_compile):
    a, b = (plait.Variable(plait.zeros((128, 128))) for _ in range(2))
    step = plait.function(
        lambda: [a.assign_add(1), b.assign_add(1), None][2], jit_compile=jit_compile
    )
    predict = plait.function(lambda x: plait.concatenate([x @ a, x @ b]))
    readers = [
        a.numpy,
        lambda: predict(np.ones((2, 128), "float32")).numpy(),
        lambda: np.array(_core.read_together([a, b])),
    ]
    done = threading.Event()

    def train():
        steps = 0
        while not done.is_set():
            step()
            steps += 1
        return steps

    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(train)
        try:
            spreads = {float(np.ptp(read())) for _ in range(150) for read in readers}
        finally:
            done.set()
    assert spreads == {0}
    assert float(a.min()) == float(b.max()) == training.result() > 0


def test_a_value_read_during_a_call_is_not_overwritten_by_it():
    v, seen = plait.Variable(plait.zeros(1000)), []

    def elements():
        seen.append(v.value())
        yield np.float32(1)

    data = plait.data.Dataset.from_generator(
        elements, output_signature=plait.TensorSpec((), "float32")
    )
    step = plait.function(lambda: [v.assign_add(iter(data).get_next()), None][1])
    step()
    assert (float(seen[-1].max()), float(v.min())) == (0, 1)


@pytest.mark.parametrize(
    "work",
    [
        "f(x)",
        "plait.grad(lambda x: sum(x.sum() for _ in range(50)))(x)",
        "list(plait.data.Dataset.from_generator(lambda: range(99), output_signature=spec))",
    ],
)
def test_exit_is_clean_while_daemon_threads_are_busy(work):
    script = f"""
        import threading, time, plait
        f, x = plait.function(lambda x: x @ x), plait.ones((64, 64))
        spec, started = plait.TensorSpec((), "int32"), threading.Semaphore(0)

        class Slow:
            def __del__(self, sleep=time.sleep):
                # The threads then ask for the GIL while the interpreter is closing.
                sleep(0.05)

        def serve():
            {work}
            started.release()
            while True:
                {work}

        slow = Slow()
        for _ in range(3):
            threading.Thread(target=serve, daemon=True).start()
            started.acquire()
        print("done")
    """
    assert run(script) == "done"


@pytest.mark.cpu_only
def test_a_child_forked_during_a_step_has_whole_variables_and_can_step():
    script = """
        import os, signal, threading, plait
        a, b = (plait.Variable(plait.zeros(500_000)) for _ in range(2))
        step = plait.function(lambda: [a.assign_add(1), b.assign_add(1), None][2])
        step()
        done = threading.Event()

        def train():
            while not done.is_set():
                step()

        thread = threading.Thread(target=train)
        thread.start()
        codes = set()
        for _ in range(10):
            if (pid := os.fork()) == 0:
                signal.alarm(60)
                before = float(a.min())
                step()
                os._exit({float(v) for x in (a, b) for v in (x.min(), x.max())} != {before + 1})
            codes.add(os.waitpid(pid, 0)[1])
        done.set()
        thread.join()
        print(codes)
    """
    assert run(script) == "{0}"


@pytest.mark.cpu_only
def test_under_a_memory_limit_threads_are_done_without_and_the_error_names_it():
    script = """
        import os, resource, numpy as np, plait
        x, codes = np.ones((512, 512), "float32"), set()
        for spare in range(0, 40 << 20, 1 << 20):
            if (pid := os.fork()) == 0:
                data = plait.data.Dataset.from_tensor_slices(x).batch(256).prefetch(2)
                used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + spare,) * 2)
                try:
                    assert all((rows @ x).min() == 512 for rows in data)
                    plait.arange(2**28)
                except MemoryError as error:
                    is_ours = str(error).startswith("cannot allocate")
                    os._exit(is_ours and f"limit allows {used + spare}" not in str(error))
                os._exit(2)
            codes.add(os.waitpid(pid, 0)[1])
        print(codes)
    """
    assert run(script) == "{0}"


@pytest.mark.cpu_only
@pytest.mark.parametrize("wrap", ["(lambda f: f)", "plait.function"])
@pytest.mark.parametrize(
    ("shape", "work"),
    [
        # Each would take far longer than `run` waits, in a few megabytes.
        ("(1, 1), 'float32'", "wide(x, 512, 2**30) @ wide(x, 2**30, 512)"),
        ("(1, 1), 'int32'", "wide(x, 2**16, 2**18) @ wide(x, 2**18, 64)"),
    ],
)
def test_an_interrupt_stops_one_long_product(wrap, shape, work):
    script = f"""
        import signal, plait
        wide = lambda x, *shape: plait.broadcast_to(x, shape)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            {wrap}(lambda x: {work})(plait.ones({shape}))
        except KeyboardInterrupt:
            print(float((plait.ones((300, 300)) @ plait.ones((300, 300))).min()))
    """
    assert run(script) == "300.0"


@pytest.mark.cpu_only
def test_a_sort_hears_signals_while_it_runs():
    script = """
        import signal, numpy as np, plait
        x, heard = plait.asarray(np.random.default_rng(0).random(4_000_000)), []

        def stop_at_the_third(*_):
            heard.append(None)
            if len(heard) == 3:
                raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, stop_at_the_third)
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        try:
            # Signals that wait for its end are handled as one.
            plait.argsort(x)
        except KeyboardInterrupt:
            print("stopped")
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    assert run(script) == "stopped"


def test_an_export_clears_what_a_killed_one_left_but_not_one_in_progress(tmp_path):
    names = [".plait-0123abcd.part", ".plait-89abcdef.part", "download.part"]
    for name in names:
        (tmp_path / name).write_bytes(b"half")
    with open(tmp_path / names[1]) as in_progress:
        fcntl.flock(in_progress, fcntl.LOCK_EX)
        plait.export(lambda x: x + 1, tmp_path / "f.plait", [plait.TensorSpec((), "float32")])
    assert sorted(path.name for path in tmp_path.iterdir()) == [*names[1:], "f.plait"]
