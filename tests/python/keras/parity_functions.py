"""Activations, losses and metrics on any backend. Each case gives a nest of numbers to compare."""

from functools import partial

import keras
import numpy as np
from keras import losses, metrics, ops
from keras_support import floats, fractions, labels

CASES = {}

# Every kink is among these, and so are values that overflow a careless exp.
POINTS = np.float32([[-100, -6, -3, -1, -0.5, 0], [0.3, 0.5, 1, 3, 6, 100]])


def activation(function):
    def weighted(x):
        y = function(x)
        return y * fractions(*y.shape)

    return function(ops.convert_to_tensor(POINTS)), ops.grad(weighted)(POINTS)


ACTIVATIONS = """celu elu gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh leaky_relu
    log_sigmoid log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax softplus softsign
    sparse_plus sparse_sigmoid sparsemax squareplus tanh tanh_shrink"""
for name in ACTIVATIONS.split():
    CASES[f"activation-{name}"] = partial(activation, getattr(keras.activations, name))
CASES["activation-approximate_gelu"] = partial(activation, partial(ops.gelu, approximate=True))
CASES["activation-threshold"] = partial(activation, lambda x: ops.threshold(x, 0.5, -2))

REAL, SCORES, WEIGHTS = floats(12, 4), floats(12, 4, seed=1), fractions(12, seed=2)
CLASSES, BITS = labels(4, 12), labels(2, 12, 4).astype(np.float32)
ONE_HOT = np.eye(4, dtype=np.float32)[CLASSES]
CHANCES = fractions(12, 4, seed=3)
SHARES = CHANCES / CHANCES.sum(1, keepdims=True)


def loss(function, target, output):
    weighted = partial(function, target, sample_weight=WEIGHTS)
    return weighted(output), ops.grad(weighted)(output)


LOSSES = [
    (losses.MeanSquaredError(reduction="mean_with_sample_weight"), REAL, SCORES),
    (losses.MeanAbsoluteError(reduction="sum"), REAL, SCORES),
    (losses.MeanAbsolutePercentageError(reduction=None), SHARES, CHANCES),
    (losses.MeanSquaredLogarithmicError(), SHARES, CHANCES),
    (losses.Huber(), REAL, SCORES),
    (losses.LogCosh(), REAL, SCORES),
    (losses.CosineSimilarity(), REAL, SCORES),
    (losses.Poisson(), BITS, CHANCES),
    (losses.KLDivergence(), ONE_HOT, SHARES),
    (losses.Hinge(), BITS, SCORES),
    (losses.SquaredHinge(), BITS, SCORES),
    (losses.CategoricalHinge(), ONE_HOT, SCORES),
    (losses.Dice(axis=1), BITS, CHANCES),
    (losses.Tversky(axis=1), BITS, CHANCES),
    (losses.BinaryCrossentropy(label_smoothing=0.1), BITS, CHANCES),
    (losses.BinaryCrossentropy(True, name="binary_logits"), BITS, 30 * SCORES * BITS[::-1]),
    (losses.BinaryFocalCrossentropy(apply_class_balancing=True), BITS, CHANCES),
    (losses.CategoricalCrossentropy(label_smoothing=0.1), ONE_HOT, CHANCES),
    (losses.CategoricalCrossentropy(True, name="categorical_logits"), ONE_HOT, 30 * SCORES),
    (losses.CategoricalFocalCrossentropy(), ONE_HOT, SHARES),
    (losses.SparseCategoricalCrossentropy(), CLASSES[:, None], CHANCES),
    (losses.SparseCategoricalCrossentropy(True, name="sparse_logits"), CLASSES, 30 * SCORES),
    (losses.SparseCategoricalCrossentropy(ignore_class=-1, name="ignoring"), CLASSES - 1, SHARES),
]
CASES |= {f"loss-{row[0].name}": partial(loss, *row) for row in LOSSES}


def metric(state, target, output):
    """Through a model, so that the metric is traced with a symbolic batch."""
    model = keras.Sequential([keras.Input((4,)), keras.layers.Identity()])
    model.compile(loss=lambda _, y: ops.sum(y, axis=-1), weighted_metrics=[state])
    return model.evaluate(output, target, 6, 0, WEIGHTS, return_dict=True)


METRICS = [
    (metrics.RootMeanSquaredError(), REAL, SCORES),
    (metrics.R2Score(), REAL, SCORES),
    (metrics.CosineSimilarity(), REAL, SCORES),
    (metrics.PearsonCorrelation(), REAL, SCORES),
    (metrics.BinaryAccuracy(), BITS, CHANCES),
    (metrics.CategoricalAccuracy(), ONE_HOT, SCORES),
    (metrics.SparseCategoricalAccuracy(), CLASSES, SCORES),
    (metrics.TopKCategoricalAccuracy(2), ONE_HOT, SCORES),
    (metrics.SparseTopKCategoricalAccuracy(2), CLASSES, SCORES),
    (metrics.Precision(name="precision"), BITS, CHANCES),
    (metrics.Precision(top_k=2, name="top_precision"), BITS, CHANCES),
    (metrics.Recall([0.2, 0.7], class_id=1, name="recall"), BITS, CHANCES),
    (metrics.PrecisionAtRecall(0.5, name="precision_at_recall"), BITS, CHANCES),
    (metrics.AUC(name="auc"), BITS, CHANCES),
    (metrics.AUC(curve="PR", multi_label=True, name="label_auc"), BITS, CHANCES),
    (metrics.F1Score("macro"), ONE_HOT, SHARES),
    (metrics.OneHotMeanIoU(4, name="iou", dtype="float32"), ONE_HOT, SHARES),
]
CASES |= {f"metric-{row[0].name}": partial(metric, *row) for row in METRICS}
