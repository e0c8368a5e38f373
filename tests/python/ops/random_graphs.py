"""Seeded random programs that run alike on NumPy and on plait."""

import warnings

import numpy as np

import plait
from plait import _core

# A step is kept only if NumPy can run it at each of these batch sizes. The last is a prime above
# every fixed size, so that shapes which are equal there are equal at any batch size.
PROBES = (1, 2, 7, 101)
MOST_ELEMENTS = 101 * 48
TABLE_ROWS = 6


def relu(m, x):
    return np.maximum(x, 0) if m is np else _core.nn.relu(x)


def scaled_sum(m, x, axis=None, keepdims=False):
    """Values stay near 1 at any batch size, so that one tolerance serves for all."""
    count = x.size if axis is None else x.shape[axis]
    return m.sum(x, axis=axis, keepdims=keepdims) / (count + 1)


UNARY = [
    relu,
    lambda m, x: m.tanh(x),
    lambda m, x: m.sin(x) * 0.5 + 0.25,
    lambda m, x: m.exp(-m.square(x)),
    lambda m, x: m.sqrt(x * x + 1),
    lambda m, x: -x,
]
BINARY = [
    lambda m, a, b: a + b,
    lambda m, a, b: a - b * 0.5,
    lambda m, a, b: m.tanh(a) * b,
    lambda m, a, b: a / (b * b + 1),
    lambda m, a, b: m.where(a > 0.3, b, a * 0.5),
]


