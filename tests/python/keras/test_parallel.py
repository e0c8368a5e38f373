"""`fit` and `evaluate` on two and three ranks, against one process."""

import functools
import pickle
from types import SimpleNamespace

import keras
import numpy as np
import parallel_cases
import pytest
from launching import launch


@pytest.fixture(scope="module", params=[2, 3])
def job(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    done = launch(request.param, parallel_cases.__file__, folder)
    assert done.returncode == 0, done.stderr
    results = [pickle.loads(file.read_bytes()) for file in sorted(folder.glob("*.pickle"))]
    assert len(results) == request.param
    return SimpleNamespace(folder=folder, results=results, output=done.stdout)


alone = functools.cache(parallel_cases.seeded)


def assert_same(actual, expected, tolerance):
    keras.tree.assert_same_structure(actual, expected)
    for (path, a), b in zip(
        keras.tree.flatten_with_path(actual), keras.tree.flatten(expected), strict=True
    ):
        assert np.all(np.isfinite(a))
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, err_msg=str(path))


@pytest.mark.parametrize("case", parallel_cases.CASES, ids=lambda case: case.__name__)
def test_the_ranks_end_as_one_process_does(case, job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, *others = (result[case.__name__] for result in job.results)
    assert_same(first, alone(case), 1e-5)
    for other in others:
        assert_same(other, first, 0)


def test_batch_statistics_stay_equal_and_random_numbers_differ(job):
    first, *others = (result["noisy"] for result in job.results)
    assert first["rows"] == 2 * len(parallel_cases.X)
    assert len(first["drawn"]) == 8
    for other in others:
        assert_same(other["weights"], first["weights"], 0)
        assert not set(other["drawn"]) & set(first["drawn"])


def test_only_the_first_rank_prints_and_saves(job):
    assert job.output.count("Epoch 2/2") == 1
    assert job.output.count("LearningRateScheduler") == 2
    written = sorted(str(path.relative_to(job.folder)) for path in job.folder.glob("*/*"))
    assert written == ["0/best.weights.h5", "0/last.weights.h5", "0/log.csv"]


def test_ranks_with_different_data_are_warned(job):
    for result in job.results:
        assert any("different batches" in text for text in result["noisy"]["warnings"])


def test_synchronized_moments_are_refused(job):
    assert all("on several ranks" in str(result["moments"]) for result in job.results)


def test_a_loss_that_is_left_per_row_is_refused(job):
    for result in job.results:
        assert ["use 'sum'" in str(text) for text in result["refusals"]] == [True, True]
