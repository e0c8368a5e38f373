"""The steps that nest, mix and carry state, against plain Python, and saving an iterator."""

import gc
import itertools
import random
import threading
import weakref

import numpy as np
import pytest

import plait
from plait.data import Dataset, random_key


def values(dataset):
    return [x.tolist() for x in dataset]


def interleaved(lists, cycle, block):
    waiting, slots = iter(lists), [None] * cycle
    for turn in range(cycle * (len(lists) + sum(map(len, lists)) + 1)):
        slot = slots[turn % cycle] or iter(next(waiting, ()))
        taken = list(itertools.islice(slot, block))
        slots[turn % cycle] = slot if len(taken) == block else None
        yield from taken


@pytest.mark.parametrize("seed", range(25))
def test_interleave_keeps_its_order_on_any_number_of_threads(seed):
    rng = random.Random(seed)
    lengths = [rng.randrange(5) for _ in range(rng.randrange(1, 10))]
    cycle, block = rng.randint(1, 6), rng.randint(1, 3)
    lists = [range(10 * i, 10 * i + n) for i, n in enumerate(lengths)]
    starts = Dataset.from_tensor_slices(lengths).enumerate()
    for calls in (None, 2, 6):
        mixed = starts.interleave(
            lambda i, n: Dataset.range(10 * i, 10 * i + n), cycle, block, calls
        )
        assert values(mixed.repeat(2)) == 2 * list(interleaved(lists, cycle, block))


def test_interleave_reads_its_datasets_at_once():
    meeting = threading.Barrier(3, timeout=20)

    def rows(n):
        meeting.wait()
        yield n

    def opened(n):
        return Dataset.from_generator(rows, "int64", (), args=(n,))

    assert values(Dataset.range(3).interleave(opened, 3, num_parallel_calls=3)) == [0, 1, 2]


def test_an_error_in_opening_a_dataset_waits_for_its_turn():
    rows = iter(Dataset.range(2, -1, -1).interleave(lambda n: Dataset.range(2).batch(n), 3, 1, 3))
    assert [next(rows).tolist(), next(rows).tolist()] == [[0, 1], [0]]
    with pytest.raises(ValueError, match="batch_size must be 1 or more"):
        next(rows)


def test_each_inner_dataset_has_its_own_cache_and_order():
    cached = Dataset.range(1, 4).interleave(lambda n: Dataset.range(n, n + 1).cache().repeat(3), 3)
    assert values(cached) == [1, 2, 3] * 3
    orders = values(Dataset.range(3).flat_map(lambda _: Dataset.range(20).shuffle(20).batch(20)))
    assert len(set(map(tuple, orders))) == 3


def test_a_dataset_that_python_sizes_is_traced_for_each_size():
    rows = Dataset.range(1, 4).map(plait.arange)
    assert values(rows.flat_map(lambda x: Dataset.from_tensor_slices(list(range(len(x)))))) == [
        *(0, 0, 1, 0, 1, 2)
    ]


def test_flat_map_needs_a_dataset_and_is_freed():
    with pytest.raises(TypeError, match="must give a Dataset"):
        Dataset.range(2).flat_map(lambda x: x)

    class Owner:
        def rows(self, n):
            return Dataset.range(n)

    owner = Owner()
    owner.dataset = Dataset.range(3).flat_map(owner.rows)
    assert values(owner.dataset) == [0, 0, 1]
    owner = weakref.ref(owner)
    gc.collect()
    assert owner() is None


@pytest.mark.parametrize("drops", [False, True])
def test_windows_are_slices(drops):
    for size, shift, stride in itertools.product((1, 3), (1, 2, 7), (1, 2)):
        slices = [list(range(10))[i::stride][:size] for i in range(0, 10, shift)]
        wanted = [rows for rows in slices if len(rows) == size or not drops]
        windows = Dataset.range(10).window(size, shift, stride, drops)
        assert (list(map(values, windows)), len(windows)) == (wanted, len(wanted))


