"""A custom loop under MultiWorkerMirroredStrategy. As a script, each rank writes what it got."""

import functools
import json
import sys
from pathlib import Path

import numpy as np

import plait.tf as tf

ROWS = np.random.RandomState(0).normal(size=(10, 3)).astype("float32")


def train(strategy, rank):
    # Only the strategy makes the ranks start alike.
    tf.random.set_seed(rank)
    with strategy.scope():
        model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
        optimizer, error = tf.keras.optimizers.Adam(0.1), tf.keras.metrics.MeanAbsoluteError()
        seen = tf.Variable(0, trainable=False, aggregation=tf.VariableAggregation.SUM)
        generator = tf.random.Generator.from_seed(1)

    def step(x, y):
        with tf.GradientTape() as tape:
            guess = model(x)[:, 0]
            loss = tf.nn.compute_average_loss((guess - y) ** 2, global_batch_size=5)
        optimizer.apply(tape.gradient(loss, model.weights), model.weights)
        error.update_state(y[:, None], guess[:, None])
        seen.assign_add(tf.shape(x)[0])
        return loss, y

    def distributed_step(batch, step=step):
        loss, y = strategy.run(step, batch)
        return strategy.reduce("SUM", loss, None), strategy.reduce("MEAN", y, 0), y

    batches = tf.data.Dataset.from_tensor_slices((ROWS, ROWS.sum(1))).batch(5)
    logs = []
    inner = functools.partial(distributed_step, step=tf.function(step))
    for run in (tf.function(distributed_step), inner, inner, distributed_step):
        for batch in strategy.experimental_distribute_dataset(batches):
            loss, mean, y = run(batch)
            logs += [float(loss), float(mean), *strategy.gather(y, 0).tolist()]
    state = [x for v in (*model.weights, error.result(), seen) for x in np.ravel(v).tolist()]
    return {"shared": logs + state, "own": float(strategy.run(lambda: generator.normal([])))}


def train_with_keras_step(strategy):
    with strategy.scope():
        model = tf.keras.Sequential(
            [tf.keras.Input((3,)), tf.keras.layers.Dense(1, None, False, "ones")]
        )
        model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    batches = tf.data.Dataset.from_tensor_slices((ROWS, ROWS[:, :1])).batch(4, drop_remainder=True)
    for batch in strategy.experimental_distribute_dataset(batches):
        strategy.run(model.train_step, (batch,))
    return np.ravel(model.weights[0]).tolist()


def refusal(strategy):
    outside, optimizer = tf.Variable(1.0), tf.keras.optimizers.SGD()
    try:
        strategy.run(lambda: optimizer.apply([tf.ones([])], [outside]))
    except ValueError as error:
        return str(error)
    return ""


if __name__ == "__main__":
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    rank = strategy.cluster_resolver.task_id
    results = train(strategy, rank) | {"refusal": refusal(strategy)}
    results["keras_step"] = train_with_keras_step(strategy)
    Path(sys.argv[1], f"{rank}.json").write_text(json.dumps(results))
