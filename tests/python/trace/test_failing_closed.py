"""What a block cannot capture still gives the eager answer: by a guard, or by an eager run."""

import configparser
import contextlib
import dataclasses
import json
import math
import numbers
import queue
import runpy
import sys
import threading
import warnings

import numpy as np
import optree
import pytest

import plait

UP, DOWN = plait.asarray([1.0, 2.0]), plait.asarray([-1.0, -2.0])
BY_NUMBER = [(UP, 3), (UP, 0), (UP, 9), (UP, 2)]
BY_TENSOR = [(UP, 1), (DOWN, 1), (UP, 1)]


def outcome(fn, args):
    try:
        return optree.tree_map(lambda x: np.asarray(x).tolist(), fn(*args))
    except Exception as error:
        kinds = (NameError, ZeroDivisionError, type(error))
        return next(kind for kind in kinds if isinstance(error, kind))


def assert_as_eager(fn, calls):
    compiled = plait.function(fn)
    assert [outcome(compiled, args) for args in calls] == [outcome(fn, args) for args in calls]
    return compiled


@dataclasses.dataclass(slots=True)
class Settings:
    scale: float = 1.0


class Signed:
    def __init__(self, x):
        self.x = x if x.sum() > 0 else -2 * x

    @property
    def small(self):
        return self.x if self.x.sum() < 4 else self.x / 2


def slots(x, n):
    settings = Settings()
    if n > 2 and x.sum() > 0:
        settings.scale = 0.5
    return x * settings.scale


def class_attribute(x, n):
    class Config:
        scale = 1.0

    if n > 2 or x.sum() < 0:
        Config.scale = 0.5
    return x * Config.scale


def constructor_and_property(x, n):
    return Signed(x).small


def unbound(x, n):
    if x.sum() * n > 0:
        y = x * 2
    return y


def bound_where_it_is_read(x, n):
    total = x
    for i in range(n):
        if i % 2 == 0:
            last = x * i
        if i % 2 == 1:
            total = total + last
    return total


def attributes_of_tensors(x, n):
    h = x * 1
    h.mask = x > 1
    if x.sum() < n:
        h, mask = h * 2, h.mask
        h.mask = ~mask
    return plait.where(h.mask, h, 0)


def nan_is_passed_over(x, n):
    return min(1.0, x.sum() * np.nan), max(x.sum() * np.nan, 1.0) != 1


def size_as_int(x, n):
    size = x.shape[0]
    facts = isinstance(size, int), isinstance(size, numbers.Integral), type(size) is type(n) is int
    return x * sum(facts), size << 1, round(size), divmod(7, size)


@pytest.mark.parametrize(
    "fn",
    [
        *(slots, class_attribute, constructor_and_property, unbound),
        *(attributes_of_tensors, nan_is_passed_over, size_as_int),
    ],
)
def test_what_a_node_can_carry_is_traced_once(fn):
    assert assert_as_eager(fn, BY_NUMBER + BY_TENSOR).trace_count == 1


def large_array(x, n):
    mask = np.ones((2100, 2100), "float32")
    for _ in range(n):
        mask *= 0.5
    return x * mask[0, :2]


def chosen_dict(x, n):
    train, test = {"loss": 0 * x}, {"loss": 0 * x}
    log = test if n % 3 == 0 else train
    log["loss"] = x
    return train["loss"], test["loss"]


def chosen_and_compared(x, n):
    first, second = [x], [x * 2]
    return x * ((first if n > 2 else second) is first)


def picked_by_counter(x, n):
    rows, arrays = [Settings(1.0), Settings(2.0)], np.ones((2, 2), "float32")
    for i in range(n):
        rows[i % 2].scale += 1
    for i in range(n):
        row = arrays[i % 2]
        row *= 2
    return x * rows[0].scale * arrays[0]


def entry_made_in_loop(x, n):
    state = {}
    for _ in range(n):
        state["scale"] = state.get("scale", 1.0) * 2
    return x * state.get("scale", 7)


def iterator_in_both_branches(x, n):
    pairs = zip([1.0, 2.0], [3.0, 4.0], strict=True)
    if n < 3:
        return x + sum(a for a, _ in pairs)
    return x + sum(b for _, b in pairs)


def rest_after_break(x, n):
    rates = iter([1.0, 2.0, 3.0, 4.0])
    for rate in rates:
        if rate > n:
            break
    return x * sum(rates)


def raise_not_taken(x, n):
    try:
        if n < 1:
            raise ValueError("none")
        return x * n
    except ValueError:
        return x * -1


