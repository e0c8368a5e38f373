"""The quick key for built-in arguments tells calls apart exactly as the full one does."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plait
from plait import _core
from plait._trace.arguments import Arguments

# Few values, so that two draws are often alike, and texts that look like the key's own marks.
TEXTS = st.sampled_from(["", "x", "i", "é", "1:x", ")", "0:"])
LEAVES = TEXTS | st.sampled_from([None, True, False, 0, 1, 1.0, np.ones(2), plait.ones(3)])
NESTS = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.lists(inner, max_size=2).map(tuple)
        | st.dictionaries(TEXTS, inner, max_size=2)
    ),
    max_leaves=3,
)
CALLS = st.tuples(st.lists(NESTS, max_size=2).map(tuple), st.dictionaries(TEXTS, NESTS, max_size=1))


@settings(derandomize=True, deadline=None)
@given(st.lists(CALLS, min_size=8, max_size=16))
def test_both_keys_sort_calls_alike(calls):
    pairs = set()
    for call in calls:
        key, tensors, numbers = _core.sort_plain(*call)
        full = Arguments(*call)
        assert list(map(id, tensors)) == list(map(id, full.tensors))
        assert list(map(id, numbers)) == list(map(id, full.numbers))
        pairs.add((key, full.key()))
    assert len(pairs) == len({quick for quick, _ in pairs}) == len({full for _, full in pairs})


@pytest.mark.parametrize(
    "value", [2**63, np.float64(1), "\udce9", {1: 2}, object(), type("T", (int,), {})()]
)
def test_anything_else_is_left_to_the_full_key(value):
    assert _core.sort_plain(([value],), {}) is None


def test_a_list_that_holds_itself_is_an_error():
    endless = []
    endless.append(endless)
    with pytest.raises(RecursionError):
        plait.function(lambda nest: 0)(endless)


def test_the_quick_keys_do_not_keep_dropped_traces():
    length = plait.function(lambda text: plait.asarray(len(text)))
    with pytest.warns(plait.RetraceWarning):
        assert [length("a" * n).item() for n in range(100)] == list(range(100))
    assert set(length._by_plain_key.values()) == set(length._caches.values())
