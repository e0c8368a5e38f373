"""Python's control flow on tensors and symbolic numbers."""

import itertools
import runpy
import subprocess
import sys
import types

import numpy as np
import optree
import pytest

import plait

X = np.array([1.0, -2.0, 4.0], np.float32)


def assert_eager(fn, calls, traces=1):
    compiled = plait.function(fn)
    for args in calls:
        actual = compiled(*args)
        expected = fn(*[plait.asarray(a) if isinstance(a, np.ndarray) else a for a in args])
        optree.tree_map(lambda a, e: np.testing.assert_allclose(a, e, rtol=1e-6), actual, expected)
    assert compiled.trace_count == traces, compiled.explain()
    return compiled


def test_a_loop_on_a_tensor_runs_in_the_graph():
    def collatz(n):
        steps = 0
        while n != 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        return steps

    assert_eager(collatz, [(np.array(n),) for n in (1, 6, 27)])


def test_the_graph_does_not_grow_with_the_count():
    def fn(x, n):
        for _ in range(n):
            x = plait.tanh(x) + 1
        return x

    texts = {assert_eager(fn, [(X, n), (X, 0)])._graph_text() for n in (2, 500)}
    assert len(texts) == 1


def test_a_name_first_bound_in_a_loop_and_a_dict_are_carried_out():
    def fn(x, n):
        logs = {"count": 0}
        for i in range(n):
            loss = (x * i).sum()
            logs["loss"] = loss
            logs["count"] += 1
            last = {"i": i, "parts": [x + i, loss]}
        return loss, logs, last

    compiled = assert_eager(fn, [(X, 3), (X, 1), (X, 40)])
    with pytest.raises(NameError):
        compiled(X, 0)


def test_a_first_turn_may_change_a_type():
    def fn(x, n):
        best, total = None, 0
        for i in range(n):
            best = x[i] if best is None else max(best, x[i])
            total = total + x
        return best, total

    assert_eager(fn, [(X, 3), (X, 1), (X, 2)])
    assert plait.function(fn)(X, 0) == (None, 0)


def test_a_loop_that_appends_to_a_list_is_unrolled_under_a_guard():
    def fn(n):
        items = []
        for i in range(n):
            items.append(plait.asarray(i))
        return sum(items)

    compiled = assert_eager(fn, [(6,), (3,), (6,)], traces=2)
    assert compiled(6) == 15
    assert "it changes items" in compiled.explain()


@pytest.mark.parametrize(
    "kind", ["list index", "set", "array", "iterator", "generator", "attribute list"]
)
def test_other_loops_that_need_python_give_the_eager_answer(kind):
    def fn(x, n):
        seen, counts, source = set(), np.zeros(1), iter(range(10, 20))
        box, rng = types.SimpleNamespace(items=[]), np.random.default_rng(0)
        for i in range(n):
            if kind == "list index":
                x = [plait.sin, plait.cos, abs, plait.exp][i](x)
            elif kind == "generator":
                x = x + rng.normal()
            elif kind == "set":
                seen.add(len(seen))
            elif kind == "array":
                counts += 1
            elif kind == "iterator":
                x = x + next(source)
            else:
                box.items.append(1)
        return x + len(seen) + counts[0] + len(box.items)

    assert_eager(fn, [(X, 4), (X, 2)], traces=2)


def test_closures_and_local_objects_are_carried():
    def fn(x):
        count = 0
        box = types.SimpleNamespace(total=0.0)

        def tick():
            nonlocal count
            count += 1

        for value in x:
            if value > 0:
                tick()
                box.total += value
        return count, box.total

    assert_eager(fn, [(X,), (-X,), (X[:1],)])


def clipped(value, limit):
    if value > limit:
        return limit
    if value < -limit:
        return -limit
    return value


class Base:
    def apply(self, x):
        return x + 1


class Scaler(Base):
    __limit = 2.0

    @plait.function
    def __call__(self, x):
        if x.sum() > 0:
            x = super().apply(x)
        return clipped(x[0] * 3, self.__limit)


