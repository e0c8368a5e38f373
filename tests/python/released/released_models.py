"""What is done with the stored files, both when they are recorded and when they are tested."""

import numpy as np

import plait

IMAGES = np.sin(np.arange(5 * 6 * 6 * 2, dtype="float32") * 0.7).reshape(5, 6, 6, 2)
TARGETS = np.cos(np.arange(15, dtype="float32")).reshape(5, 3)
FEATURES = {
    "word": np.array(["tea", "milk", "gin", "tea", "rum", "milk"]),
    "x": np.float32([0.5, -1, 2, 3, 0, 1.5]),
}
LABELS = np.int32([0, 1, 2, 0, 2, 1])


def batch():
    return FEATURES, LABELS


def feature_columns():
    from plait import feature_column as fc

    x = fc.numeric_column("x")
    buckets = fc.bucketized_column(x, [0, 1])
    word = fc.categorical_column_with_vocabulary_list("word", ["tea", "milk"], num_oov_buckets=2)
    return [
        x,
        buckets,
        fc.indicator_column(word),
        fc.indicator_column(fc.crossed_column(["word", buckets], 5)),
        fc.embedding_column(fc.categorical_column_with_hash_bucket("word", 7), 2),
    ]


def classifier(model_dir):
    from plait.estimator import DNNClassifier, RunConfig

    config = RunConfig(model_dir, tf_random_seed=1)
    return DNNClassifier([4], feature_columns(), n_classes=3, dropout=0.25, config=config)


def use_prediction(path):
    predict = plait.load(path)
    return {"five rows": predict(IMAGES), "one row": predict(IMAGES[:1])}


def use_training_step(path):
    step = plait.load(path)
    losses = [float(step((IMAGES[:rows], TARGETS[:rows]))["loss"]) for rows in (5, 2, 4)]
    return {"losses": losses} | {variable.name: variable for variable in step.variables}


def use_keras_model(path):
    # This import also registers the ops that the file names.
    import plait.tf as tf

    model = tf.keras.models.load_model(path)
    return {
        "predictions": model.predict(FEATURES, verbose=0),
        "losses": [model.train_on_batch(FEATURES, LABELS) for _ in range(3)],
        "predictions after training": model.predict(FEATURES, verbose=0),
        "iterations": model.optimizer.iterations.numpy(),
    }


def use_estimator(model_dir):
    estimator = classifier(model_dir)
    found = dict(estimator.evaluate(batch, steps=1))
    rows = estimator.predict(lambda: plait.data.Dataset.from_tensors(FEATURES))
    found["probabilities"] = [row["probabilities"] for row in rows]
    estimator.train(batch, steps=3)
    names = estimator.get_variable_names()
    return found | {f"trained {name}": estimator.get_variable_value(name) for name in names}


USES = {
    "prediction.plait": use_prediction,
    "training_step.plait": use_training_step,
    "columns.keras": use_keras_model,
    "model_dir": use_estimator,
}
