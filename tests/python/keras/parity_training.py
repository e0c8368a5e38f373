"""Training runs that any backend can do. Each case gives a nest of numbers to compare."""

from functools import partial

import keras
import numpy as np
from keras import layers, optimizers
from keras_support import floats, fractions, labels, mlp

CASES = {}


def with_known_weights(model):
    """Backends have different generators, so the weights come from NumPy's."""
    for seed, weight in enumerate(model.trainable_weights):
        if len(weight.shape) > 1:
            weight.assign(floats(*weight.shape, seed=seed) / np.sqrt(weight.shape[0]))
    return model


def train(model, optimizer, x, y, steps, loss="mse"):
    with_known_weights(model).compile(optimizer, loss)
    rows = len(y) // steps
    batches = [slice(start, start + rows) for start in range(0, steps * rows, rows)]
    losses = [
        model.train_on_batch(keras.tree.map_structure(lambda a, b=b: a[b], x), y[b])
        for b in batches
    ]
    return losses, model.get_weights()


def normalized_mlp():
    stack = [keras.Input((2,))]
    for width in (64, 128, 128):
        stack += [layers.Dense(width, use_bias=False), layers.BatchNormalization(), layers.ReLU()]
    return keras.Sequential([*stack, layers.Dense(2)])


def twenty_steps(make_model, optimizer):
    # A ReLU input within rounding of zero can fall on either side, after which two correct runs
    # drift 1e-3 apart under RMSprop: JAX does so from float64. With this seed none comes closer
    # than 9e-6 of its layer's standard deviation.
    x = fractions(20 * 16, 2, seed=273)
    return train(make_model(), optimizer, x, 2 * x, steps=20)


for name in ("sgd", "adam", "rmsprop", "adagrad"):
    CASES[f"dense-{name}"] = partial(twenty_steps, partial(mlp, 2, (64, 128, 128)), name)
    CASES[f"batch_normalization-{name}"] = partial(twenty_steps, normalized_mlp, name)


def optimize(make_optimizer):
    return train(mlp(3, (5,)), make_optimizer(), floats(60, 3), floats(60, 2, seed=1), steps=6)


schedules = optimizers.schedules
OTHERS = "Adadelta Adafactor AdamW Adamax Ftrl Lamb Lion Muon Nadam ScheduleFreeAdamW"
OPTIMIZERS = {name: partial(getattr(optimizers, name), 0.01) for name in OTHERS.split()} | {
    "nesterov": lambda: optimizers.SGD(0.1, momentum=0.9, nesterov=True),
    "amsgrad": lambda: optimizers.Adam(0.01, amsgrad=True),
    "centered": lambda: optimizers.RMSprop(0.01, momentum=0.5, centered=True),
    "clipnorm": lambda: optimizers.SGD(0.1, clipnorm=0.1, weight_decay=0.1),
    "global_clipnorm": lambda: optimizers.SGD(0.1, global_clipnorm=0.1),
    "clipvalue": lambda: optimizers.SGD(0.1, clipvalue=0.05),
    "ema": lambda: optimizers.SGD(0.1, use_ema=True, ema_momentum=0.5, ema_overwrite_frequency=2),
    "accumulation": lambda: optimizers.Adam(0.01, gradient_accumulation_steps=3),
    "loss_scale_factor": lambda: optimizers.SGD(0.1, loss_scale_factor=64),
    "dynamic_scale": lambda: optimizers.LossScaleOptimizer(
        optimizers.Adam(0.01), dynamic_growth_steps=2
    ),
    "cosine_warmup": lambda: optimizers.SGD(
        schedules.CosineDecay(0.01, 4, warmup_target=0.1, warmup_steps=2)
    ),
    "piecewise": lambda: optimizers.SGD(
        schedules.PiecewiseConstantDecay([1, 3], [0.1, 0.05, 0.01])
    ),
    "staircase": lambda: optimizers.SGD(schedules.ExponentialDecay(0.1, 2, 0.5, staircase=True)),
}
CASES |= {f"optimizer-{name}": partial(optimize, make) for name, make in OPTIMIZERS.items()}


def through(middle):
    """Trains a Dense layer through `middle`, which so has its gradient checked too."""
    x = keras.Input((4, 3))
    y = layers.Dense(2)(layers.Flatten()(middle(layers.Dense(6)(x))))
    return train(keras.Model(x, y), optimizers.SGD(0.05), floats(30, 4, 3), floats(30, 2), steps=3)


