"""Prints among lookups that may fail: a compiled call stops where the eager one does."""

import random

import pytest

import plait


def program(seed):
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
            else:
                plait.print(step, total if kind == 4 else "")
        return rows, totals

    kinds = random.Random(seed).choices(range(6), k=8)
    return run


@pytest.mark.parametrize("seed", range(40))
def test_the_prints_before_an_error_are_the_eager_ones(seed, capsys):
    def outcome(fn, spoilt):
        ids = [plait.asarray([0, 1, 7 if i == spoilt else 2, 1]) for i in range(3)]
        try:
            result = [[x.tolist() for x in part] for part in fn(plait.arange(3.0), *ids)]
        except IndexError:
            result = None
        return result, capsys.readouterr().out

    eager = program(seed)
    compiled = plait.function(eager, strict=True)
    for spoilt in (None, 0, 1, 2):
        assert outcome(compiled, spoilt) == outcome(eager, spoilt)
