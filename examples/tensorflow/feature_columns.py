"""One classifier on feature columns, as an estimator and as a Keras model."""

import tempfile

import numpy as np

import plait.tf as tf

rng = np.random.default_rng(0)
shops, prices = rng.integers(0, 50, 4096), rng.normal(size=4096)
table = {"shop": np.char.add("shop-", shops.astype(str)), "price": prices}
labels = (np.sin(shops) + prices > 0).astype("int32")

shop = tf.feature_column.categorical_column_with_hash_bucket("shop", 1000)
columns = [tf.feature_column.embedding_column(shop, 8), tf.feature_column.numeric_column("price")]


def input_fn(epochs=1):
    rows = tf.data.Dataset.from_tensor_slices((table, labels))
    return rows.shuffle(len(labels)).repeat(epochs).batch(256)


with tempfile.TemporaryDirectory() as directory:
    estimator = tf.estimator.DNNClassifier(
        hidden_units=[64, 64],
        feature_columns=columns,
        model_dir=directory,
        optimizer=lambda: tf.keras.optimizers.legacy.Adagrad(lr=0.2),
        dropout=0.4,
    )
    estimator.train(lambda: input_fn(20))
    accuracies = {"estimator": estimator.evaluate(input_fn)["accuracy"]}

model = tf.keras.Sequential([tf.keras.layers.DenseFeatures(columns)])
for _ in range(2):
    model.add(tf.keras.layers.Dense(64, activation="relu"))
    model.add(tf.keras.layers.Dropout(0.4))
model.add(tf.keras.layers.Dense(1, activation="sigmoid"))
model.compile(
    tf.keras.optimizers.legacy.Adagrad(lr=0.2), "binary_crossentropy", metrics=["accuracy"]
)
model.fit(input_fn(), epochs=20, verbose=0)
accuracies["keras"] = model.evaluate(input_fn(), verbose=0)[1]
print(accuracies)