def test_methods_and_called_helpers_are_converted():
    scaler = Scaler()
    assert [float(scaler(x)) for x in (X, -X, -X / 4)] == [2, -2, -0.75]
    assert scaler.__call__.trace_count == 1


def test_early_returns_from_loops_and_else_clauses():
    def first_above(x, limit):
        for i, value in enumerate(x):
            if value < 0:
                continue
            if value > limit:
                return i
        else:
            limit = 100.0
        return -int(limit)

    assert_eager(first_above, [(X, 0.5), (X, 2.0), (X, 9.0)])


def test_and_or_short_circuit():
    def fn(x, i):
        return 1 if (i < len(x) and x[i] > 0) or not x.sum() > 0 else 2

    assert_eager(fn, [(X, 0), (X, 1), (X, 7), (-X, 7)])


def test_recursion_on_a_number_is_left_to_python():
    def power(x, n):
        return x if n <= 1 else x * power(x, n - 1)

    assert_eager(power, [(X, 3), (X, 1)], traces=2)


def test_gradients_pass_through_converted_loops_and_branches():
    def loss(x, n):
        for i in range(n):
            x = plait.sin(x) * 1.5 if x.sum() > i else x * x / 4
        return x.sum()

    def curvature(x, n):
        return plait.grad(lambda x: (plait.grad(loss)(x, n) ** 2).sum())(x)

    x = X.astype(np.float64)
    assert_eager(lambda x, n: plait.grad(loss)(x, n), [(x, 0), (x, 1), (x, 4)])
    assert_eager(curvature, [(x, 3), (x, 1)])


def test_a_raise_in_a_branch_happens_when_the_branch_is_taken():
    @plait.function
    def fn(x):
        assert x[0] != 0, "zero"
        if x.sum() < 0:
            raise KeyError("negative")
        return x * 2

    assert fn(X).tolist() == [2, -4, 8]
    with pytest.raises(KeyError, match="negative"):
        fn(-X)
    with pytest.raises(AssertionError, match="zero"):
        fn(X * 0)
    assert fn.trace_count == 1


def test_a_branch_in_a_lambda_or_beside_a_match_gives_the_eager_result():
    assert_eager(lambda x: x if x.sum() > 0 else -x, [(X,), (-X,)])

    def fn(x, mode):
        match mode:
            case "double":
                if x.sum() > 0:
                    x = x * 2
            case other:
                x = x + len(other)
        return x

    assert_eager(fn, [(X, "double"), (-X, "double"), (X, "abc")], traces=2)


def test_without_source_a_branch_on_a_tensor_points_to_cond():
    namespace = {}
    exec("def fn(x, n):\n    return x * n if n > 2 or x.sum() > 0 else x", namespace)
    compiled = plait.function(namespace["fn"], strict=True)
    assert compiled(X, 3).tolist() == (X * 3).tolist()
    with pytest.raises(TypeError, match=r"plait\.cond"):
        compiled(X, 1)


def test_a_program_given_to_python_dash_c_has_source():
    program = "import plait; print(plait.function(lambda x: x if x > 0 else -x)(plait.asarray(-2)))"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"2\n"


