"""Effects among lookups that may fail: a compiled call stops where the eager one does."""

import random

import pytest

import plait


def say(step, total):
    plait.print(step, total)


def call_back(step, total):
    def note(*values):
        print(step, *values)
        return 1.0

    return plait.callback(note, plait.TensorSpec((), "float32"), *[total] * (total is not None))


def call_back_in_a_branch(step, total):
    plait.cond(plait.asarray(step) >= 0, lambda: call_back(step, total), lambda: 0.0)


def program(seed, effect):
    def run(table, *ids):
        draw = random.Random(seed)
        rows, totals = [ids[0].astype("float32")], [plait.asarray(1.0)]
        for step, kind in enumerate(kinds):
            row, total, index = draw.choice(rows), draw.choice(totals), draw.choice(ids)
            if kind == 0:
                rows.append(table[index] * total + row)
            elif kind == 1:
                rows.append(table[index])
            elif kind == 2:
                totals.append(row.sum())
            elif kind == 3:
                totals.append(table[index.max()])
            elif kind == 6:
                loss = plait.value_and_grad(lambda w, i=index, t=total: (w * t)[i].sum())
                totals.append(plait.add(*map(plait.sum, loss(table))))
            else:
                effect(step, total if kind == 4 else None)
        return rows, totals

    kinds = random.Random(seed).choices(range(7), k=8)
    return run


@pytest.mark.parametrize("effect", [say, call_back, call_back_in_a_branch])
@pytest.mark.parametrize("seed", range(40))
def test_the_effects_before_an_error_are_the_eager_ones(seed, effect, capsys):
    def outcome(fn, spoilt):
        ids = [plait.asarray([0, 1, 7 if i == spoilt else 2, 1]) for i in range(3)]
        try:
            result = [[x.tolist() for x in part] for part in fn(plait.arange(3.0), *ids)]
        except IndexError:
            result = None
        return result, capsys.readouterr().out

    eager = program(seed, effect)
    compiled = plait.function(eager, strict=True)
    # A callback is traced once it has been seen to run.
    for spoilt in (None, None, 0, 1, 2):
        assert outcome(compiled, spoilt) == outcome(eager, spoilt)


def test_a_call_that_fails_before_it_reads_a_dataset_takes_no_element():
    rows = iter(plait.data.Dataset.range(5))

    @plait.function(strict=True)
    def step(table, ids):
        found = table[ids] * 2
        return found.sum() + next(rows).astype("float32")

    assert float(step(plait.arange(3.0), plait.asarray([0, 1]))) == 2
    with pytest.raises(IndexError):
        step(plait.arange(3.0), plait.asarray([0, 7]))
    assert int(next(rows)) == 1


def test_a_second_lookup_of_the_same_ids_does_not_pass_an_earlier_print(capsys):
    @plait.function(strict=True)
    def lookups(table, x, ids):
        total = x.sum()
        print("reached", total)
        return (table * total)[ids], table[ids]

    with pytest.raises(IndexError):
        lookups(plait.ones((8, 8)), plait.ones((4, 8)), plait.asarray([0, 1, 2, 99]))
    assert capsys.readouterr().out == "reached 32.0\n"
