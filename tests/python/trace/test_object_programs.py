"""Generated programs on Python's objects give the eager answer, and most of them compile."""

from fuzz_programs import outcome_of

SEEDS = range(120)


def test_each_program_gives_the_eager_answer_and_most_compile(tmp_path):
    outcomes = {seed: outcome_of(seed, tmp_path) for seed in SEEDS}
    assert {
        seed: text for seed, text in outcomes.items() if text not in ("compiled", "eager")
    } == {}
    assert list(outcomes.values()).count("compiled") >= 0.65 * len(SEEDS)