def test_source_that_changed_after_import_is_not_used(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def fn(x):\n    return x + 1\n")
    fn = runpy.run_path(str(path))["fn"]
    path.write_text("def fn(x):\n    return x - 1\n")
    assert plait.function(fn)(X).tolist() == (X + 1).tolist()


def test_what_a_graph_cannot_hold_is_refused_with_the_line_and_the_name():
    def grows(x):
        while x.sum() < 100:
            x = plait.concatenate([x, x])
        return x

    def sometimes_none(x):
        if x.sum() > 0:
            return x

    line = grows.__code__.co_firstlineno + 1
    with pytest.raises(TypeError, match=rf"test_conversion.py:{line}.* x is "):
        plait.function(grows, strict=True)(X)
    with pytest.raises(TypeError, match=r"the result is .* None"):
        plait.function(sometimes_none, strict=True)(X)


def test_variables_may_be_made_on_the_first_call_even_in_a_loop():
    class Accumulator:
        total = None

        def add(self, x):
            if self.total is None:
                self.total = plait.Variable(plait.zeros((300, 300)) + 1)
            self.total.assign_add(x.sum())

    accumulator = Accumulator()

    @plait.function
    def run(x, n):
        for _ in range(n):
            accumulator.add(x)

    run(X, 2)
    run(X, 5)
    assert accumulator.total[0, 0] == 1 + 7 * 3
    assert run.trace_count == 1


def test_a_local_variable_starts_afresh_on_each_call():
    def fn(x):
        total = plait.Variable(0.0)
        total.assign_add(x.sum())
        return total + 0

    assert_eager(fn, [(X,), (X,)])


def test_membership_quantifiers_and_item_stay_in_the_graph():
    def fn(x, n):
        count = 0
        for i in range(n):
            if i % 3 in (0, 1) and i not in [4]:
                count += 1
        if any(value > 3 for value in (x[0], x[-1])) and not all([x[0] > 5, True]):
            count += x.sum().item()
        return count

    assert_eager(fn, [(X, 3), (-X, 7), (X, 0)])


def test_a_loop_may_count_up_to_a_tensor_or_without_end():
    def fn(x):
        for i in plait.arange(x.sum().astype("int32")):
            x = x + i
        for turns in itertools.count(1):
            if x.max() * turns > 100:
                break
        return x, turns

    assert_eager(fn, [(X,), (2 * X,)])


def test_an_endless_iterator_is_refused_and_not_traced_for_ever():
    def fn(x):
        for factor in itertools.cycle([2, 3]):
            x = x * factor
            if x.max() > 100:
                break
        return x

    with pytest.raises(TypeError, match="items of a Python iterator"):
        plait.function(fn, strict=True)(X)


def test_a_counter_indexes_arrays_and_lists_of_like_rows():
    table, batches = np.arange(6.0).reshape(2, 3), [(X, 1), (-X, 2), (X * X, 3)]

    def fn(x, n):
        for i in range(n):
            rows, count = batches[i % 3]
            x = x + table[i % 2, :] * rows + count * (0.5, 2.0)[i % 2]
        return x

    assert_eager(fn, [(X, 3), (X, 5), (X, 1)])


def test_a_symbolic_comparison_is_true_or_false():
    def fn(x, n):
        for i in range(n):
            flag = i % 2 == 0
            x = x * 2 if flag is True else x + 1
        return x

    assert_eager(fn, [(X, 3), (X, 4)])


def test_an_entry_that_only_some_turns_set_is_not_invented():
    def fn(x, n, phase):
        logs = {}
        for i in range(n):
            if i % 4 == phase:
                logs["seen"] = x * i
        return logs

    assert_eager(lambda x, n: fn(x, n, 0), [(X, 1), (X, 6), (X, 9)])
    assert_eager(lambda x, n: fn(x, n, 3), [(X, 2), (X, 6)], traces=2)


def test_results_may_be_plain_objects_and_text():
    @plait.function
    def fn(x):
        return types.SimpleNamespace(total=x.sum(), label="sum " + str(x.sum()) + f", {x[0]:.2f}")

    first, second = fn(X), fn(-X)
    assert (first.total, first.label) == (3, "sum 3.0, 1.00")
    assert (second.total, second.label) == (-3, "sum -3.0, -1.00")


def momentum(state, x):
    if "m" not in state.slots:
        state.slots["m"] = plait.Variable(0.0)
        state.slots["m"].assign(x.sum())
    else:
        state.slots["m"].assign(0.5 * state.slots["m"] + x.sum())
    return state.slots["m"] * 1


def skips_first(state, x):
    if state.last is None:
        state.last = 1.0
        return x * 0
    return x


def in_a_loop(state, x):
    for _ in x:
        result = momentum(state, x)
    return result


class State:
    def __init__(self):
        self.slots, self.last = {}, None


@pytest.mark.parametrize("fn", [momentum, skips_first, in_a_loop])
def test_what_only_the_first_call_does_is_not_repeated(fn):
    compiled, own, other = plait.function(fn), State(), State()
    for _ in range(4):
        np.testing.assert_allclose(compiled(own, X), fn(other, plait.asarray(X)))
    assert compiled.trace_count == 2