LAYERS = {
    "layer_normalization": lambda x: layers.LayerNormalization()(x),
    "layer_normalization_on_axes": lambda x: layers.LayerNormalization(axis=[1, 2])(x),
    "batch_normalization_on_axis": lambda x: layers.BatchNormalization(axis=1)(x),
    "other_normalizations": lambda x: layers.UnitNormalization()(
        layers.GroupNormalization(2)(layers.RMSNormalization()(x))
    ),
    "merging": lambda x: layers.Concatenate()(
        [
            merge()([x, layers.Dense(6)(x)])
            for merge in (layers.Add, layers.Multiply, layers.Maximum)
        ]
    ),
    "reshaping": lambda x: layers.RepeatVector(2)(
        layers.GlobalAveragePooling1D()(layers.Permute((2, 1))(layers.Reshape((8, 3))(x)))
    ),
    "activation_layers": lambda x: layers.Softmax()(
        layers.PReLU()(layers.ReLU(max_value=1, negative_slope=0.1, threshold=0.2)(x))
    ),
    "penalties": lambda x: layers.Dense(
        3,
        kernel_regularizer=keras.regularizers.L1L2(0.01, 0.01),
        activity_regularizer="l2",
        kernel_constraint=keras.constraints.MaxNorm(0.5),
    )(x),
    "convolutions": lambda x: layers.Conv1DTranspose(2, 3, 2, "same", activation="tanh")(
        layers.SeparableConv1D(4, 2, depth_multiplier=2)(
            layers.Conv1D(4, 2, padding="causal", dilation_rate=2, groups=2)(x)
        )
    ),
    "pools": lambda x: layers.AveragePooling2D(3, 2, "same")(
        layers.MaxPooling2D(2, 1)(layers.Reshape((4, 3, 2))(x))
    ),
    "recurrent": lambda x: layers.GRU(3, go_backwards=True)(
        layers.LSTM(4, return_sequences=True)(x)
    ),
    "attention": lambda x: layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True),
    "einsum_dense": lambda x: layers.EinsumDense("abc,cde->abde", (4, 2, 3), bias_axes="de")(x),
}
CASES |= {f"layer-{name}": partial(through, middle) for name, middle in LAYERS.items()}


def embeddings(mask_zero):
    tokens, numbers = keras.Input((5,), dtype="int32"), keras.Input((3,))
    pooled = layers.GlobalAveragePooling1D()(layers.Embedding(7, 4, mask_zero=mask_zero)(tokens))
    output = layers.Dense(3, activation="softmax")(layers.Concatenate()([pooled, numbers]))
    model = keras.Model([tokens, numbers], output)
    x = [labels(7, 40, 5), floats(40, 3)]
    loss = "sparse_categorical_crossentropy"
    return train(model, optimizers.Adagrad(0.1), x, labels(3, 40), 4, loss)


def masked_sequence_loss():
    model = keras.Sequential(
        [keras.Input((5,), dtype="int32"), layers.Embedding(4, 3, mask_zero=True), layers.Dense(2)]
    )
    return train(model, optimizers.SGD(0.1), labels(4, 30, 5), floats(30, 5, 2), 3)


def fit_with_class_weights():
    model = with_known_weights(mlp(3, outputs=3))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile("adam", loss, metrics=["accuracy"], weighted_metrics=["accuracy"])
    x, y = floats(100, 3), labels(3, 100)
    weights = {0: 3.0, 2: 0.5}
    history = model.fit(x, y, 16, 2, 0, validation_split=0.2, class_weight=weights).history
    last = model.train_on_batch(x[:16], y[:16], class_weight=weights, return_dict=True)
    return history, last, model.predict(x[:20], verbose=0)


def fit_two_outputs():
    x = keras.Input((3,), name="x")
    outputs = {"a": layers.Dense(1, name="a")(x), "b": layers.Dense(1, "sigmoid", name="b")(x)}
    model = with_known_weights(keras.Model({"x": x}, outputs))
    losses = {"a": "mae", "b": "binary_crossentropy"}
    model.compile(
        "sgd", losses, {"a": 0.3, "b": 2.0}, metrics={"b": [keras.metrics.AUC(name="auc")]}
    )
    data = {"x": floats(40, 3)}, {"a": floats(40, 1), "b": labels(2, 40, 1)}
    history = model.fit(*data, 16, 2, 0, shuffle=False, sample_weight=fractions(40)).history
    return history, model.evaluate(*data, batch_size=16, verbose=0)


def fit_one_batch_at_a_time():
    model = with_known_weights(mlp(3))
    model.compile("adam", "mse", metrics=["mae"])
    seen = []
    for seed in range(4):
        x = floats(1, 3, seed=seed)
        fitted = model.fit(x, model.predict(x, verbose=0) + 1, verbose=0)
        seen.append((fitted.history, fitted.epoch, fitted.params, model.get_metrics_result()))
    return seen, model.get_weights()


def fit_with_a_short_last_group():
    model = with_known_weights(mlp(3))
    model.compile("adam", "mse", steps_per_execution=4)
    watching = keras.callbacks.LambdaCallback(on_train_batch_end=lambda batch, logs: None)
    history = model.fit(floats(40, 3), floats(40, 2, seed=1), 8, 3, 0, [watching]).history
    return history, model.get_weights()


CASES |= {
    "layer-embedding": partial(embeddings, mask_zero=False),
    "layer-masked_embedding": partial(embeddings, mask_zero=True),
    "masked_sequence_loss": masked_sequence_loss,
    "fit_with_class_weights": fit_with_class_weights,
    "fit_two_outputs": fit_two_outputs,
    "fit_with_a_short_last_group": fit_with_a_short_last_group,
    "fit_one_batch_at_a_time": fit_one_batch_at_a_time,
}
