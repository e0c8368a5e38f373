"""`tf.nn`."""

from typing import Any

import plait
from plait import Tensor, nn
from plait._core import as_operand
from plait.tf import _names, _seeds
from plait.tf._op import op
from plait.tf.math import in_top_k, l2_normalize, log_softmax, sigmoid, softmax, tanh, top_k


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
    return nn.selu(features)


@op
def gelu(features: Any, approximate: bool = False) -> Tensor:
    return nn.gelu(features, approximate)


@op
def leaky_relu(features: Any, alpha: Any = 0.2) -> Tensor:
    return nn.leaky_relu(features, alpha)


@op
def silu(features: Any) -> Tensor:
    return nn.silu(features)


swish = silu


@op
def softplus(features: Any) -> Tensor:
    return nn.softplus(features)


@op
def softsign(features: Any) -> Tensor:
    return nn.softsign(features)


@op
def bias_add(value: Any, bias: Any) -> Tensor:
    return plait.add(value, bias)


@op
def dropout(x: Any, rate: Any, noise_shape: Any = None, seed: int | None = None) -> Tensor:
    return plait.random.dropout(_seeds.next_key(seed), x, float(rate), noise_shape)


@op
def embedding_lookup(params: Any, ids: Any) -> Tensor:
    return plait.take(params, ids, 0)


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


@op
def sigmoid_cross_entropy_with_logits(labels: Any, logits: Any) -> Tensor:
    return nn.binary_crossentropy(labels, logits, from_logits=True)


@op
def softmax_cross_entropy_with_logits(labels: Any, logits: Any, axis: int = -1) -> Tensor:
    scores = as_operand(logits)
    return nn.categorical_crossentropy(plait.astype(labels, scores.dtype), scores, True, axis)


@op
def sparse_softmax_cross_entropy_with_logits(labels: Any, logits: Any) -> Tensor:
    return nn.sparse_categorical_crossentropy(labels, logits, from_logits=True)


__all__ = [
    "batch_normalization",
    "bias_add",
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
]
__getattr__ = _names.fallback(globals())
