"""The ops on strings against Python's own, eagerly and traced."""

import random
import re
import unicodedata

import pytest

import plait
from plait import strings

CASES = {
    "lower": (lambda x: strings.lower(x, True), str.lower),
    "upper": (strings.upper, lambda s: s.encode().upper().decode()),
    "strip": (strings.strip, str.strip),
    "length": (lambda x: strings.length(x, "character"), len),
    "normalize": (
        lambda x: strings.normalize(x, "NFKD"),
        lambda s: unicodedata.normalize("NFKD", s),
    ),
    "substr": (lambda x: strings.substr(x, 0, 3, "character"), lambda s: s[:3]),
    "join": (lambda x: strings.join([x, "b", x], "-"), lambda s: f"{s}-b-{s}"),
    "replace": (
        lambda x: strings.regex_replace(x, "(a+),", r"<\1>"),
        lambda s: re.sub("(a+),", r"<\1>", s),
    ),
    "words": (strings.split, str.split),
    "fields": (lambda x: strings.split(x, ",", 2), lambda s: s.split(",", 2)),
    "characters": (strings.characters, list),
    "code_points": (strings.code_points, lambda s: list(map(ord, s))),
}


@pytest.mark.parametrize(("op", "python"), CASES.values(), ids=CASES)
def test_an_op_gives_what_python_gives(op, python):
    rng = random.Random(0)
    for run in (op, traced := plait.function(op, strict=True)):
        for count in range(2, 12):
            texts = ["".join(rng.choices("aaB, \tÉ①😀", k=rng.randrange(9))) for _ in range(count)]
            result = run(plait.asarray(texts))
            if isinstance(result, strings.Rows):
                got = [row[:n] for row, n in zip(*(x.tolist() for x in result), strict=True)]
            else:
                got = result.tolist()
            assert got == list(map(python, texts))
    assert traced.trace_count == 1


@pytest.mark.parametrize("jit_compile", [True, False])
def test_strings_that_a_loop_makes_outlive_their_iteration(jit_compile):
    @plait.function(strict=True, jit_compile=jit_compile)
    def count_up(text, n):
        for i in plait.arange(n):
            text = strings.join([text, strings.from_number(i, "02")], " ")
        return strings.split(text).values

    assert count_up(plait.asarray("go"), plait.asarray(3)).tolist() == ["go", "00", "01", "02"]


def test_a_string_that_is_no_number_is_shown():
    assert strings.to_number(["1e-999", " 12 "], "float64").tolist() == [0, 12]
    with pytest.raises(ValueError, match="cannot read '300' as uint8"):
        strings.to_number(["1", "300"], "uint8")
