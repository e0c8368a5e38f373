"""Datasets give what plain Python gives, on any number of threads."""

import gc
import itertools
import random
import threading
import warnings
import weakref

import numpy as np
import pytest
from launching import run

import plait
from plait import TensorSpec
from plait.data import AUTOTUNE, Dataset, DataWarning

pytestmark = pytest.mark.filterwarnings("error")
SCALAR = TensorSpec((), "int64")


def values(dataset):
    return [x.tolist() for x in dataset]


def ragged(lengths):
    rows = [list(range(1, n + 1)) for n in lengths]
    return Dataset.from_generator(lambda: rows, output_signature=TensorSpec((None,), "int32"))


def random_step(rng, dataset, items):
    n = rng.randint(1, 5)
    calls = rng.choice([None, 3, AUTOTUNE])
    steps = [
        lambda: (dataset.take(3 * n), items[: 3 * n]),
        lambda: (dataset.skip(n), items[n:]),
        lambda: (dataset.repeat(n - 1), items * (n - 1)),
        lambda: (dataset.shard(n, n // 2), items[n // 2 :: n]),
        lambda: (dataset.map(lambda x: x * 2 + n, calls), [x * 2 + n for x in items]),
        lambda: (dataset.filter(lambda x: x % 5 != n), [x for x in items if x % 5 != n]),
        lambda: (dataset.batch(n).unbatch(), items),
        lambda: (
            dataset.batch(n).map(plait.sum),
            [sum(items[i : i + n]) for i in range(0, len(items), n)],
        ),
        lambda: (
            dataset.batch(n, drop_remainder=True).map(lambda x: x[-1]),
            items[n - 1 :: n],
        ),
        lambda: (
            dataset.enumerate(n).map(lambda i, x: i * x),
            [i * x for i, x in enumerate(items, n)],
        ),
        lambda: (Dataset.zip(dataset, dataset).map(lambda a, b: a + b), [2 * x for x in items]),
        lambda: (dataset.cache(), items),
        lambda: (dataset.prefetch(rng.choice([n, AUTOTUNE])), items),
    ]
    return rng.choice(steps)()


def test_random_pipelines_match_lists():
    warnings.simplefilter("ignore", DataWarning)
    for seed in range(150):
        rng = random.Random(seed)
        items = list(range(rng.choice([0, 1, 17, 60])))
        dataset = Dataset.range(len(items))
        for _ in range(5):
            dataset, items = random_step(rng, dataset, items)
        assert values(dataset) == values(dataset) == items, seed
        assert int(dataset.cardinality()) in (len(items), plait.data.UNKNOWN_CARDINALITY), seed


@pytest.mark.parametrize(
    "bounds", [(3,), (5, 2), (9, -3, -4), (2500,), (-(2**63), 2**63 - 1, 2**62)]
)
def test_range_is_pythons(bounds):
    assert values(Dataset.range(*bounds)) == list(range(*bounds))
    assert len(Dataset.range(*bounds)) == len(range(*bounds))


def test_elements_keep_their_nests_and_dtypes():
    x = np.arange(12.0).reshape(3, 2, 2)
    dataset = Dataset.from_tensor_slices(({"z": x, "a": ["p", "q", "é"]}, [1, 2, 3], None))
    x[:] = -1
    batches = dataset.batch(2)
    assert batches.element_spec == (
        {"z": TensorSpec((None, 2, 2), "float64"), "a": TensorSpec((None,), "string")},
        TensorSpec((None,), "int32"),
        None,
    )
    (first, labels, _), (last, _, _) = batches.as_numpy_iterator()
    assert list(first) == ["z", "a"]
    np.testing.assert_array_equal(first["z"], np.arange(8.0).reshape(2, 2, 2))
    assert (labels.tolist(), last["a"].tolist()) == ([1, 2], ["é"])
    assert list(dataset.map(lambda f, y, _: f["a"]).as_numpy_iterator()) == ["p", "q", "é"]


def test_len_says_why_there_is_none():
    with pytest.raises(TypeError, match="endless"):
        len(Dataset.range(2).repeat().batch(2))
    with pytest.raises(TypeError, match="unknown length"):
        len(ragged([1]))
    assert len(Dataset.range(2).repeat().take(7).batch(2)) == 4
    assert values(ragged([]).repeat()) == []


def test_padded_batch():
    assert values(ragged([2, 0, 3]).padded_batch(2)) == [[[1, 2], [0, 0]], [[1, 2, 3]]]
    fixed = ragged([1, 2]).padded_batch(2, [3], -1)
    assert fixed.element_spec == TensorSpec((None, 3), "int32")
    assert values(fixed) == [[[1, -1, -1], [1, 2, -1]]]
    pairs = [(np.ones((1, 2)), ["a"]), (np.full((2, 1), 2.0), ["b", "c"])]
    signature = TensorSpec((None, None)), TensorSpec((None,), "string")
    dataset = Dataset.from_generator(lambda: pairs, output_signature=signature)
    [(grids, words)] = dataset.padded_batch(5, padding_values=(9, "-"))
    assert grids.tolist() == [[[1, 1], [9, 9]], [[2, 9], [2, 9]]]
    assert words.tolist() == [["a", "-"], ["b", "c"]]


def test_shuffle_follows_its_seed_and_its_buffer():
    def passes(**options):
        dataset = Dataset.range(100).shuffle(10, **options)
        return [values(dataset), values(dataset.take(100)), values(dataset.repeat(2))[100:]]

    first, second, third = passes(seed=1)
    assert sorted(first) == sorted(third) == list(range(100))
    assert first != second != third
    assert all(x < i + 10 for i, x in enumerate(first))
    assert passes(seed=1) == [first, second, third] != passes(seed=2)
    fixed = passes(reshuffle_each_iteration=False)
    assert fixed[0] == fixed[1] == fixed[2] != passes(reshuffle_each_iteration=False)[0]


def test_a_full_shuffle_is_uniform():
    orders = values(Dataset.range(3).shuffle(3, seed=0).repeat(6000).batch(3))
    counts = [orders.count(list(order)) for order in itertools.permutations(range(3))]
    assert all(880 < count < 1120 for count in counts)


FLIPS = """
    import zlib, numpy as np, plait
    from plait.data import Dataset, random_key

    def flip(x):
        if plait.random.uniform(random_key(), ()) < 0.5:
            x = x[::-1]
        return x

    rows = Dataset.from_tensor_slices(np.arange(2000).reshape(1000, 2))
    a, b = (rows.map(flip, {calls}, seed=s).repeat().batch(1000).prefetch(2) for s in (7, 8))
    for flipped in (a, a, b):
        x = next(iter(flipped)).numpy()
        print((x[:, 0] > x[:, 1]).sum(), zlib.crc32(x))
"""


def test_random_flips_are_the_same_on_1_and_8_threads():
    one = run(FLIPS.format(calls=1), threads=1).split()
    assert run(FLIPS.format(calls=8), threads=8).split() == one
    assert all(440 < int(count) < 560 for count in one[::2])
    assert len(set(one[1::2])) == 3


def test_each_draw_and_each_turn_of_a_loop_has_its_own_key():
    def draws(x):
        def draw(state, _):
            return state, plait.random.uniform(plait.data.random_key(), ())

        return plait.concatenate([plait.scan(draw, x, length=3)[1] for _ in range(2)])

    assert len(set(np.ravel(values(Dataset.range(5).map(draws, seed=0))))) == 30


def test_map_is_traced_once_with_the_state_of_that_moment():
    dataset, traces = Dataset.range(5).batch(2), plait.stats().traces
    for k in (10, 100):
        dataset = dataset.map(lambda x: x + k)  # noqa: B023
    assert values(dataset) == [[110, 111], [112, 113], [114]]
    assert plait.stats().traces == traces + 2


def test_a_map_that_needs_a_size_in_python_is_traced_for_each():
    weights = [1, 2, 3]
    dataset = ragged([2, 1, 3]).map(lambda x: np.full(x.shape[0], 2))
    assert dataset.element_spec.shape == (None,)
    assert values(dataset) == [[2, 2], [2], [2, 2, 2]]
    stale = ragged([2]).map(lambda x: x * weights[0] + range(99)[x.shape[0]])
    weights[0] = 5
    with pytest.raises(ValueError, match="another trace"):
        values(stale)


def test_effects_in_a_parallel_map_keep_their_order():
    count = plait.Variable(0)

    def number(_):
        count.assign_add(1)
        return count.value()

    assert values(Dataset.range(500).map(number, 4).prefetch()) == list(range(1, 501))


def test_a_map_never_sees_half_of_an_update():
    w = plait.Variable(np.zeros(20_000, np.float32))
    step = plait.function(lambda: w.assign_add(1))
    for spread in Dataset.range(300).map(lambda _: w.max() - w.min()).prefetch(4):
        step()
        assert float(spread) == 0


@pytest.mark.parametrize("calls", [None, 4])
def test_an_error_in_a_worker_comes_after_the_elements_before_it(calls):
    table = plait.arange(300)
    iterator = iter(Dataset.range(1000).map(lambda i: table[i], calls).prefetch())
    assert values(itertools.islice(iterator, 300)) == list(range(300))
    with pytest.raises(IndexError, match=r"test_dataset\.py"):
        next(iterator)
    with pytest.raises(ValueError, match="raised an error already"):
        next(iterator)


def test_a_generators_own_exception_reaches_the_caller():
    def failing():
        yield from range(5)
        raise KeyError("lost")

    with pytest.raises(KeyError, match="lost"):
        values(Dataset.from_generator(failing, output_signature=SCALAR).prefetch(2))


def test_prefetch_reads_ahead_as_far_as_it_is_told():
    made, reached = [], threading.Event()

    def counting():
        for i in itertools.count():
            made.append(i)
            if i == 3:
                reached.set()
            yield i

    iterator = iter(Dataset.from_generator(counting, output_signature=SCALAR).prefetch(3))
    assert made == [] and int(next(iterator)) == 0
    assert reached.wait(30)
    assert made == [0, 1, 2, 3]


def test_cache_keeps_only_a_whole_pass():
    passes = []
    source = Dataset.from_generator(lambda: passes.append(1) or range(4), output_signature=SCALAR)
    cached = source.cache()
    assert values(cached.take(2)) == [0, 1]
    assert values(cached.repeat(2)) == [0, 1, 2, 3] * 2 == values(cached) * 2
    assert len(passes) == 2


def test_threads_can_share_an_iterator():
    iterator = iter(Dataset.range(4000).map(lambda x: x + 1, 2).prefetch())
    parts = [[], [], []]
    threads = [threading.Thread(target=p.extend, args=[map(int, iterator)]) for p in parts]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert sorted(itertools.chain(*parts)) == list(range(1, 4001))


def test_an_object_that_maps_its_own_method_is_collected():
    class Owner:
        def double(self, x):
            return x * 2

    owner = Owner()
    owner.dataset = Dataset.range(3).map(owner.double)
    iterator, reference = iter(owner.dataset), weakref.ref(owner)
    del owner
    gc.collect()
    assert values(iterator) == [0, 2, 4]
    del iterator
    gc.collect()
    assert reference() is None


@pytest.mark.cpu_only
def test_forked_children_go_on_with_a_running_iterator_and_exit_is_quiet():
    script = """
        import itertools, os, plait
        from plait.data import Dataset
        source = Dataset.from_generator(itertools.count, output_signature=plait.TensorSpec((), int))
        dataset = source.prefetch(2).map(lambda x: x * 2, 2).batch(10).prefetch()
        running, failures = iter(dataset), 0
        for i in range(20):
            assert int(next(running)[0]) == 20 * i
            if (child := os.fork()) == 0:
                ahead = [int(x[0]) for x in itertools.islice(running, 30)]
                is_right = ahead == [20 * (i + 1 + k) for k in range(30)]
                os._exit(not (is_right and next(iter(dataset)).tolist() == list(range(0, 20, 2))))
            failures += os.waitpid(child, 0)[1]
        endless = Dataset.range(9).repeat().prefetch()
        spinning = iter(endless.enumerate().filter(lambda i, x: i < 1).prefetch(1))
        next(spinning)
        del spinning
        print(failures)
    """
    assert run(script) == "0"


def test_an_interrupt_stops_an_endless_search():
    script = """
        import signal, plait
        nothing = plait.data.Dataset.range(9).repeat().filter(lambda x: x < 0).prefetch()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            next(iter(nothing))
        except KeyboardInterrupt:
            print("stopped")
    """
    assert run(script) == "stopped"


def test_tensorflows_tensors_are_refused_but_can_be_copied():
    members = {"__array__": lambda *_, **__: np.ones(2), "numpy": None}
    theirs = type("EagerTensor", (), {"__module__": "tensorflow.python.framework.ops", **members})()
    with pytest.raises(TypeError, match="do not mix"):
        plait.exp(theirs)
    assert plait.asarray(theirs).tolist() == [1, 1]


def generated(element, spec):
    return values(Dataset.from_generator(lambda: [element], output_signature=spec))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Dataset.from_tensor_slices(([1, 2], [1])), ValueError, "number of rows"),
        (lambda: Dataset.from_tensor_slices(3), ValueError, "scalar has no rows"),
        (lambda: Dataset.from_tensor_slices({}), ValueError, "at least one tensor"),
        (lambda: Dataset.from_tensor_slices([[1], []]), ValueError, "from_tensor_slices.*length"),
        (lambda: Dataset.from_generator(iter([])), TypeError, "without calling"),
        (lambda: Dataset.from_generator(list), TypeError, "output_signature"),
        (lambda: generated(1.5, SCALAR), TypeError, r"element 0 is float32\(\)"),
        (lambda: generated(np.int64(300), TensorSpec((), "uint8")), OverflowError, "300"),
        (lambda: generated([1], SCALAR), ValueError, r"signature says int64\(\)"),
        (lambda: generated({"b": 1}, {"a": SCALAR}), TypeError, "must be as {'a'"),
        (lambda: Dataset.range(0, 3, 0), ValueError, "step"),
        (lambda: Dataset.range(3).batch(0), ValueError, "batch_size must be 1 or more"),
        (lambda: Dataset.range(3).batch(2.0), TypeError, "batch_size must be an integer"),
        (lambda: Dataset.range(3).shard(2, 2), ValueError, "not below num_shards"),
        (lambda: Dataset.range(3).filter(lambda x: x), TypeError, "one bool scalar"),
        (lambda: Dataset.range(3).map(lambda x: None), ValueError, "no tensor"),
        (lambda: Dataset.range(3).map(abs, 0), ValueError, "num_parallel_calls"),
        (lambda: Dataset.range(3).cache("file"), NotImplementedError, "memory"),
        (lambda: Dataset.zip(Dataset.range(3), [1]), TypeError, "not list"),
        (lambda: Dataset.from_tf([1]), TypeError, "tf.data.Dataset"),
        (lambda: values(ragged([1, 2]).batch(2)), ValueError, "Use padded_batch"),
        (lambda: values(ragged([3]).padded_batch(1, [2])), ValueError, "padded to 2"),
        (lambda: ragged([3]).padded_batch(1, [2], 0.5), TypeError, "cannot pad"),
        (plait.data.random_key, TypeError, "map or filter"),
    ],
)
def test_bad_input_is_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


