"""What `plait check` runs: a few ops for each family of kernels, errors, and training.

Sizes are odd, so that no tile or vector is full. Each case compiles few kernels, since on a first
run compiling takes most of the time.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import plait
from plait import nn

# The largest difference from the CPU, as a share of the largest value.
EQUAL = 0.0
ROUNDING = 1e-5
HALF_ROUNDING = 1e-2
TF32_ROUNDING = 3e-3
TRAINING = 1e-4
TF32_TRAINING = 1e-2

_KEY = np.array([1, 2], np.uint32)


class Case(NamedTuple):
    """`run` works on the default device, and gives a nest of results."""

    name: str
    run: Callable[[], Any]
    allowed: float
    tf32: bool = False


def _floats(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def _ints(high: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(shape).integers(0, high, shape, np.int32)


def _compiled(fn: Callable[..., Any], *arguments: np.ndarray) -> Callable[[], Any]:
    return lambda: plait.function(fn)(*arguments)


def _with_gradients(fn: Callable[..., Any], *arguments: np.ndarray) -> Callable[[], Any]:
    def both(*operands: Any) -> Any:
        def total(*xs: Any) -> Any:
            return plait.sum(plait.square(fn(*xs)))

        return fn(*operands), plait.grad(total, tuple(range(len(operands))))(*operands)

    return _compiled(both, *arguments)


def _eager() -> Any:
    x = plait.asarray(_floats(37, 19))
    return plait.exp(x)[::-1, 1::2] + 1


def _chain(x: Any, row: Any) -> Any:
    return plait.where(x > row, plait.tanh(x) * plait.exp(row), plait.log1p(x * x) - plait.erf(x))


def _integers(a: Any, b: Any) -> Any:
    return ((a - 500) // (b + 1) + (a - 500) % (b + 1)) ^ (a << 3)


def _special_values(x: Any) -> Any:
    return plait.maximum(x, 1 / x)


def _halves(x: Any) -> Any:
    return (x.astype("float16") * 3).astype("bfloat16").astype("float32")


def _reductions(x: Any) -> Any:
    return plait.sum(x, axis=0), plait.max(x, axis=1), plait.mean(x * x)


def _dense(x: Any, w: Any, bias: Any) -> Any:
    return plait.tanh(x @ w + bias)


def _convolution(x: Any, kernel: Any) -> Any:
    return nn.conv(x, kernel, strides=2, padding="same")


def _lookup(table: Any) -> Any:
    return plait.take(table, _ints(23, 61), axis=0)


def _loop(x: Any) -> Any:
    return plait.while_loop(lambda y: plait.max(y) < 100, lambda y: 2 * plait.abs(y), x)


def _bad_index() -> Any:
    """The error must arrive, the update must not, and the next call must work."""
    total = plait.Variable(np.zeros(3, np.float32))

    @plait.function
    def add_rows(table: Any, rows: Any) -> Any:
        total.assign_add(plait.sum(plait.take(table, rows, axis=0), axis=0))
        return total.value()

    table = np.arange(15, dtype=np.float32).reshape(5, 3)
    try:
        np.asarray(add_rows(table, np.array([1, 5], np.int32)))
        raised = False
    except IndexError:
        raised = True
    return raised, total.value(), add_rows(table, np.array([1, 4], np.int32))


def _training() -> Any:
    """Five steps with momentum, each on another number of rows."""
    weights = [plait.Variable(_floats(*shape) / 4) for shape in ((9, 33), (33, 5))]
    speeds = [plait.Variable(np.zeros(w.shape, np.float32)) for w in weights]

    @plait.function
    def step(x: Any, labels: Any) -> Any:
        with plait.GradientTape() as tape:
            logits = plait.tanh(x @ weights[0]) @ weights[1]
            loss = plait.mean(nn.sparse_categorical_crossentropy(labels, logits, from_logits=True))
        for weight, speed, slope in zip(weights, speeds, tape.gradient(loss, weights), strict=True):
            speed.assign(0.9 * speed + slope)
            weight.assign_sub(0.1 * speed)
        return loss

    losses = [float(step(_floats(rows, 9), _ints(5, rows))) for rows in (64, 37, 201, 90, 129)]
    return np.array(losses), weights, step.trace_count


def _in_both_modes(name: str, run: Callable[[], Any], exact: float, tf32: float) -> list[Case]:
    return [Case(f"{name}, exact", run, exact), Case(f"{name}, TF32", run, tf32, tf32=True)]


def cases() -> list[Case]:
    x, image = _floats(67, 131), _floats(3, 11, 9, 5)
    special = np.array([0, -0.0, np.nan, np.inf, -np.inf, 3], np.float32)
    dense = _with_gradients(_dense, _floats(131, 45), _floats(45, 70) / 8, _floats(70))
    convolution = _with_gradients(_convolution, image, _floats(3, 3, 5, 7))
    return [
        Case("copies and eager ops", _eager, ROUNDING),
        Case("elementwise chain", _compiled(_chain, x, _floats(131)), ROUNDING),
        Case("integers", _compiled(_integers, _ints(1000, 301), _ints(7, 301)), EQUAL),
        Case("NaN and infinity", _compiled(_special_values, special), EQUAL),
        Case("16-bit floats", _compiled(_halves, x), HALF_ROUNDING),
        Case("random bits", _compiled(lambda key: plait.random.uniform(key, (1001,)), _KEY), EQUAL),
        Case("reductions", _compiled(_reductions, x), ROUNDING),
        Case("argmax", _compiled(lambda a: plait.argmax(a, axis=1), x), EQUAL),
        Case("softmax", _compiled(nn.softmax, x), ROUNDING),
        Case("running totals", _compiled(lambda a: plait.cumsum(a, axis=1), x), ROUNDING),
        Case("gather and scatter", _with_gradients(_lookup, _floats(23, 7)), ROUNDING),
        Case("sorting", _compiled(lambda a: (plait.argsort(a), plait.top_k(a, 5)), x), EQUAL),
        Case("pooling", _with_gradients(lambda a: nn.max_pool(a, 3, 2), image), ROUNDING),
        *_in_both_modes("products", dense, ROUNDING, TF32_ROUNDING),
        *_in_both_modes("convolution", convolution, ROUNDING, TF32_ROUNDING),
        Case("a loop", _compiled(_loop, _floats(67)), EQUAL),
        Case("an index out of range", _bad_index, EQUAL),
        *_in_both_modes("five training steps", _training, TRAINING, TF32_TRAINING),
    ]
