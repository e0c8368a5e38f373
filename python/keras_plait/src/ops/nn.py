"""`keras.ops.nn`."""

from typing import Any

import ml_dtypes
from keras.src.backend.common import standardize_dtype
from keras.src.backend.config import epsilon as fuzz

import plait
from keras_plait.src import logits
from keras_plait.src.conversion import convert_to_tensor, on_tensor
from keras_plait.src.ops import windows
from keras_plait.src.unsupported import missing_from, refuse
from plait import Tensor, nn

__getattr__ = missing_from("keras.ops.nn")

adaptive_average_pool = windows.adaptive_average_pool
adaptive_max_pool = windows.adaptive_max_pool
average_pool = windows.average_pool
conv = windows.conv
conv_transpose = windows.conv_transpose
depthwise_conv = windows.depthwise_conv
max_pool = windows.max_pool
separable_conv = windows.separable_conv

depth_to_space = on_tensor(nn.depth_to_space)
fold = on_tensor(nn.fold)
space_to_depth = on_tensor(nn.space_to_depth)

celu = on_tensor(nn.celu)
elu = on_tensor(nn.elu)
gelu = on_tensor(nn.gelu)
glu = on_tensor(nn.glu)
hard_shrink = on_tensor(nn.hard_shrink)
hard_sigmoid = on_tensor(nn.hard_sigmoid)
hard_silu = on_tensor(nn.hard_silu)
hard_tanh = on_tensor(nn.hard_tanh)
leaky_relu = on_tensor(nn.leaky_relu)
log_sigmoid = on_tensor(nn.log_sigmoid)
log_softmax = on_tensor(nn.log_softmax)
relu = on_tensor(nn.relu)
relu6 = on_tensor(nn.relu6)
selu = on_tensor(nn.selu)
silu = on_tensor(nn.silu)
soft_shrink = on_tensor(nn.soft_shrink)
softplus = on_tensor(nn.softplus)
softsign = on_tensor(nn.softsign)
sparse_plus = on_tensor(nn.sparse_plus)
sparse_sigmoid = on_tensor(nn.sparse_sigmoid)
sparsemax = on_tensor(nn.sparsemax)
squareplus = on_tensor(nn.squareplus)
tanh = on_tensor(plait.tanh)
tanh_shrink = on_tensor(nn.tanh_shrink)
threshold = on_tensor(nn.threshold)


def sigmoid(x: Any) -> Tensor:
    scores = convert_to_tensor(x)
    return logits.remember(nn.sigmoid(scores), scores, logits.SIGMOID)


def softmax(x: Any, axis: Any = -1) -> Tensor:
    scores = convert_to_tensor(x)
    result = nn.softmax(scores, axis)
    if not isinstance(axis, int) or not scores.ndim:
        return result
    return logits.remember(result, scores, axis % scores.ndim)


def dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    bias: Any = None,
    mask: Any = None,
    scale: Any = None,
    is_causal: bool = False,
    flash_attention: bool | None = None,
    attn_logits_soft_cap: float | None = None,
) -> Tensor:
    if flash_attention:
        raise ValueError(
            "Flash attention is not supported as an option in plait, which chooses the kernel. "
            "Leave out flash_attention=True."
        )
    query, key, value = map(convert_to_tensor, (query, key, value))
    return nn.dot_product_attention(
        query, key, value, bias, mask, scale, is_causal, attn_logits_soft_cap
    )


def one_hot(
    x: Any, num_classes: Any, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> Tensor:
    if sparse:
        refuse("sparse tensors")
    return nn.one_hot(convert_to_tensor(x), num_classes, axis, standardize_dtype(dtype))


def multi_hot(
    x: Any, num_classes: Any, axis: int = -1, dtype: Any = None, sparse: bool = False
) -> Tensor:
    labels = convert_to_tensor(x, "int32")
    return plait.max(one_hot(labels, num_classes, axis, dtype, sparse), 1 if labels.ndim > 1 else 0)


def _scores(output: Any, from_logits: bool, axis: int | None) -> tuple[Tensor, bool]:
    """What to take a crossentropy of, and whether that is logits. A binary one has no `axis`."""
    given = convert_to_tensor(output)
    if from_logits or (axis is not None and not -given.ndim <= axis < given.ndim):
        return given, from_logits
    found = logits.recall(given, logits.SIGMOID if axis is None else axis % given.ndim)
    return (given, False) if found is None else (found, True)


def binary_crossentropy(target: Any, output: Any, from_logits: bool = False) -> Tensor:
    return nn.binary_crossentropy(target, *_scores(output, from_logits, None), fuzz())


def categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Tensor:
    scores, are_logits = _scores(output, from_logits, axis)
    if are_logits and not from_logits:
        # A class that was ruled out with -inf would give 0 * inf.
        lowest = ml_dtypes.finfo(scores.dtype).min  # type: ignore[no-untyped-call]
        scores = plait.maximum(scores, float(lowest))
    return nn.categorical_crossentropy(target, scores, are_logits, axis, fuzz())


def sparse_categorical_crossentropy(
    target: Any, output: Any, from_logits: bool = False, axis: int = -1
) -> Tensor:
    scores, are_logits = _scores(output, from_logits, axis)
    return nn.sparse_categorical_crossentropy(target, scores, are_logits, axis, fuzz())


def moments(
    x: Any, axes: Any, keepdims: bool = False, synchronized: bool = False
) -> tuple[Tensor, Tensor]:
    if synchronized and plait.distributed.size() > 1:
        refuse("synchronized moments on several ranks")
    mean, variance = nn.moments(convert_to_tensor(x), axes, keepdims)
    # Keras saturates a variance that float16 cannot hold.
    return mean, plait.minimum(variance, 65504) if variance.dtype == "float16" else variance


def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    axis: int,
    offset: Any = None,
    scale: Any = None,
    epsilon: float = 1e-3,
) -> Tensor:
    return nn.batch_normalization(
        convert_to_tensor(x), mean, variance, axis, offset, scale, epsilon
    )


def layer_normalization(x: Any, gamma: Any, beta: Any, axis: Any, epsilon: float) -> Tensor:
    return nn.layer_normalization(x, gamma, beta, axis, epsilon)


def rms_normalization(x: Any, scale: Any, axis: Any, epsilon: float) -> Tensor:
    return nn.rms_normalization(x, scale, axis, epsilon)


def unfold(
    input: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    return nn.unfold(convert_to_tensor(input), kernel_size, dilation, padding, stride)


def ctc_loss(
    target: Any, output: Any, target_length: Any, output_length: Any, mask_index: int = 0
) -> Tensor:
    return nn.ctc_loss(target, convert_to_tensor(output), target_length, output_length, mask_index)


def ctc_decode(
    inputs: Any,
    sequence_lengths: Any,
    strategy: str = "greedy",
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
    mask_index: int | None = 0,
) -> tuple[Tensor, Tensor]:
    scores, blank = convert_to_tensor(inputs), -1 if mask_index is None else mask_index
    return nn.ctc_decode(
        scores, sequence_lengths, strategy, beam_width, top_paths, merge_repeated, blank
    )


def psnr(x1: Any, x2: Any, max_val: Any) -> Tensor:
    return nn.psnr(convert_to_tensor(x1), convert_to_tensor(x2), max_val)
