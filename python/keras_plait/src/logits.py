"""Remembers what a softmax or a sigmoid was given, for a crossentropy of its result.

A probability that has rounded to 0 or 1 has lost its gradient, and the logits have not.
"""

import plait
from plait import Tensor

# In place of a softmax's axis, which is never negative here.
SIGMOID = -1


def remember(probabilities: Tensor, logits: Tensor, axis: int) -> Tensor:
    # Keras sets the first too, but does not say which function made the probabilities.
    vars(probabilities).update(_keras_logits=logits, _logits_axis=axis)
    return probabilities


def recall(probabilities: Tensor, axis: int) -> Tensor | None:
    """The logits, if `probabilities` came from a softmax over `axis`, or from a `SIGMOID`."""
    held = vars(probabilities)
    if held.get("_logits_axis") != axis or "_keras_logits" not in held:
        return None
    return plait.asarray(held["_keras_logits"], probabilities.dtype)


def keep_if_widened(source: Tensor, result: Tensor) -> None:
    """Under mixed precision, a loss first casts the probabilities to float32."""
    held = vars(source)
    is_wider = result.dtype.kind == "f" and result.dtype.itemsize > source.dtype.itemsize
    if is_wider and "_keras_logits" in held:
        remember(result, held["_keras_logits"], held["_logits_axis"])


def without_attributes(x: Tensor) -> Tensor:
    """A trace would compute, and return, the logits and the mask that a result holds."""
    return plait.reshape(x, x.shape) if vars(x) else x


def without_logits(x: Tensor) -> Tensor:
    if "_keras_logits" not in vars(x):
        return x
    bare = without_attributes(x)
    vars(bare).update(
        {k: v for k, v in vars(x).items() if k not in ("_keras_logits", "_logits_axis")}
    )
    return bare