class Program:
    """Steps, each a function of the module, the values so far, the weights and the ids."""

    def __init__(self, seed, dtype):
        self.rng = np.random.default_rng(seed)
        self.dtype = dtype
        self.widths = [self.pick([1, 3, 4, 8]), self.pick([1, 2, 4])]
        self.weights = []
        self.steps = []
        self.needs_rows = False
        self.unused = {0, 1}
        self.probes = {batch: self.inputs(batch)[:2] for batch in (0, *PROBES)}
        kinds = [self.unary, self.binary, self.dense] * 3 + [
            self.reduction,
            self.centring,
            self.reshaping,
            self.transposing,
            self.slicing,
            self.joining,
            self.lookup,
            self.product,
        ]
        length = self.rng.integers(3, 14)
        while len(self.steps) < length or not self.weights:
            self.try_step(self.pick(kinds))
        self.shown = [int(i) for i in self.rng.integers(2, length + 2, self.rng.integers(3))]
        self.tracked = int(self.rng.integers(length + 2))
        self.wants_input_gradient = self.rng.random() < 0.3

    def inputs(self, batch):
        rng = np.random.default_rng(batch)
        floats = [rng.uniform(-1, 1, (batch, width)).astype(self.dtype) for width in self.widths]
        return [*floats, rng.integers(-TABLE_ROWS, TABLE_ROWS, batch)]

    def forward(self, m, weights, x, y, ids):
        """A loss that every step bears on, and all the values."""
        values = [x, y]
        for step in self.steps:
            values.append(step(m, values, weights, ids))
        return sum(scaled_sum(m, m.square(values[i] - 0.5)) for i in sorted(self.unused)), values

    def trainer(self):
        """Variables, and a function that takes one step of gradient descent on them."""
        weights = [plait.Variable(weight) for weight in self.weights]
        total = plait.Variable(0, trainable=False, dtype=self.dtype)

        def step(x, y, ids):
            with plait.GradientTape() as tape:
                tape.watch(x)
                loss, values = self.forward(plait, weights, x, y, ids)
            gradients = tape.gradient(loss, weights + [x] * int(self.wants_input_gradient))
            before = total.value()
            total.assign(before * 0.5 + scaled_sum(plait, values[self.tracked]))
            for weight, gradient in zip(weights, gradients, strict=False):
                weight.assign_sub(0.05 * gradient)
            return [
                loss,
                *(values[i] for i in self.shown),
                total - before,
                *gradients[len(weights) :],
            ]

        return [*weights, total], step

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def operand(self):
        """Mostly a recent value, which makes for long chains."""
        count = len(self.steps) + 2
        index = max(count - int(self.rng.geometric(0.5)), 0)
        self.operands.append(index)
        return index, self.probes[PROBES[-1]][index].shape

    def weight(self, *shape):
        self.weights.append((self.rng.normal(size=shape) / np.sqrt(shape[0])).astype(self.dtype))
        return len(self.weights) - 1

    def try_step(self, kind):
        self.operands = []
        weight_count = len(self.weights)
        step = kind(*self.operand())
        results = {batch: self.attempt(step, batch) for batch in self.probes} if step else {}
        if any(results.get(batch) is None for batch in PROBES):
            del self.weights[weight_count:]
            return
        if results.get(0) is None:
            self.needs_rows = True
            self.probes.pop(0, None)
        for batch, values in self.probes.items():
            values.append(results[batch])
        self.unused = self.unused - set(self.operands) | {len(self.steps) + 2}
        self.steps.append(step)

    def attempt(self, step, batch):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                result = step(np, self.probes[batch], self.weights, self.inputs(batch)[2])
        except (ValueError, IndexError, RuntimeWarning):
            return None
        return result if result.size <= MOST_ELEMENTS and result.ndim <= 3 else None

    # Each kind of step takes a value's index and shape, and gives None if it does not suit.

    def unary(self, i, shape):
        fn = self.pick(UNARY)
        return lambda m, v, w, ids: fn(m, v[i])

    def binary(self, i, shape):
        fn, (j, _) = self.pick(BINARY), self.operand()
        return lambda m, v, w, ids: fn(m, v[i], v[j])

    def dense(self, i, shape):
        if not shape or shape[-1] > 48:
            return None
        width = self.pick([1, 2, 4, 8, 17, 33])
        kernel, bias, fn = self.weight(shape[-1], width), self.weight(width), self.pick(UNARY[:2])
        return lambda m, v, w, ids: fn(m, v[i] @ w[kernel] + w[bias])

    def reduction(self, i, shape):
        axis, keepdims = self.pick([None, *range(len(shape))]), self.pick([False, True])
        name = self.pick(["sum", "sum", "mean", "max", "min"])
        if name == "sum":
            return lambda m, v, w, ids: scaled_sum(m, v[i], axis, keepdims)
        return lambda m, v, w, ids: getattr(m, name)(v[i], axis=axis, keepdims=keepdims)

    def centring(self, i, shape):
        axis = self.pick([None, *range(len(shape))])
        return lambda m, v, w, ids: v[i] - scaled_sum(m, v[i], axis, keepdims=True)

    def reshaping(self, i, shape):
        if not shape or shape[-1] > 48:
            return lambda m, v, w, ids: m.reshape(v[i], (-1, 1))
        part = self.pick([size for size in range(1, shape[-1] + 1) if shape[-1] % size == 0])
        if self.pick([False, True]):
            return lambda m, v, w, ids: m.reshape(v[i], (-1, part))
        return lambda m, v, w, ids: m.reshape(v[i], (*v[i].shape[:-1], shape[-1] // part, part))

    def transposing(self, i, shape):
        order = tuple(self.rng.permutation(len(shape)))
        return lambda m, v, w, ids: m.transpose(v[i], order)

    def slicing(self, i, shape):
        cuts = np.s_[:, :, :, 1:, ::-1, ::2]
        key = tuple(self.pick(cuts) if size > 1 else slice(None) for size in shape)
        return (lambda m, v, w, ids: v[i][key]) if shape else None

    def joining(self, i, shape):
        axis, (j, _) = self.pick([0, -1, -1]), self.operand()
        return lambda m, v, w, ids: m.concatenate([v[i], v[j]], axis=axis)

    def lookup(self, i, shape):
        if not shape or shape[-1] > 48:
            return None
        if self.pick([False, True]):
            columns = self.rng.integers(0, shape[-1], 3)
            return lambda m, v, w, ids: m.take(v[i], columns, axis=-1)
        table = self.weight(TABLE_ROWS, shape[-1])
        return lambda m, v, w, ids: v[i] + m.take(w[table], ids, axis=0)

    def product(self, i, shape):
        j, other = self.operand()
        if len(shape) != 2 or len(other) != 2:
            return None
        return lambda m, v, w, ids: v[i].T @ v[j] / (v[i].shape[0] + 1)
