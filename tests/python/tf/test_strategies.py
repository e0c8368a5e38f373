"""`tf.distribute`: one replica for each process."""

import json

import numpy as np
import pytest
import strategy_job
from launching import launch

import plait.tf as tf


def test_two_ranks_end_as_one_process_does(tmp_path):
    done = launch(2, strategy_job.__file__, tmp_path)
    assert done.returncode == 0, done.stderr
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    alone = strategy_job.train(tf.distribute.OneDeviceStrategy("/cpu:0"), 0)
    assert first["shared"] == second["shared"] and first["own"] != second["own"]
    np.testing.assert_allclose(first["shared"], alone["shared"], rtol=1e-5, atol=1e-5)
    assert "outside strategy.scope()" in first["refusal"]
    weights = strategy_job.train_with_keras_step(tf.distribute.OneDeviceStrategy("/cpu:0"))
    np.testing.assert_allclose(
        [first["keras_step"], second["keras_step"]], [weights] * 2, rtol=1e-5
    )


def test_a_function_follows_the_strategy_that_it_is_called_under():
    has_strategy = tf.function(lambda: tf.distribute.has_strategy())
    with tf.distribute.MirroredStrategy().scope():
        assert has_strategy()
    assert not has_strategy()


def test_workers_that_mpi_did_not_start_are_refused(monkeypatch):
    monkeypatch.setattr("plait.distributed.init", lambda: None)
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": {"worker": ["a:1", "b:1"]}}))
    with pytest.raises(ValueError, match="mpirun -n 2"):
        tf.distribute.MultiWorkerMirroredStrategy()


def test_several_devices_give_one_replica_and_a_warning(monkeypatch):
    monkeypatch.setattr("plait.tf._devices._warned", set())
    with pytest.warns(UserWarning, match="one replica"):
        strategy = tf.distribute.MirroredStrategy(["cpu:0", "cpu:1"])
    assert isinstance(strategy, tf.distribute.Strategy) and strategy.num_replicas_in_sync == 1
    assert isinstance(strategy.run(tf.distribute.get_replica_context), tf.distribute.ReplicaContext)
    context = strategy.distribute_datasets_from_function(lambda given: given)
    assert context == tf.distribute.InputContext() and context.get_per_replica_batch_size(6) == 6
