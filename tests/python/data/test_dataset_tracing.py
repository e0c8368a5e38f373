"""A compiled function that builds, loops over or advances a dataset gives the eager answer."""

import functools

import numpy as np
import pytest

import plait
from plait.data import Dataset

pytestmark = pytest.mark.filterwarnings("error")
X = np.random.default_rng(0).normal(size=(23, 3)).astype("float32")
Y = X @ np.float32([1, -2, 3])


@pytest.fixture(params=[True, False], ids=["compiled", "op by op"])
def function(request):
    return functools.partial(plait.function, jit_compile=request.param)


def pairs(size=5, **options):
    return Dataset.from_tensor_slices((X, Y)).batch(size, **options)


def descend(w, x, y):
    with plait.GradientTape() as tape:
        loss = plait.mean((x @ w - y) ** 2)
    w.assign_sub(0.05 * tape.gradient(loss, w))
    return loss


@pytest.mark.parametrize("drop", [False, True])
def test_a_training_loop_over_epochs_is_one_trace(function, drop):
    dataset = pairs(drop_remainder=drop).prefetch()

    def train(w, epochs):
        total, rows = 0.0, 0
        for _ in range(epochs):
            for step, (x, y) in enumerate(dataset):
                if step == 1:
                    continue
                total += descend(w, x, y)
                rows += len(x)
        return total, rows

    traced, w, eager_w = (
        function(train),
        plait.Variable(np.zeros(3, "f")),
        plait.Variable([0.0] * 3),
    )
    for epochs in (1, 4):
        np.testing.assert_allclose(traced(w, epochs), train(eager_w, epochs), rtol=1e-5)
    np.testing.assert_allclose(w, eager_w, rtol=1e-5)
    assert traced.trace_count == 1
    assert "Python runs" not in traced.explain()


def test_a_dataset_is_built_from_arguments(function):
    def weighted(x, size, count, seed):
        rows = Dataset.zip(Dataset.from_tensor_slices(x), Dataset.range(x.shape[0]))
        total = plait.zeros(3)
        for a, i in (
            rows.map(lambda a, i: (a * 2, i)).cache().shuffle(4, seed).batch(size).take(count)
        ):
            total = total * 0.5 + (a * i[:, None]).sum(0)
        return total

    traced = function(weighted)
    for arguments in [(X, 4, 3, 0), (X, 4, 3, 0), (X[:9] + 1, 2, 99, 1), (X[:0], 1, 1, 1)]:
        np.testing.assert_allclose(traced(*arguments), weighted(*arguments), rtol=1e-5)
    assert traced.trace_count <= 2
    with pytest.raises(ValueError, match="batch_size must be 1 or more"):
        traced(X, 0, 1, 1)


def test_an_unseeded_shuffle_differs_between_calls():
    first = plait.function(lambda: next(iter(Dataset.range(10_000).shuffle(10_000))))
    assert len({int(first()) for _ in range(5)}) > 3


def test_a_map_made_in_a_function_follows_pythons_state():
    settings = {"k": 2}
    first = plait.function(lambda: next(iter(Dataset.range(5, 9).map(lambda x: x * settings["k"]))))
    assert int(first()) == 10
    settings["k"] = 3
    assert int(first()) == 15


def test_next_serves_new_iterators_and_a_short_last_batch_with_one_trace(function):
    traced = function(lambda iterator: next(iterator)[0] * 2)
    for dataset in (pairs(5), pairs(7)):
        iterator = iter(dataset)
        got = [traced(iterator) for _ in range(len(dataset))]
        np.testing.assert_array_equal(np.concatenate(got), X * 2)
        with pytest.raises(StopIteration):
            traced(iterator)
    assert traced.trace_count == 1


def test_each_next_takes_its_own_element_even_through_an_alias():
    traced = plait.function(lambda a, b: [next(a), next(b), a.get_next()])
    one, other = iter(Dataset.range(5).batch(2)), iter(Dataset.range(5).batch(3))
    assert [x.tolist() for x in traced(one, one)] == [[0, 1], [2, 3], [4]]
    one = iter(Dataset.range(5).batch(4))
    assert [x.tolist() for x in traced(one, other)] == [[0, 1, 2, 3], [0, 1, 2], [4]]
    assert next(other).tolist() == [3, 4]


def test_next_in_a_counted_loop_shares_its_position_with_python(function):
    iterator = iter(pairs().repeat())

    def total(steps):
        result = 0.0
        for _ in range(steps):
            x, y = next(iterator)
            result += (x.sum(1) * y).sum()
        return result + next(iterator)[1].sum()

    traced, products = function(total), X.sum(1) * Y
    assert float(traced(5)) == pytest.approx(products.sum() + Y[:5].sum(), rel=1e-5)
    np.testing.assert_array_equal(next(iterator)[1], Y[5:10])
    assert float(traced(2)) == pytest.approx(products[10:20].sum() + Y[20:].sum(), rel=1e-5)
    assert traced.trace_count == 1


