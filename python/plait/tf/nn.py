"""`tf.nn`."""

from typing import Any

import plait
from plait import Tensor, nn
from plait._core import as_operand, checked_indices, must_inline
from plait.tf import _clipping, _names, _seeds, distribute
from plait.tf._op import op
from plait.tf._windows import *  # noqa: F403
from plait.tf._windows import __all__ as _WINDOWS
from plait.tf.math import in_top_k, l2_normalize, log_softmax, sigmoid, softmax, tanh, top_k

_SELU_SCALE = 1.0507009873554805


@op
def relu(features: Any) -> Tensor:
    return nn.relu(features)


@op
def relu6(features: Any) -> Tensor:
    return nn.relu6(features)


@op
def elu(features: Any) -> Tensor:
    return nn.elu(features)


@op
def selu(features: Any) -> Tensor:
    """The slope at 0 is that to its right."""
    x = as_operand(features)
    return plait.where(x == 0, x * _SELU_SCALE, nn.selu(x)) if must_inline() else nn.selu(x)


@op
def gelu(features: Any, approximate: bool = False) -> Tensor:
    return nn.gelu(features, approximate)


@op
def leaky_relu(features: Any, alpha: Any = 0.2) -> Tensor:
    """The slope at 0 is `alpha`."""
    x = as_operand(features)
    return plait.where(x > 0, x, x * alpha)


@op
def silu(features: Any, beta: Any = None) -> Tensor:
    if beta is None:
        return nn.silu(features)
    return plait.multiply(features, nn.sigmoid(plait.multiply(features, beta)))


swish = silu


@op
def softplus(features: Any) -> Tensor:
    return nn.softplus(features)


@op
def softsign(features: Any) -> Tensor:
    return nn.softsign(features)


@op
def bias_add(value: Any, bias: Any, data_format: str | None = None) -> Tensor:
    x, offsets = as_operand(value), as_operand(bias)
    axis = 1 if (data_format or "").startswith("NC") else x.ndim - 1
    if not 0 <= axis < x.ndim or offsets.shape != (x.shape[axis],):
        raise ValueError(f"bias_add: a bias of {offsets.shape} does not suit {x.shape}.")
    return x + offsets.reshape((x.shape[axis], *[1] * (x.ndim - 1 - axis)))


@op
def dropout(x: Any, rate: Any, noise_shape: Any = None, seed: int | None = None) -> Tensor:
    if float(rate) == 1:
        raise ValueError("dropout: a rate of 1 would drop everything. It must be in [0, 1).")
    return plait.random.dropout(_seeds.next_key(seed), x, float(rate), noise_shape)


@op
def embedding_lookup(params: Any, ids: Any, max_norm: Any = None) -> Any:
    indices = checked_indices(ids)
    rows = plait.take(params, indices, 0)
    axes = list(range(indices.ndim, rows.ndim))
    return rows if max_norm is None else _clipping.clip_by_norm(rows, max_norm, axes)


@op
def l2_loss(t: Any) -> Tensor:
    return plait.sum(plait.square(t)) / 2


@op
def moments(x: Any, axes: Any, shift: None = None, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    return nn.moments(plait.asarray(x), axes, keepdims)


@op
def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any
) -> Tensor:
    y = plait.subtract(x, mean) * plait.rsqrt(plait.add(variance, variance_epsilon))
    y = y if scale is None else y * scale
    return y if offset is None else y + offset


def _check_alike(name: str, labels: Any, logits: Any) -> None:
    if (given := as_operand(labels).shape) != (wanted := as_operand(logits).shape):
        raise ValueError(f"{name}: the labels {given} must have the logits' shape {wanted}.")


@op
def sigmoid_cross_entropy_with_logits(labels: Any, logits: Any) -> Tensor:
    _check_alike("sigmoid_cross_entropy_with_logits", labels, logits)
    return nn.binary_crossentropy(labels, logits, from_logits=True)


@op
def softmax_cross_entropy_with_logits(labels: Any, logits: Any, axis: int = -1) -> Tensor:
    scores = as_operand(logits)
    targets = plait.broadcast_to(plait.astype(labels, scores.dtype), scores.shape)
    return nn.categorical_crossentropy(targets, scores, True, axis)


@op
def sparse_softmax_cross_entropy_with_logits(labels: Any, logits: Any) -> Tensor:
    return nn.sparse_categorical_crossentropy(labels, logits, from_logits=True)


@op
def weighted_cross_entropy_with_logits(labels: Any, logits: Any, pos_weight: Any) -> Any:
    _check_alike("weighted_cross_entropy_with_logits", labels, logits)
    z, x = as_operand(labels), as_operand(logits)
    return (1 - z) * nn.softplus(x) + z * pos_weight * nn.softplus(-x)


@op
def compute_average_loss(
    per_example_loss: Any, sample_weight: Any = None, global_batch_size: Any = None
) -> Tensor:
    """This replica's part of the mean over all replicas' rows."""
    losses = plait.asarray(per_example_loss)
    if global_batch_size is None:
        global_batch_size = losses.shape[0] * distribute.get_strategy().num_replicas_in_sync
    if sample_weight is not None:
        weights = plait.asarray(sample_weight, losses.dtype)
        if weights.ndim and weights.ndim == losses.ndim - 1:
            weights = weights[..., None]
        elif weights.ndim == losses.ndim + 1:
            weights = plait.squeeze(weights, -1)
        losses = losses * weights
    return plait.divide_no_nan(losses.sum(), plait.asarray(global_batch_size, losses.dtype))


@op
def scale_regularization_loss(regularization_loss: Any) -> Tensor:
    return plait.sum(regularization_loss) / distribute.get_strategy().num_replicas_in_sync


__all__ = [
    "batch_normalization",
    "bias_add",
    "compute_average_loss",
    "dropout",
    "elu",
    "embedding_lookup",
    "gelu",
    "in_top_k",
    "l2_loss",
    "l2_normalize",
    "leaky_relu",
    "log_softmax",
    "moments",
    "relu",
    "relu6",
    "scale_regularization_loss",
    "selu",
    "sigmoid",
    "sigmoid_cross_entropy_with_logits",
    "silu",
    "softmax",
    "softmax_cross_entropy_with_logits",
    "softplus",
    "softsign",
    "sparse_softmax_cross_entropy_with_logits",
    "swish",
    "tanh",
    "top_k",
    "weighted_cross_entropy_with_logits",
]
__all__ += _WINDOWS
__getattr__ = _names.fallback(globals())