def caught_arithmetic(x, n):
    try:
        return x * (4 // n)
    except ZeroDivisionError:
        return x


def array_changed_in_place(x, n):
    weights = {"w": np.ones(2, "float32")}
    for w in weights.values():
        w *= n
        w += x.shape[0]
    return x * weights["w"]


def flag_in_match(x, n):
    is_odd = False
    for _ in range(n):
        match is_odd:
            case False:
                is_odd, x = True, x + 1
            case _:
                is_odd, x = False, x * 2
    return x


def size_as_text(x, n):
    return x * {"2": 10.0}.get(str(x.shape[0]), 1.0) * len(f"{x.shape}")


def refused_by_c(x, n):
    try:
        return x * len(json.dumps(n))
    except TypeError:
        return x * 0


@pytest.mark.parametrize(
    "fn",
    [
        *(large_array, chosen_dict, chosen_and_compared, picked_by_counter, entry_made_in_loop),
        *(iterator_in_both_branches, rest_after_break, raise_not_taken, caught_arithmetic),
        *(array_changed_in_place, flag_in_match, size_as_text, refused_by_c),
        bound_where_it_is_read,
    ],
)
def test_what_depends_only_on_numbers_is_left_to_python_under_guards(fn):
    assert_as_eager(fn, BY_NUMBER)
    assert_as_eager(fn, BY_NUMBER[1:])


def number_meets_array(x, n):
    penalty = 0.0
    if x.sum() > 0:
        penalty = x * 2
    return plait.sum(penalty + 1)


def order_of_keys(x, n):
    parts = {"b": x, "a": 2 * x} if x.sum() > 0 else {"a": 3 * x, "b": 4 * x}
    return plait.concatenate(list(parts.values()))


def skipped_assignment(x, n):
    y = x
    if x.sum() < 0:
        y = x * 2
    with contextlib.suppress(KeyError):
        y = {}["missing"]
    return y


def caught_read(x, n):
    try:
        scale = float(np.median(np.asarray(x)))
    except Exception:
        scale = 1.0
    return x / scale


def mistake_in_one_branch(x, n):
    return x * {}["missing"] if x.sum() > 100 else x


def chosen_variable(x, n):
    first, second = plait.Variable(0.0), plait.Variable(0.0)
    (first if x.sum() > 0 else second).assign(1.0)
    return first + 0


def change_in_a_functional_branch(x, n):
    taken = []
    plait.cond(x.sum() > 0, lambda: taken.append(1), lambda: None)
    return x * len(taken)


@pytest.mark.parametrize(
    "fn",
    [
        *(number_meets_array, order_of_keys, skipped_assignment, caught_read),
        *(mistake_in_one_branch, chosen_variable, change_in_a_functional_branch),
    ],
)
def test_what_depends_on_a_tensor_runs_eagerly_with_one_warning_at_its_line(fn):
    with pytest.warns(plait.EagerWarning) as caught:
        compiled = assert_as_eager(fn, BY_TENSOR)
    (warning,) = caught
    assert warning.filename == __file__
    assert 0 < warning.lineno - fn.__code__.co_firstlineno < 8
    assert "run eagerly" in compiled.explain()
    with pytest.raises((TypeError, NameError, KeyError, AttributeError)):
        plait.function(fn, strict=True)(DOWN, 1)


def test_an_export_is_refused_where_a_call_would_run_eagerly(tmp_path):
    with pytest.raises(TypeError, match="is traced"):
        plait.export(lambda x: caught_read(x, 1), tmp_path / "f.plait", [plait.TensorSpec((2,))])


def test_an_eager_call_does_not_repeat_what_the_failed_attempts_did():
    counts, rng = {"calls": 0}, np.random.default_rng(0)

    @plait.function
    def fn(x, n):
        counts["calls"] += 1
        noise = rng.random()
        return float(x.sum().numpy()) + noise

    with pytest.warns(plait.EagerWarning):
        assert fn(UP, 1) == 3 + np.random.default_rng(0).random()
    assert counts == {"calls": 1}


def test_a_call_that_only_makes_variables_eagerly_is_traced_the_next_time():
    class Lazy:
        total = None

        @plait.function
        def add(self, x):
            if x.sum() > 0:
                if self.total is None:
                    self.total = plait.Variable(0.0)
                self.total.assign_add(1.0)
            return x

    lazy = Lazy()
    with pytest.warns(plait.EagerWarning):
        lazy.add(UP)
    for x in (UP, DOWN, UP):
        lazy.add(x)
    assert (lazy.total.item(), lazy.add.trace_count) == (3, 1)


def test_a_branch_that_is_not_taken_writes_no_file(tmp_path):
    @plait.function
    def fn(x, step):
        if step % 10 == 0:
            (tmp_path / "saved").write_text("x")
        return x

    fn(UP, 3)
    assert not (tmp_path / "saved").exists()
    with pytest.warns(plait.SideEffectWarning, match="write_text"):
        fn(UP, 10)


def test_a_queue_is_not_used_in_silence():
    items = queue.Queue()
    with pytest.warns(plait.SideEffectWarning, match="Queue.put"):
        plait.function(lambda x: items.put(1) or x)(UP)


def test_the_function_catches_what_its_program_raises():
    total = plait.Variable(0.0)

    @plait.function
    def fn(x, i):
        total.assign_add(1.0)
        try:
            return plait.take(x, i)
        except IndexError:
            return x[0] * 0

    assert [float(fn(UP, np.array(i))) for i in (1, 5)] == [2, 0]
    assert total.item() == 2


@pytest.mark.parametrize(
    ("function", "value"),
    [(int, np.nan), (round, np.inf), (math.sqrt, -3), (math.log, 0), (lambda y: y**-1.0, 0)],
)
def test_pythons_functions_raise_on_a_traced_number_where_they_would_on_a_plain_one(
    function, value
):
    compiled = plait.function(lambda x: function(float(x)))
    assert compiled(np.float32(4)) == pytest.approx(function(4.0))
    with pytest.raises((ValueError, ArithmeticError)):
        compiled(np.float32(value))


def test_a_loop_over_rows_stays_a_loop_after_a_call_with_none():
    def total(x):
        result = 0.0
        for row in x:
            result = result + row
        return result, (lambda row: row)(1)

    compiled = assert_as_eager(total, [(plait.ones(size),) for size in range(6)])
    assert compiled.trace_count == 2
    assert "Effect" not in compiled.explain()


@pytest.mark.skipif(sys.version_info < (3, 12), reason="The syntax is new in Python 3.12.")
def test_a_generic_function_is_converted(tmp_path):
    path = tmp_path / "generic.py"
    path.write_text(
        "def plain[T](x: T) -> T:\n    return -x if x.sum() > 0 else x\n"
        "def named[T](x: T) -> T:\n    return plain(x) if x.sum() > len(T.__name__) else x\n"
    )
    for name in ("plain", "named"):
        assert_as_eager(runpy.run_path(str(path))[name], [(UP,), (DOWN,)])


def test_a_size_that_does_not_fit_a_tensors_dtype_raises():
    compiled = plait.function(lambda x: x // x.shape[0])
    assert compiled(np.full(2, 200, "uint8")).tolist() == [100, 100]
    with pytest.raises(OverflowError):
        compiled(np.full(300, 200, "uint8"))


def test_each_call_has_its_own_results_and_outside_objects_are_themselves():
    outside = np.zeros(2)
    compiled = plait.function(lambda x: (x + 1, np.zeros(2), Signed(x), outside))
    first = compiled(UP)
    first[1][:] = 7
    second = compiled(DOWN)
    assert (second[1].tolist(), second[2].x.tolist(), first[2].x.tolist()) == (
        [0, 0],
        [2, 4],
        [1, 2],
    )
    assert second[3] is outside


def test_a_tensors_attributes_pass_into_and_out_of_a_function():
    @plait.function
    def fn(x):
        y = x * 2
        y.mask = ~x.mask
        return y

    for flags in ([True, False], [False, False]):
        x = UP * 1
        x.mask = plait.asarray(flags)
        assert fn(x).mask.tolist() == [not flag for flag in flags]
    assert fn.trace_count == 1


def test_an_object_whose_code_is_not_followed_is_guarded_on_all_that_it_holds():
    parser, event, table = configparser.ConfigParser(), threading.Event(), {"a": 1.0}
    parser["train"] = {"scale": "1"}
    values, masked = table.values(), np.ma.array([1.0, 2.0], mask=[0, 0])
    for read, change in [
        (lambda: parser.getfloat("train", "scale"), lambda: parser.set("train", "scale", "3")),
        (lambda: 1 + event.is_set(), event.set),
        (lambda: sum(values), lambda: table.update(a=4.0)),
        (lambda: float(masked.sum()), lambda: masked.__setitem__(0, np.ma.masked)),
    ]:
        compiled = plait.function(lambda x, read=read: x * read())
        for _ in range(2):
            assert compiled(UP).tolist() == (UP * read()).tolist()
        change()
        assert compiled(UP).tolist() == (UP * read()).tolist()
        assert compiled.trace_count == 2


@pytest.mark.parametrize("edited", ["x if x.sum() > 0 else x", "-x if not x.sum() > 0 else x"])
def test_source_is_used_only_if_it_compiles_to_the_very_same_code(tmp_path, edited):
    path = tmp_path / "edited.py"
    path.write_text("def fn(x):\n    return -x if x.sum() > 0 else x\n")
    fn = runpy.run_path(str(path))["fn"]
    path.write_text(f"def fn(x):\n    return {edited}\n")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", plait.EagerWarning)
        assert plait.function(fn)(UP).tolist() == [-1, -2]
