"""plait among threads, forks and signals, and at import and exit."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from launching import run
from numeric import assert_matches

import plait


def test_import_leaves_keras_alone_and_exit_is_quiet():
    script = """
        import sys, plait
        v = plait.Variable([1.0])
        fn = plait.function(lambda x: (x * v, fn))
        kept = fn(plait.ones(2))
        plait.GradientTape().__enter__()
        y = v * 2
        print("keras" in sys.modules)
    """
    assert run(script) == "False"


def test_children_forked_after_a_threaded_call_give_the_parents_answer():
    script = """
        import os, numpy as np, plait
        rng = np.random.default_rng(0)
        w, x = plait.Variable(rng.normal(size=(64, 64))), rng.normal(size=(20_000, 64))
        predict = plait.function(lambda x: plait.tanh(x @ w).sum(0))
        answer = predict(x).tolist()
        children = []
        for _ in range(4):
            children.append(os.fork())
            if children[-1] == 0:
                os._exit(predict(x).tolist() != answer)
        print([os.waitpid(child, 0)[1] for child in children])
    """
    assert run(script) == "[0, 0, 0, 0]"


def test_a_thread_count_gives_the_same_bits_each_time_and_any_count_the_same_answer():
    script = """
        import numpy as np, plait
        rng = np.random.default_rng(0)
        sizes = [(5000, 64), (64, 512), (512, 512), (512, 3)]
        weights = [plait.Variable(rng.normal(0, 0.1, size).astype("float32")) for size in sizes]

        @plait.function
        def step(ids):
            with plait.GradientTape() as tape:
                x = plait.take(weights[0], ids, axis=0)
                for w in weights[1:]:
                    x = plait.tanh(x @ w)
                loss = plait.mean(x * x)
            for w, gradient in zip(weights, tape.gradient(loss, weights)):
                w.assign_sub(0.01 * (gradient + w * 0.1))
            return loss

        print(*[float(step(rng.integers(0, 5000, rows))) for rows in (16, 1, 6001, 130, 16)])
    """
    one, many, again = (run(script, threads) for threads in (1, 64, 64))
    assert many == again
    np.testing.assert_allclose(*(np.array(text.split(), float) for text in (many, one)), rtol=1e-5)


def test_an_interrupt_stops_a_long_call():
    script = """
        import signal, time, numpy as np, plait
        w = plait.Variable(np.eye(512, dtype=np.float32))

        @plait.function
        def long(x):
            x = plait.broadcast_to(x, (x.shape[0], 512))
            for _ in range(400):
                x = plait.tanh(x @ w)
            return x.sum()

        long(np.ones((1, 1), np.float32))
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        start = time.process_time()
        try:
            long(np.ones((20_000, 1), np.float32))
        except KeyboardInterrupt:
            # Processor time, of two threads, because a busy machine stretches the clock's.
            print(time.process_time() - start < 2, float(long(np.zeros((1, 1), np.float32))))
    """
    assert run(script) == "True 0.0"


def test_threads_share_a_function_but_not_their_tapes():
    w = plait.Variable(np.random.default_rng(0).normal(size=(16, 16)))

    def gradient(x):
        with plait.GradientTape() as tape:
            loss = plait.mean(plait.tanh(x @ w))
        return tape.gradient(loss, w)

    traced = plait.function(gradient)
    batches = [np.random.default_rng(n).normal(size=(1 + 97 * n, 16)) for n in range(48)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: [traced(x), gradient(x)], batches))
    for x, pair in zip(batches, results, strict=True):
        assert_matches(pair, [gradient(x)] * 2)
    assert traced.trace_count <= 4


def test_threads_lose_no_update_when_their_calls_have_different_traces():
    total = plait.Variable(plait.zeros(200_000))

    @plait.function
    def add(_name):
        total.assign_add(1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: [add(name) for _ in range(200)], "abcd"))
    assert (float(total.min()), float(total.max())) == (800, 800)
