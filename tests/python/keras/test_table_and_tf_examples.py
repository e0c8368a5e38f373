"""The examples on tables, and those in TensorFlow's spellings, run and learn."""

import importlib
import runpy
import sys
from pathlib import Path

import pytest
from event_files import read_summaries

import plait
import plait.tf as tf

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EXAMPLES / "tabular")
        module = importlib.import_module("orders")
        path = tmp_path_factory.mktemp("orders") / "orders.csv"
        module.write(path, 20_000)
        yield module.split(path)


@pytest.mark.parametrize("way", ["with_estimator", "with_fit", "with_loop"])
def test_each_way_learns_the_table_in_one_trace(way, orders):
    training, held_out = orders
    learner = importlib.import_module(way).Learner()
    before = plait.stats().traces
    learner.train(training, 400)
    assert plait.stats().traces - before == 1
    assert learner.accuracy(held_out) > 0.88


@pytest.fixture
def run(monkeypatch):
    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(EXAMPLES / "tensorflow" / name), run_name="__main__")

    yield run_script
    tf.config.optimizer.set_jit(True)


@pytest.mark.filterwarnings("ignore:run_op_benchmark")
def test_graph_benchmark(run):
    prepared = EXAMPLES.parent / "tests/python/data/tfds"
    options = "--dataset", "digits", "--data-dir", prepared, "--iters", 3
    results = run("graph_benchmark.py", *options)["results"]
    assert 0 < results[True][1] < results[False][1]


def test_ragged_batches(run):
    before = plait.stats().traces
    assert run("ragged_batches.py", "--rows", 500)["loss"] < 0.01
    assert plait.stats().traces - before == 1


def test_train_loop(run, tmp_path, capsys):
    script = run("train_loop.py", "--counts", 10, 20, 1, 70, "--logdir", tmp_path)
    assert script["train"].trace_count == 1
    assert float(script["loss"]) < 0.1
    assert [step for _, step, _ in read_summaries(tmp_path)] == list(range(1, 102))
    assert capsys.readouterr().out.count("accuracy") == 10


def test_jit_memory(run):
    results = run("jit_memory.py", "--width", 64, "--depth", 3)["results"]
    assert results[True][0] == pytest.approx(results[False][0], 1e-4)
    assert all(peak > 3 * 64 * 64 * 4 for _, peak in results.values())


def test_label_rank(run):
    with pytest.warns(plait.NoEffectWarning, match="without_result"):
        assert run("label_rank.py")["ranks"].tolist() == [2] * 32


def test_feature_columns(run):
    assert min(run("feature_columns.py")["accuracies"].values()) > 0.95
