"""What stands for a value in a trace never shows through: text, types, arrays, results."""

import collections
import ctypes
import datetime
import functools
import io
import itertools
import logging
import math

import numpy as np
import pytest
from test_failing_closed import BY_NUMBER, BY_TENSOR, DOWN, UP, assert_as_eager

import plait


def text_compared(x, n):
    text = f"{x.sum():.0f}"
    print(text)
    return x * (text == "3")


def text_as_a_key(x, n):
    return x * {"sum 3": 2}.get(f"sum {x.sum():.0f}", 1)


def text_parsed(x, n):
    return x * float(str(x.sum()))


def type_of_a_result(x, n):
    scale = 2.5 if x.sum() > 0 else 1
    return x * isinstance(scale, int)


def same_as_a_global(x, n):
    return x * (x is UP)


def chosen_array(x, n):
    array = np.zeros(2) if x.sum() > 0 else np.ones(2)
    alias = array
    array += 1
    return alias


def item_with_an_effect(x, n):
    return any((last := value) > 0 for value in [x[0], x[1]]) * last


def printed_to_a_buffer(x, n):
    buffer = io.StringIO()
    print("ab", file=buffer)
    return x * len(buffer.getvalue())


@pytest.mark.parametrize(
    "fn",
    [
        *(text_compared, text_as_a_key, text_parsed, type_of_a_result, same_as_a_global),
        *(chosen_array, item_with_an_effect, printed_to_a_buffer),
    ],
)
def test_python_never_looks_at_a_stand_in_for_the_value(fn):
    with pytest.warns(plait.EagerWarning, match=r"test_stand_ins.py:\d+"):
        assert_as_eager(fn, BY_TENSOR)


def test_the_type_of_a_number_is_right_without_source_and_through_map():
    for fn in (eval("lambda x, n: x * (type(n) is int)"), lambda x, n: x * (int in map(type, [n]))):
        assert_as_eager(fn, BY_NUMBER)


def test_a_write_to_a_numpy_argument_and_a_call_of_c_are_not_silent():
    def descend(w):
        w -= 1
        return w

    with pytest.warns(plait.SideEffectWarning, match="changes a NumPy argument"):
        plait.function(descend)(np.ones(2))
    library = ctypes.CDLL(None)
    with pytest.warns(plait.SideEffectWarning, match="calls rand"):
        plait.function(lambda x: x * library.rand())(UP)


def normalize(array):
    array /= array.sum()


def array_times_size(x, n):
    weights = np.ones(2) * len(x)
    normalize(weights)
    return x * weights


def array_from_number(x, n):
    weights = (n * np.ones(2)) + 1
    normalize(weights)
    return x * weights * isinstance(weights, np.ndarray)


def masked_array(x, n):
    return x * (n * np.ma.array([1.0, 2.0], mask=[0, 1])).sum()


@pytest.mark.parametrize("fn", [array_times_size, array_from_number, masked_array])
def test_an_array_stays_one_where_that_can_be_told(fn):
    assert_as_eager(fn, BY_NUMBER)


def test_an_array_that_is_only_read_needs_no_guard():
    assert assert_as_eager(lambda x, n: x * (np.ones(2) * n), BY_NUMBER).trace_count == 1


def test_any_does_not_raise_for_an_item_that_python_never_reaches():
    def fn(x):
        return any(math.sqrt(float(v)) > 0.5 for v in [x[0], -x[0]])

    assert assert_as_eager(fn, [(UP,), (DOWN,)]).trace_count == 1


def test_a_loop_reads_a_variable_once_and_refuses_a_step_of_zero():
    rows = plait.Variable(UP)

    def doubling(x, n):
        rows.assign(x)
        total = 0.0
        for row in rows:
            rows.assign(rows * 2)
            total = total + row
            if total > 100:
                break
        return total

    assert_as_eager(doubling, BY_TENSOR)

    def stepping(x):
        for _ in range(0, 5, int(x[0])):
            x = x + 1
        return x

    with pytest.raises(ValueError):
        plait.function(stepping)(UP * 0)


