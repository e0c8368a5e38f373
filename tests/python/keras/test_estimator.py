"""Estimators give TensorFlow's results, and lose nothing between their calls."""

import io
import multiprocessing
import os
import signal
import zipfile

import keras
import numpy as np
import pytest
import tf_cases
from event_files import read_summaries

import plait
import plait.tf as tf
from plait import feature_column as fc
from plait.estimator import (
    DNNClassifier,
    DNNRegressor,
    EvalSpec,
    NanLossDuringTrainingError,
    RunConfig,
    TrainSpec,
    train_and_evaluate,
)

FEATURES = {"word": np.array(["a", "b", "c", "a"]), "x": np.float32([0, 1, 2, 3])}
LABELS = np.int32([0, 1, 1, 0])
COLUMNS = [
    fc.embedding_column(fc.categorical_column_with_hash_bucket("word", 9), 2),
    fc.numeric_column("x"),
]


def batch():
    return FEATURES, LABELS


def classifier(directory, units=(4,), optimizer="Adam", **settings):
    config = RunConfig(directory, tf_random_seed=1, **settings)
    return DNNClassifier(units, COLUMNS, optimizer=optimizer, dropout=0.3, config=config)


def state(estimator):
    names = estimator.get_variable_names()
    return {name: estimator.get_variable_value(name).tolist() for name in names}


class AtStep(keras.callbacks.Callback):
    def __init__(self, step, action):
        self.step, self.action = step, action

    def on_train_batch_end(self, batch, logs=None):
        if batch + 1 == self.step:
            self.action()


@pytest.mark.parametrize("case", tf_cases.ESTIMATORS)
def test_weights_metrics_and_predictions_are_tensorflows(case, tmp_path):
    start = tf_cases.answers()[f"{case}: start"]
    arrays = {
        name: np.array(flat, kind).reshape(shape) for name, (kind, shape, flat) in start.items()
    }
    np.savez(tmp_path / "start.npz", **arrays)
    made = tf_cases.estimator(tf, case, tmp_path, warm_start_from=tmp_path / "start.npz")
    outcome, expected = tf_cases.outcome_of(*made), tf_cases.answers()[case]
    assert sorted(outcome) == sorted(expected)
    for name, answer in expected.items():
        tf_cases.assert_is_answer(outcome[name], answer, name)


def test_training_resumes_as_if_it_had_not_stopped(tmp_path):
    whole = classifier(tmp_path / "whole").train(batch, steps=9)
    classifier(tmp_path / "parts").train(batch, steps=4)
    before = plait.stats().traces
    parts = classifier(tmp_path / "parts").train(batch, max_steps=7).train(batch, steps=2)
    assert plait.stats().traces - before == 1
    assert state(parts) == state(whole) == state(parts.train(batch, max_steps=9))
    assert state(parts)["global_step"] == 9


def test_an_interrupt_saves_the_steps_so_far_of_a_seeded_shuffle(tmp_path):
    def shuffled():
        return plait.data.Dataset.from_tensor_slices(batch()).repeat().shuffle(8).batch(3)

    def interrupt():
        raise KeyboardInterrupt

    counted = classifier(tmp_path / "counted").train(shuffled, steps=6)
    with pytest.raises(KeyboardInterrupt):
        classifier(tmp_path / "endless").train(shuffled, [AtStep(6, interrupt)])
    assert state(classifier(tmp_path / "endless")) == state(counted)
    with pytest.raises(ValueError, match="endless dataset, so give steps"):
        counted.evaluate(shuffled)


def test_only_the_newest_checkpoints_are_kept(tmp_path):
    settings = {"save_checkpoints_steps": 3, "keep_checkpoint_max": 2, "save_summary_steps": 5}
    estimator = classifier(tmp_path, **settings).train(batch, steps=11)
    assert {path.name for path in tmp_path.glob("model*")} == {
        "model.ckpt-9.npz",
        "model.ckpt-11.npz",
    }
    older = estimator.evaluate(batch, checkpoint_path=tmp_path / "model.ckpt-9.npz", name="old")
    assert older["global_step"] == 9
    assert [step for tag, step, _ in read_summaries(tmp_path) if tag == "loss"] == [5, 10]
    written = {tag: value for tag, _, value in read_summaries(tmp_path / "eval_old")}
    assert written["accuracy"] == older["accuracy"]


