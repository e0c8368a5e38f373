"""`plait.bench`, `plait.compare` and `f.memory` on functions. Times are checked only against
delays that are known."""

import json
import random
import subprocess
import sys
import time

import numpy as np
import pytest

import plait

QUICK = {"warmup": 1, "repeats": 6}
MIB = 1 << 20


def ones(*shape):
    return np.ones(shape, np.float32)


def about(result, words):
    return [warning for warning in result.warnings if words in warning]


def test_it_times_any_callable_and_chooses_its_own_counts():
    result = plait.bench(time.sleep, 0.002, max_time=0.2)
    low, high = result.ci_s
    assert 0.002 <= low <= result.median_s <= high
    assert result.median_s <= result.p99_s
    assert result.repeats >= 6 and result.warmup >= 1
    assert (result.flops, result.trace_s, result.compile_s) == (0, 0, 0)


def test_the_counts_can_be_fixed_and_keywords_passed():
    calls = []
    result = plait.bench(lambda *, k: calls.append(k), warmup=3, repeats=7, kwargs={"k": 5})
    assert (result.warmup, result.repeats) == (3, 7)
    # Beside those, the first call and the counted one.
    assert calls == [5] * 12


@pytest.mark.parametrize("mode", ["eager", "graph", "jit"])
def test_flops_are_those_of_the_arithmetic(mode):
    def product(a, b):
        return plait.tanh(plait.matmul(a, b))

    fn = product if mode == "eager" else plait.function(product, jit_compile=mode == "jit")
    result = plait.bench(fn, ones(300, 40), ones(40, 50), **QUICK)
    assert result.flops == 300 * 50 * (2 * 40 + 1)
    assert (result.trace_s > 0, result.compile_s > 0) == (mode != "eager", mode == "jit")
    assert result.first_call_s >= result.trace_s + result.compile_s


def test_a_loop_counts_each_of_its_turns():
    repeat = plait.function(lambda x, n: plait.fori_loop(0, n, lambda _, y: y * y, x))
    assert plait.bench(repeat, ones(100), 5000, **QUICK).flops == 100 * 5000


def test_a_function_that_returns_nothing_is_reported_as_doing_no_work():
    @plait.function
    def idle(x):
        plait.exp(x) + x

    for _ in range(2):
        result = plait.bench(idle, ones(1000), **QUICK)
        assert result.flops == 0
        assert "dropped its 2 operations" in about(result, "idle does no work")[0]


def test_dropping_most_of_the_work_is_reported():
    partly = plait.function(lambda x: [x @ x, x + 1][1])
    assert about(plait.bench(partly, ones(30, 30), **QUICK), "dropped 1 operation ")


def test_work_on_constants_is_reported_as_folded():
    constant = plait.asarray(ones(50, 50))
    folded = plait.function(lambda: constant @ constant)
    assert about(plait.bench(folded, **QUICK), "folded to a constant")


def test_retracing_is_reported_with_its_cause():
    names = map(str, range(1000))
    tagged = plait.function(lambda x, name: x + 1)
    result = plait.bench(lambda: tagged(ones(2), next(names)), **QUICK)
    assert "name changed from" in about(result, "retraced")[0]


def test_noise_is_reported():
    delays = iter([0, 0, *np.repeat([0.001, 0.02], 3)])
    result = plait.bench(lambda: time.sleep(next(delays)), warmup=0, repeats=6)
    assert about(result, "too noisy")


def test_python_overhead_is_reported():
    def dawdle(x):
        time.sleep(0.02)
        return x + 1

    assert about(plait.bench(dawdle, plait.ones(3), **QUICK), "mostly Python overhead")


def test_labels_broadcast_against_results_are_pointed_out():
    @plait.function
    def error(y, labels):
        return plait.mean((y - labels) ** 2)

    found = about(plait.bench(error, ones(64), ones(64, 1), **QUICK), "against itself")
    assert f"{__file__}:" in found[0]
    assert not about(plait.bench(error, ones(64), ones(64), **QUICK), "against itself")
    pairs = plait.function(lambda x: x[:, None] - x[None, :])
    assert not about(plait.bench(pairs, ones(64), **QUICK), "against itself")


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("fails", [False, True])
def test_variables_and_random_state_are_put_back(compiled, fails):
    # The large one waits in a file.
    small, large = plait.Variable(1.0), plait.Variable(np.arange(3 * MIB, dtype=np.float32))

    def change():
        small.assign_add(1.0)
        large.assign(large * 0.5)

    step = plait.function(change) if compiled else change

    def call():
        step()
        return random.random() + np.random.rand() + 1 / (not fails)

    before = random.getstate(), np.random.get_state()[1].copy(), np.random.get_state()[2]
    if fails:
        with pytest.raises(ZeroDivisionError):
            plait.bench(call, **QUICK)
    else:
        plait.bench(call, **QUICK)
    assert float(small) == 1
    np.testing.assert_array_equal(large.numpy(), np.arange(3 * MIB))
    np.testing.assert_equal((random.getstate(), *np.random.get_state()[1:3]), before)


