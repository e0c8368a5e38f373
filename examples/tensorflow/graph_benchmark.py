"""The time and memory of a training step in graph mode, with and without JIT.

The dataset is one of images and labels that tensorflow-datasets has prepared, or can.
"""

import argparse

import plait.tf as tf
import plait.tfds as tfds

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--dataset", default="mnist")
parser.add_argument("--data-dir")
parser.add_argument("--batch-size", type=int, default=128)
parser.add_argument("--iters", type=int, default=20)
args = parser.parse_args()
layers = tf.keras.layers


def network(image, classes):
    x = inputs = tf.keras.Input(tensor=image)
    for filters in (32, 64):
        x = layers.BatchNormalization()(layers.Conv2D(filters, 3, padding="same")(x))
        x = layers.MaxPool2D()(layers.ReLU()(x))
    return tf.keras.Model(inputs, layers.Dense(classes)(layers.Flatten()(x)))


def measure(jit):
    tf.config.optimizer.set_jit(jit)
    with tf.Graph().as_default():
        dataset, info = tfds.load(
            args.dataset, split="train", as_supervised=True, with_info=True, data_dir=args.data_dir
        )
        dataset = dataset.map(lambda image, label: (tf.cast(image, tf.float32) / 255, label))
        dataset = dataset.repeat().batch(args.batch_size)
        image, labels = tf.compat.v1.data.make_one_shot_iterator(dataset).get_next()

        model = network(image, info.features["label"].num_classes)
        optimizer = tf.keras.optimizers.Adam()
        model.compile(optimizer, tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        gradients = optimizer.get_gradients(model.loss(labels, model.outputs[0]), model.weights)
        step = optimizer.apply_gradients(zip(gradients, model.weights, strict=True))
        train = tf.group(step, model.updates)

        with tf.compat.v1.Session() as session:
            session.run([v.initializer for v in model.weights + optimizer.weights])
            result = tf.test.Benchmark().run_op_benchmark(
                session, train, burn_iters=2, min_iters=args.iters, name=f"jit={jit}"
            )
    device = "GPU_0_bfc" if tf.config.list_physical_devices("GPU") else "cpu"
    return result["wall_time"], result["extras"][f"allocator_maximum_num_bytes_{device}"]


results = {jit: measure(jit) for jit in (False, True)}
for jit, (seconds, peak) in results.items():
    print(f"jit={jit}: {1e3 * seconds:.2f} ms a step, {peak / 2**20:.1f} MiB")