def test_break_and_return_leave_the_rest_in_the_iterator(function):
    @function
    def first_above(iterator, limit):
        for x in iterator:
            if x.max() > limit:
                return x.sum()
        return -1

    iterator = iter(Dataset.range(11).batch(2))
    assert [int(first_above(iterator, limit)) for limit in (2, 0, 9, 0)] == [5, 9, 10, -1]


def test_sizes_that_vary_on_two_axes_and_a_branch_on_one(function):
    rows = [[1] * n for n in (2, 5, 1, 1, 3)]
    spec = plait.TensorSpec((None,), "int32")
    dataset = Dataset.from_generator(lambda: rows, output_signature=spec).padded_batch(2)

    def count():
        padding, singles = 0, 0
        for x, weight in zip(dataset, range(1, 9), strict=False):
            padding += weight * (x.size - int(x.sum()))
            if x.shape[0] == 1:
                singles += 1
        return padding, singles

    assert function(count)() == count() == (3, 1)


def test_zipped_batches_may_be_combined_while_their_sizes_agree():
    @plait.function
    def dot(a, b):
        total = plait.zeros((), "int64")
        for x, y in zip(a, b, strict=False):
            total += (x * y).sum()
        return total

    assert int(dot(Dataset.range(5).batch(2), Dataset.range(5).batch(2))) == 30
    with pytest.raises(ValueError, match=r"py:\d+ relies on .* is 1 and .* is 2.*drop_remainder"):
        dot(Dataset.range(5).batch(2), Dataset.range(7).batch(2))


def test_strings_pass_through(function):
    words = Dataset.from_tensor_slices(["a", "b" * 40, "a", "c", "a"]).batch(2)

    @function
    def count():
        total = 0
        for batch in words:
            total += (batch == "a").sum()
        return total

    take, iterator = function(lambda iterator: next(iterator)), iter(words)
    taken = [take(iterator) for _ in range(3)]
    assert int(count()) == 3
    assert [x.tolist() for x in taken] == [["a", "b" * 40], ["a", "c"], ["a"]]


def test_an_error_of_the_pipeline_leaves_the_variables_alone(function):
    total, table = plait.Variable(0), plait.arange(3)
    dataset = Dataset.range(6).map(lambda i: table[i]).batch(2).prefetch()

    @function
    def add():
        for x in dataset:
            total.assign_add(x.sum())

    with pytest.raises(IndexError):
        add()
    assert int(total) == 0


def test_an_iterator_made_on_first_use_is_refused_and_does_not_restart():
    kept = {"iterator": None}

    @plait.function
    def step():
        if kept["iterator"] is None:
            kept["iterator"] = iter(Dataset.range(3))
        return next(kept["iterator"])

    for _ in range(2):
        with pytest.raises(TypeError, match="cannot be kept"):
            step()


def relies_on_the_size():
    total = 0.0
    for x, _ in pairs():
        total += x.reshape(15).sum()
    return total


def keeps_a_batch():
    for x, _ in pairs():
        last = x
    return last


def keeps_a_string():
    for word in Dataset.from_tensor_slices(["a", "b"]):
        last = word
    return last


def waits_for_the_end():
    iterator = iter(pairs())
    while True:
        try:
            next(iterator)
        except StopIteration:
            break


def never_ends():
    iterator = iter(Dataset.range(3))
    while True:
        next(iterator)


def maps_a_traced_tensor():
    outside = [next(iter(Dataset.range(3)))]
    return next(iter(Dataset.range(3).map(lambda x: x + outside[0])))


def differentiates_the_loop():
    with plait.GradientTape() as tape:
        total = w = plait.ones(())
        tape.watch(w)
        for _, y in Dataset.from_tensor_slices((X, Y)):
            total = total * y
    return tape.gradient(total, w)


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (relies_on_the_size, ValueError, r"test_dataset_tracing.py:\d+ relies on .* size\d* is 3"),
        (keeps_a_batch, TypeError, "drop_remainder"),
        (keeps_a_string, NotImplementedError, "cannot keep a string"),
        (differentiates_the_loop, NotImplementedError, "Open the tape inside"),
        (waits_for_the_end, NotImplementedError, "cannot catch StopIteration"),
        (never_ends, TypeError, "unrolled 1000 calls"),
        (maps_a_traced_tensor, TypeError, "zip the dataset"),
        (lambda: iter(pairs()), TypeError, "cannot be kept or returned"),
        (lambda: list(pairs()), TypeError, "`for` statement"),
        (lambda: next(iter(pairs()), None), NotImplementedError, "no default"),
    ],
)
def test_what_cannot_be_traced_says_so(body, error, message):
    with pytest.raises(error, match=message):
        plait.function(body, strict=True)()
