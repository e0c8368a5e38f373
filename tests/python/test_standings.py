"""The race's table and chart say what its figures do."""

from pathlib import Path
from xml.etree import ElementTree

import pytest


@pytest.fixture
def standings(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    import standings

    return standings


def heat(**times):
    return {
        name.replace("_", "-"): {"step_ms": ms, "first_step_s": ms / 10, "peak_mib": 100}
        for name, ms in times.items()
    }


def results_of(standings, **heats):
    return standings.Results("<CPU>", 2, "AVX2", 200, 5, {"jax": "1.0"}, heats)


def test_the_run_with_the_median_ratio_is_judged(standings):
    runs = [
        heat(plait=50, torch=200, keras_jax=100),
        heat(plait=40, torch=400),
        heat(plait=50, torch=110),
    ]
    [standing] = standings.standings(results_of(standings, ragged_batches=runs))
    assert (standing.peer, standing.speed, standing.spread) == ("torch", 2.2, (2, 10))
    # 8.22 GFLOP take 41.1 ms at this peak.
    assert "| 82% |" in standings.table(results_of(standings, ragged_batches=runs))


def test_publishing_replaces_the_table_and_nothing_else(standings, tmp_path):
    page = tmp_path / "performance.md"
    page.write_text(f"before\n{standings.MARKER}\nold\n{standings.MARKER}\nafter\n")
    results = results_of(standings, unet=[heat(plait=2, keras_tf=3)], lstm=[heat(torch=1)])
    standings.publish(results, tmp_path)
    text = page.read_text()
    assert text.startswith("before\n") and text.endswith("after\n")
    assert "old" not in text and "lstm" not in text and "**1.50" in text
    words = "".join(ElementTree.parse(tmp_path / "race.svg").getroot().itertext())
    assert "unet" in words and "<CPU>" in words

    page.write_text("no marker")
    with pytest.raises(SystemExit, match="must have the line"):
        standings.publish(results, tmp_path)
    assert page.read_text() == "no marker"
