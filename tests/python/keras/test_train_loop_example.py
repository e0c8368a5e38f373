"""The training loop in `examples/` is traced once, and does what it does undecorated."""

import runpy
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
from event_files import read_summaries

import plait

EXAMPLE = Path(__file__).parents[3] / "examples" / "train_loop.py"
COUNTS = (10, 20, 1, 1000)


def new_trainer():
    keras.utils.set_random_seed(0)
    return runpy.run_path(str(EXAMPLE))["Trainer"]()


def train(trainer, logdir, counts):
    with plait.summary.create_file_writer(logdir).as_default():
        return [trainer.train(n).item() for n in counts]


def test_one_trace_gives_the_undecorated_results(tmp_path, capsys, monkeypatch):
    compiled = new_trainer()
    before = plait._core.stats().traces
    losses = train(compiled, tmp_path / "compiled", COUNTS)
    assert plait._core.stats().traces - before == compiled.train.trace_count == 1
    lines = capsys.readouterr().out.splitlines()

    monkeypatch.setattr(plait, "function", lambda fn: fn)
    eager = new_trainer()
    assert losses == train(eager, tmp_path / "eager", COUNTS)
    assert lines == capsys.readouterr().out.splitlines()
    assert len(lines) == sum(COUNTS) // 10
    for part in ("model", "optimizer"):
        ours, theirs = (getattr(trainer, part).variables for trainer in (compiled, eager))
        for got, wanted in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(got.numpy(), wanted.numpy())
    ours, theirs = (read_summaries(tmp_path / name) for name in ("compiled", "eager"))
    assert len(ours) == sum(COUNTS) + len(lines)
    for got, wanted in zip(ours, theirs, strict=True):
        assert (got.tag, got.step) == (wanted.tag, wanted.step)
        np.testing.assert_array_equal(got.value, wanted.value)


def test_the_graph_does_not_grow_with_the_count(tmp_path):
    sizes = set()
    for n in COUNTS:
        trainer = new_trainer()
        train(trainer, tmp_path, [n])
        sizes.add(len(trainer.train._graph_text().splitlines()))
    assert len(sizes) == 1


def test_the_example_runs_as_a_script(tmp_path):
    output = subprocess.check_output([sys.executable, EXAMPLE, tmp_path], text=True)
    assert "train has been traced 1 time." in output
    assert {tag for tag, _, _ in read_summaries(tmp_path)} == {"train/loss", "kernel"}