def noise(x):
    return plait.random.uniform(plait.data.random_key(), ())


def discard(dataset):
    dataset.shuffle(5)


def used_up(_):
    once = iter(range(3))
    values(Dataset.from_generator(lambda: once, output_signature=SCALAR).repeat(2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (discard, "discarded"),
        (used_up, "new generator"),
        (lambda d: d.batch(2).shuffle(4), "whole batches"),
        (lambda d: d.shuffle(1), "leaves the order"),
        (lambda d: d.shuffle(4).cache(), "first one's order"),
        (lambda d: d.map(noise).cache(), "first one's random numbers"),
        (lambda d: d.repeat().cache(), "endless"),
        (lambda d: d.shuffle(4).skip(2), "training and the test data"),
        (lambda d: d.shuffle(4).shard(2, 0), "shards overlap"),
        (lambda d: d.batch(99, drop_remainder=True), "no batch"),
        (lambda d: Dataset.zip(d, d.take(2)), "8 and 2 elements"),
        (lambda d: Dataset.zip([d.shuffle(4)] * 2), "do not belong together"),
        (lambda d: d.map(lambda x: plait.random.normal(0, ())), "same numbers"),
    ],
)
def test_a_pipeline_that_nobody_wants_warns_at_its_line(make, message):
    with pytest.warns(DataWarning, match=message) as caught:
        make(Dataset.range(8))
    assert [warning.filename for warning in caught] == [__file__]


def test_pythons_random_numbers_in_a_map_warn():
    with pytest.warns(plait.SideEffectWarning, match="random number"):
        _ = Dataset.range(8).map(lambda x: x + np.random.rand())


def test_sound_pipelines_do_not_warn():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = Dataset.range(8)
        assert len(rows.cache().shuffle(4).map(noise).repeat(2).batch(2).prefetch()) == 8
        assert len(rows.shuffle(8, reshuffle_each_iteration=False).skip(2)) == 6
        assert len(rows.shuffle(8, seed=0).shard(2, 1).enumerate()) == 4
        assert len(Dataset.zip(rows.shuffle(8), rows.shuffle(8))) == 8
    assert caught == []