def train_until_killed(directory):
    """The kill comes after three variables of the second checkpoint."""
    save, written = np.save, []

    def save_or_die(file, array, **options):
        if (directory / "model.ckpt-2.npz").exists():
            written.append(array)
            if len(written) == 4:
                os.kill(os.getpid(), signal.SIGKILL)
        save(file, array, **options)

    np.save = save_or_die
    estimator = classifier(directory, [4000], save_checkpoints_steps=2, keep_checkpoint_max=1)
    estimator.train(batch, steps=9)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_in_the_middle_of_a_checkpoint_leaves_the_one_before(tmp_path):
    forking = multiprocessing.get_context("fork")
    child = forking.Process(target=train_until_killed, args=[tmp_path / "run"], daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == -signal.SIGKILL
    (partial,) = (tmp_path / "run").glob("model.ckpt-4.*")
    assert partial.stat().st_size > 0
    resumed = classifier(tmp_path / "run", [4000])
    assert resumed.evaluate(batch)["global_step"] == 2
    resumed.train(batch, max_steps=5)
    assert state(resumed) == state(classifier(tmp_path / "whole", [4000]).train(batch, steps=5))
    assert not partial.exists()


def test_a_nan_stops_training_and_is_not_saved(tmp_path):
    estimator = classifier(tmp_path, save_checkpoints_steps=1)
    bad = {**FEATURES, "x": np.float32([0, 1, np.nan, 3])}, LABELS
    with pytest.raises(NanLossDuringTrainingError, match="step 3"):
        estimator.train(lambda: [batch(), batch(), bad, batch()])
    results = estimator.evaluate(batch)
    assert results["global_step"] == 2
    assert np.isfinite(results["loss"])


def test_training_does_not_change_a_prediction_that_is_under_way(tmp_path):
    estimator = classifier(tmp_path).train(batch, steps=1)
    under_way = estimator.predict(lambda: [FEATURES] * 2, "logits", yield_single_examples=False)
    first = next(under_way)
    estimator.train(batch, steps=5)
    assert list(first) == ["logits"]
    np.testing.assert_array_equal(next(under_way)["logits"], first["logits"])
    assert next(estimator.predict(batch))["logits"] != first["logits"][0]


def test_train_and_evaluate_scores_each_checkpoint(tmp_path):
    estimator = classifier(tmp_path / "both", save_checkpoints_steps=2)
    results, _ = train_and_evaluate(
        estimator, TrainSpec(batch, 5), EvalSpec(batch, 1, throttle_secs=0)
    )
    assert results == classifier(tmp_path / "plain").train(batch, steps=5).evaluate(batch)
    steps = [step for tag, step, _ in read_summaries(tmp_path / "both/eval") if tag == "loss"]
    assert sorted(steps) == [2, 4, 5]


def test_another_models_checkpoint_is_refused_and_left_alone(tmp_path):
    saved = state(classifier(tmp_path).train(batch, steps=1))
    for other, message in [
        (classifier(tmp_path, [5]), r"has the shape \(3, 4\), not \(3, 5\)"),
        (classifier(tmp_path, [4, 4]), "no variable 'dnn/hiddenlayer_1/bias'"),
        (classifier(tmp_path, optimizer="SGD"), "extra variable 'training/Adam"),
    ]:
        with pytest.raises(ValueError, match=message):
            other.train(batch, steps=1)
    assert state(other) == saved
    assert other.evaluate(batch)["global_step"] == 1


def with_no_arrays(data):
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, b"")
    return file.getvalue()


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-40], lambda data: b"", bytes.swapcase, with_no_arrays]
)
def test_a_damaged_checkpoint_is_named(damage, tmp_path):
    estimator = classifier(tmp_path).train(batch, steps=1)
    path = tmp_path / "model.ckpt-1.npz"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=r"model.ckpt-1.npz is damaged"):
        estimator.evaluate(batch)


def test_a_checkpoint_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "model.ckpt-1.npz", global_step=np.array([{}], object))
    with pytest.raises(ValueError, match="not one of plait's checkpoints"):
        classifier(tmp_path).train(batch, steps=1)


def test_untrained_weights_give_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="the weights are random"):
        assert classifier(tmp_path).evaluate(batch)["global_step"] == 0


@pytest.mark.parametrize(
    ("labels", "options", "kind", "message"),
    [
        ([0, 1, 2, 0], {}, ValueError, "the label 2 is not a class from 0 to 1"),
        ([0, -1, 2, 0], {"n_classes": 3}, ValueError, "the label -1 is not a class from 0 to 2"),
        ([0, 1, 1.5, 0], {"n_classes": 3}, ValueError, "the label 1.5 is not a class"),
        (["a", "b", "", "a"], {"label_vocabulary": ["a", "b"]}, ValueError, "the label '' is not"),
        (["a", "b", "a", "a"], {}, TypeError, "need a label_vocabulary"),
        (np.eye(4), {"n_classes": 4}, ValueError, r"must have the shape \(batch, 1\)"),
        (LABELS, {"weight_column": "w"}, ValueError, "weight_column 'w' is not among"),
    ],
)
def test_bad_labels_are_named_and_nothing_is_saved(labels, options, kind, message, tmp_path):
    estimator = DNNClassifier([], COLUMNS, tmp_path, **options)
    with pytest.raises(kind, match=message):
        estimator.train(lambda: (FEATURES, np.array(labels)), steps=1)
    assert estimator.latest_checkpoint() is None


@pytest.mark.parametrize(
    ("attempt", "kind", "message"),
    [
        (lambda e: e.train(batch), ValueError, "give steps"),
        (lambda e: e.train(batch, steps=1, max_steps=2), ValueError, "not both"),
        (lambda e: e.train(batch, steps=0), ValueError, "at least 1"),
        (lambda e: e.train(batch(), steps=1), TypeError, "must be a function"),
        (lambda e: e.train(lambda: None, steps=1), TypeError, "must give a plait.data.Dataset"),
        (lambda e: e.train(lambda: []), ValueError, "no batches"),
        (lambda e: e.train(lambda: FEATURES, steps=1), ValueError, r"\(features, labels\) pairs"),
        (lambda e: e.train(batch, [print], 1), TypeError, "Keras callbacks"),
        (lambda e: e.get_variable_names(), ValueError, "Call train first"),
        (lambda e: e.train(batch, steps=1).evaluate(lambda: []), ValueError, "no batches"),
        (lambda e: next(e.train(batch, steps=1).predict(batch, ["y"])), ValueError, "no 'y'"),
    ],
)
def test_bad_calls_are_named(attempt, kind, message, tmp_path):
    with pytest.raises(kind, match=message):
        attempt(DNNRegressor([], COLUMNS, tmp_path))