def test_a_print_shows_an_object_as_it_was_at_that_line(capsys):
    @plait.function
    def fn(x):
        array = np.zeros(1)
        print(array)
        array += 1
        return x

    fn(UP), fn(UP)
    assert capsys.readouterr().out == "[0.]\n[0.]\n"


def test_each_call_gets_its_own_subclass_of_a_container():
    class Outputs(dict):
        __getattr__ = dict.__getitem__

    compiled = plait.function(lambda x: (Outputs(twice=2 * x), collections.Counter(a=1)))
    compiled(UP)[1]["a"] += 5
    outputs, counter = compiled(DOWN)
    assert (type(outputs), outputs.twice.tolist(), counter) == (Outputs, [-2, -4], {"a": 1})
    with pytest.warns(plait.EagerWarning, match="callable"):
        assert plait.function(lambda x: lambda: x * 2)(UP)().tolist() == [2, 4]


def test_arguments_that_are_equal_but_differ_have_a_trace_each():
    class Named:
        def __init__(self, scale):
            self.scale = scale

        def __eq__(self, other):
            return True

        def __hash__(self):
            return 0

    scaled = assert_as_eager(lambda x, k: x * k.scale, [(UP, Named(k)) for k in (1, 3, 1)])
    assert scaled.trace_count == 2
    noon = datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.timezone.utc)
    elsewhere = noon.astimezone(datetime.timezone(datetime.timedelta(hours=2)))
    assert_as_eager(lambda x, time: x * time.hour, [(UP, noon), (UP, elsewhere)])


def test_a_loggers_level_is_guarded():
    logger = logging.getLogger(__name__)
    compiled = plait.function(lambda x: x * logger.isEnabledFor(logging.INFO))
    for level, expected in [(logging.ERROR, [0, 0]), (logging.INFO, [1, 2])]:
        logger.setLevel(level)
        assert compiled(UP).tolist() == expected


@pytest.mark.parametrize(
    "take", [[1, 2].pop, itertools.count().__next__, functools.partial(np.random.normal, 0, 1)]
)
def test_a_stored_method_that_gives_another_value_each_time_warns(take):
    with pytest.warns(plait.SideEffectWarning):
        plait.function(lambda x: x * take())(UP)


def test_a_librarys_draw_and_its_read_of_a_file_warn(tmp_path):
    series = pytest.importorskip("pandas").Series(np.arange(9.0))
    np.save(path := tmp_path / "weights.npy", np.ones(2))
    for read in (lambda: series.sample(2).to_numpy(), lambda: np.load(path)):
        with pytest.warns(plait.SideEffectWarning, match=r"test_stand_ins.py:\d+ (draws|calls)"):
            plait.function(lambda x, read=read: x * read())(UP)


@pytest.mark.parametrize("digits", [0, 1, 2, 3])
def test_round_of_a_traced_number_is_pythons_near_a_tie(digits):
    compiled = plait.function(lambda x: round(float(x), digits), strict=True)
    values = [(k + 0.5) / 10**digits for k in range(-60, 60)] + [1e300, math.inf]
    assert [compiled(np.float64(value)) for value in values] == [round(v, digits) for v in values]


def test_a_size_or_a_number_answers_questions_about_its_type_as_a_plain_one():
    def fn(x, n):
        size = x.shape[0]
        facts = np.isscalar(size), hasattr(n, "__array__"), isinstance(n / np.sqrt(2), float)
        return facts, frozenset([size]), slice(size)

    for args in BY_NUMBER:
        assert plait.function(fn)(*args) == fn(*args)


def test_a_cache_never_keeps_a_traced_tensor():
    weight = plait.Variable(1.0)
    doubled = functools.cache(lambda: weight * 2)
    compiled = plait.function(lambda x: x * doubled())
    with pytest.warns(plait.EagerWarning, match="cache"):
        compiled(UP)
    weight.assign(5.0)
    assert compiled(UP).tolist() == (UP * doubled()).tolist() == [2, 4]


def test_a_newly_registered_function_is_used():
    scale = functools.singledispatch(lambda value: 1)
    compiled = plait.function(lambda x: x * scale("a"))
    compiled(UP)
    scale.register(str, lambda value: 3)
    assert compiled(UP).tolist() == [3, 6]