def test_reduce_runs_in_a_traced_function_with_its_tensors():
    @plait.function(strict=True)
    def weighted(x, weight):
        return Dataset.from_tensor_slices(x).reduce(
            {"sum": 0.0}, lambda s, x: {"sum": s["sum"] + weight * x}
        )

    assert weighted(plait.asarray([1.0, 2]), plait.asarray(2.0))["sum"].item() == 6
    assert weighted(plait.asarray([1.0, 2, 3]), plait.asarray(-1.0))["sum"].item() == -6
    assert Dataset.range(0).reduce(7, lambda state, _: state + 1).item() == 7
    with pytest.raises(TypeError, match=r"state is int32\(\), but the function gives int64"):
        Dataset.range(2).reduce(0, lambda state, x: state + x)
    with pytest.raises(ValueError, match="endless"):
        Dataset.counter().reduce(0, lambda state, _: state)


def test_sampling_follows_the_weights_and_uses_everything_up():
    sources = [Dataset.from_tensors(i).repeat() for i in range(3)]
    drawn = Dataset.sample_from_datasets(sources, [0.2, 0, 0.8], seed=0).batch(4000).take(1)
    np.testing.assert_allclose(np.bincount(values(drawn)[0]) / 4000, [0.2, 0, 0.8], atol=0.03)
    assert values(drawn) == values(drawn)
    both = Dataset.sample_from_datasets([Dataset.range(3), Dataset.range(3, 40)])
    assert sorted(values(both)) == list(range(40))


@pytest.mark.parametrize("initial", [None, [0.9, 0.1]])
def test_rejection_evens_out_the_classes(initial):
    rows = Dataset.range(8000).rejection_resample(
        lambda x: (x % 10 == 0).astype("int32"), [0.5, 0.5], initial, seed=0
    )
    classes, kept = next(iter(rows.batch(8000)))
    assert ((kept % 10 == 0) == classes).all() and 0.45 < classes.mean() < 0.55


def test_dicts_are_joined_by_their_keys():
    joined = Dataset.from_tensors({"a": 1, "b": 2}).concatenate(
        Dataset.from_tensors({"b": 4, "a": 3})
    )
    assert [(x["a"].item(), x["b"].item()) for x in joined] == [(1, 2), (3, 4)] and len(joined) == 2
    with pytest.raises(TypeError, match=r"int64\(\) in one dataset and float32\(\)"):
        Dataset.range(1).concatenate(Dataset.from_tensors(1.0))


@pytest.mark.parametrize("drops", [False, True])
def test_large_rows_are_batched_like_small_ones(drops):
    rows = Dataset.range(5).map(lambda i: (plait.full(20_000, i), plait.strings.from_number(i)))
    got = [(x.max(1).tolist(), x.min(1).tolist(), s.tolist()) for x, s in rows.batch(3, drops)]
    assert (
        got == [([0, 1, 2], [0, 1, 2], ["0", "1", "2"]), ([3, 4], [3, 4], ["3", "4"])][: 2 - drops]
    )
    with pytest.raises(ValueError, match="Use padded_batch"):
        list(Dataset.range(20_000, 20_002).map(plait.arange).batch(2))


def noisy(x):
    return x + 1000 * plait.random.randint(random_key(), (), 0, 1000)


PIPELINES = {
    "shuffled": lambda: Dataset.range(9).shuffle(4).repeat().batch(2).prefetch(),
    "drawn": lambda: Dataset.range(7).map(noisy, 2, seed=3).repeat().batch(3, True),
    "nested": lambda: Dataset.range(50).interleave(lambda n: Dataset.range(n).shuffle(9), 3, 2, 2),
    "sampled": lambda: Dataset.sample_from_datasets([Dataset.range(99), Dataset.range(-99, 0)]),
}


@pytest.mark.parametrize("make", PIPELINES.values(), ids=PIPELINES)
def test_an_iterator_goes_on_from_a_saved_state(make):
    dataset = make()
    iter(dataset)
    iterator = iter(dataset)
    values(itertools.islice(iterator, 11))
    state = iterator._save_state()
    following = values(itertools.islice(iterator, 12))
    for restored in (iterator, iter(make())):
        restored._restore_state(state)
        assert values(itertools.islice(restored, 12)) == following


def test_a_state_of_another_dataset_is_refused_and_changes_nothing():
    longer, iterator = iter(Dataset.range(9)), iter(Dataset.range(3))
    values(itertools.islice(longer, 5))
    next(iterator)
    with pytest.raises(ValueError, match="had given 5 elements, but this dataset has 3"):
        iterator._restore_state(longer._save_state())
    with pytest.raises(ValueError, match="another pipeline"):
        iterator._restore_state(iter(Dataset.range(3).shuffle(3))._save_state())
    assert values(iterator) == [1, 2]
