"""Random Python programs give the same results, variables and printed lines compiled and eager."""

import io
import re
import runpy

import numpy as np
import optree
import pytest
from random_programs import source_of

import plait

SEEDS = range(150)
CALLS = [([1, -2, 3], 3), ([2], 0), ([0, 4, -1, 1.5], 1), ([-3, 2], 4)]


def history(program, seed):
    counter, lines, results = plait.Variable(0.0), io.StringIO(), []
    for values, n in CALLS:
        result = program(plait.asarray(values, "float32"), n, seed % 2 == 0, counter, lines)
        results.append([float(leaf) for leaf in optree.tree_leaves(result)])
    return np.array(results), float(counter), lines.getvalue()


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """Each seed's function, and its two histories, worked out when first asked for."""
    folder, known = tmp_path_factory.mktemp("programs"), {}

    def outcome(seed):
        if seed not in known:
            path = folder / f"program_{seed}.py"
            path.write_text(source_of(seed))
            program = runpy.run_path(str(path))["program"]
            compiled = plait.function(program, jit_compile=seed % 5 != 0)
            known[seed] = compiled, history(compiled, seed), history(program, seed)
        return known[seed]

    return outcome


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", SEEDS)
def test_compiled_equals_eager(outcomes, seed):
    _, actual, expected = outcomes(seed)
    np.testing.assert_array_equal(actual[0], expected[0], err_msg=source_of(seed))
    assert actual[1:] == expected[1:], source_of(seed)


def test_numbers_seldom_cause_a_trace_and_most_programs_keep_a_loop(outcomes):
    functions = [outcomes(seed)[0] for seed in SEEDS]
    # A comparison of sizes guards its outcome, so it is a cause that is meant to be there.
    causes = [re.findall("Trace [2-9], because (.*)", f.explain()) for f in functions]
    settled = [all("batch" in cause for cause in own) for own in causes]
    assert sum(settled) >= 0.95 * len(functions)
    assert sum("While" in f._graph_text() for f in functions) >= 0.5 * len(functions)