def test_the_peak_agrees_with_the_process_and_does_not_linger():
    script = """
import json, numpy as np, plait
resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4096
double = plait.function(lambda x: x * 2)
small = np.ones(8, "float32")
plait.bench(double, small, repeats=1)
before = resident()
large = plait.bench(double, np.ones(16 << 20, "float32"), repeats=3)
after = plait.bench(double, small, repeats=3)
print(json.dumps([large.peak_bytes, large.resident_peak_bytes - before, after.peak_bytes]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    counted, resident, afterwards = json.loads(done.stdout)
    assert 128 * MIB <= counted < 130 * MIB
    assert resident == pytest.approx(counted, rel=0.1)
    assert afterwards < MIB


def test_memory_is_split_by_purpose_even_when_the_inputs_are_in_a_closure():
    weights, x = plait.Variable(ones(256, 512)), ones(1024, 256)
    layer = plait.function(lambda rows: rows @ weights)
    memory = plait.bench(lambda: layer(x), **QUICK).memory
    assert (memory.weights, memory.inputs, memory.outputs) == (MIB // 2, MIB, 2 * MIB)


def test_numpy_memory_is_counted_too():
    result = plait.bench(lambda x: (x + 1).sum(), ones(MIB), **QUICK)
    assert result.memory.inputs == 4 * MIB
    assert result.memory.temporaries == pytest.approx(4 * MIB, rel=0.05)


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize("rows", [1, 700, 20_000])
def test_predicted_memory_is_the_counted_memory(jit_compile, rows):
    weights = plait.Variable(ones(64, 300))

    @plait.function(jit_compile=jit_compile)
    def step(x):
        with plait.GradientTape() as tape:
            hidden = plait.tanh(x @ weights)
            loss = plait.mean((hidden - plait.mean(hidden, axis=0)) ** 2)
        weights.assign_sub(tape.gradient(loss, weights))
        return hidden[:, :10] * loss

    predicted = step.memory(plait.TensorSpec((rows, 64)))
    assert predicted == step.memory(ones(rows, 64))
    counted = plait.bench(step, ones(rows, 64), repeats=1, warmup=0)
    assert int(predicted) == pytest.approx(counted.peak_bytes, rel=0.02)
    assert step.trace_count == 1


def test_predicting_runs_nothing_and_needs_no_memory():
    count = plait.Variable(0)
    step = plait.function(lambda x: (count.assign_add(1), x + 1)[1])
    memory = step.memory(plait.TensorSpec((10**9, 100)))
    assert memory.inputs >= memory.outputs == 4 * 10**11
    assert int(count) == 0
    with pytest.raises(ValueError, match="free size"):
        step.memory(plait.TensorSpec((None, 100)))


def test_a_result_prints_shows_and_converts():
    def fn():
        pass

    fn.__name__ = "<b>\x1b[2J"
    result = plait.bench(fn, **QUICK)
    assert "peak memory" in str(result) and "resident peak" in str(result)
    assert "\x1b" not in str(result)
    assert "&lt;b&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()
    data = json.loads(result.to_json())
    assert (data["median_s"], data["peak_bytes"]) == (result.median_s, result.peak_bytes)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"max_time": 0}, ValueError, "max_time"),
        ({"repeats": 0}, ValueError, "repeats"),
        ({"warmup": 1.5}, ValueError, "warmup"),
        ({"batch_size": 3}, TypeError, "kwargs="),
    ],
)
def test_a_bad_option_is_named(options, error, words):
    with pytest.raises(error, match=words):
        plait.bench(print, **options)


def test_one_function_is_compared_three_ways():
    total = plait.Variable(0.0)
    step = plait.function(lambda x: total.assign_add(plait.sum(x)) + 0)
    comparison = plait.compare(step, ones(100), **QUICK)
    assert list(comparison.results) == ["eager", "graph", "jit"]
    assert [result.compile_s > 0 for result in comparison.results.values()] == [0, 0, 1]
    assert not about(comparison, "differ")
    assert float(total) == 0
    assert json.loads(comparison.to_json())["speedups"]["eager"] == 1


def test_callables_take_turns_and_get_a_ratio_with_an_interval():
    order = []

    def wait(seconds):
        order.append(seconds)
        time.sleep(seconds)

    comparison = plait.compare({"slow": lambda: wait(0.03), "fast": lambda: wait(0)}, **QUICK)
    low, high = comparison.speedup_cis["fast"]
    assert 1 < low <= comparison.speedups["fast"] <= high
    assert all(set(order[start : start + 3]) == {0, 0.03} for start in range(8, 18))


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (lambda x: x * 2.01, "differ in values"),
        (lambda x: (x * 2).astype("float64"), "dtype: float32 and float64"),
        (lambda x: (x * 2)[None], "shape"),
        (lambda x: None, "structure"),
        (lambda x: x * (2 + 1e-6), None),
    ],
)
def test_a_difference_in_results_is_reported(other, words):
    comparison = plait.compare(lambda x: plait.multiply(x, 2), other, ones(5), **QUICK)
    assert [words in text for text in about(comparison, "differ")] == ([True] if words else [])
