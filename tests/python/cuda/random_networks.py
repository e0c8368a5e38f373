"""Seeded training steps of odd widths, made of all that a GPU's fused loop can hold."""

import numpy as np

import plait

WIDTHS = (1, 3, 8, 13, 24, 37, 64, 150)
WORDS = 11


class Network:
    """`Network(seed).step(*inputs(rows))` trains it. Variables lie on the current device."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.length = self.pick((None, None, 3))
        self.features = width = self.pick(WIDTHS[:-1])
        self.variables = []
        self.layers = []
        kinds = (self.dense,) * 4 + (self.normalise, self.embed, self.gate, self.centre, self.mask)
        for _ in range(self.rng.integers(2, 6)):
            width = self.pick(kinds)(width)
        self.classes = self.dense(width, self.pick((2, 7, 40)))
        self.classifies = self.pick((True, False))
        self.momenta = [plait.Variable(plait.zeros_like(v)) for v in self.variables]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def weight(self, *shape):
        values = self.rng.normal(size=shape) / np.sqrt(shape[0])
        self.variables.append(plait.Variable(values.astype("float32")))
        return len(self.variables) - 1

    def dense(self, width, out=None):
        activation = (lambda x: x) if out else self.pick((plait.tanh, plait.nn.relu, plait.sin))
        out = out or self.pick(WIDTHS)
        kernel, bias = self.weight(width, out), self.weight(out)
        self.layers.append(lambda x, w, ids: activation(x @ w[kernel] + w[bias]))
        return out

    def normalise(self, width):
        gain = self.weight(width)

        def layer(x, w, ids):
            x = x - plait.mean(x, axis=-1, keepdims=True)
            return x / plait.sqrt(plait.mean(x * x, axis=-1, keepdims=True) + 0.5) * w[gain]

        self.layers.append(layer)
        return width

    def embed(self, width):
        out = self.pick(WIDTHS)
        table = self.weight(WORDS, out)
        self.layers.append(
            lambda x, w, ids: plait.concatenate([x, plait.take(w[table], ids, axis=0)], axis=-1)
        )
        return width + out

    def gate(self, width):
        half = max(width // 2, 1)
        self.layers.append(lambda x, w, ids: x[..., :half] * plait.tanh(x[..., ::-1][..., :half]))
        return half

    def centre(self, width):
        self.layers.append(lambda x, w, ids: x - 0.01 * plait.sum(x, axis=0) / (x.shape[0] + 1))
        return width

    def mask(self, width):
        def layer(x, w, ids):
            places = plait.reshape(plait.arange(x.size), x.shape)
            return plait.where(places % 5 == 0, 0.0, x)

        self.layers.append(layer)
        return width

    def inputs(self, rows):
        shape = (rows, self.length) if self.length else (rows,)
        x = self.rng.normal(size=(*shape, self.features)).astype("float32")
        return x, self.rng.integers(-WORDS, WORDS, shape), self.rng.integers(0, self.classes, shape)

    def loss(self, weights, x, ids, labels):
        for layer in self.layers:
            x = layer(x, weights, ids)
        if self.classifies:
            x = x - plait.max(x, axis=-1, keepdims=True)
            picked = plait.take_along_axis(x, labels[..., None], axis=-1)[..., 0]
            each = plait.log(plait.sum(plait.exp(x), axis=-1)) - picked
        else:
            each = plait.mean(x * x, axis=-1)
        return plait.sum(each) / (each.size + 1), each

    def step(self, x, ids, labels, rate):
        weights = [v.value() for v in self.variables]
        loss, each = self.loss(weights, x, ids, labels)
        gradients = plait.grad(lambda w: self.loss(w, x, ids, labels)[0])(weights)
        for variable, momentum, gradient in zip(
            self.variables, self.momenta, gradients, strict=True
        ):
            momentum.assign(0.5 * momentum + gradient)
            variable.assign_sub(rate * momentum)
        return loss, each
