"""The workloads of workloads.py in PyTorch without Keras, written for speed.

python plain_torch.py ragged_batches --jit on     # on: torch.compile
"""

import itertools

import numpy as np
import stopwatch
import torch
from torch import nn, optim
from torch.nn import functional as F

rng = np.random.default_rng(0)


def mlp(inputs, widths, outputs):
    stack = []
    for width in widths:
        stack += [nn.Linear(inputs, width), nn.ReLU(inplace=True)]
        inputs = width
    return nn.Sequential(*stack, nn.Linear(inputs, outputs))


def trainer(model, optimizer, loss, jit, dynamic=False):
    def forward(x, y):
        return loss(model(x), y)

    forward = torch.compile(forward, dynamic=dynamic) if jit else forward

    def step(x, y):
        optimizer.zero_grad()
        value = forward(x, y)
        value.backward()
        optimizer.step()
        return value.item()

    return step


def classify(model, optimizer, jit, x, y, batch):
    step = trainer(model, optimizer, F.cross_entropy, jit)
    batches = itertools.cycle(zip(x.split(batch), y.split(batch), strict=True))
    return lambda: (step(*next(batches)), 1)


def adam(model, rate=1e-3):
    return optim.Adam(model.parameters(), rate, fused=True)


def inference(function, jit, x):
    function = torch.compile(function) if jit else function

    @torch.inference_mode()
    def call():
        return float(function(torch.from_numpy(x)).numpy()[0, 0]), 1

    return call


def deep_mlp(jit):
    stack = [nn.Flatten()]
    for inputs in [784] + 19 * [4096]:
        stack += [nn.Linear(inputs, 4096), nn.BatchNorm1d(4096), nn.ReLU(inplace=True)]
    model = nn.Sequential(*stack, nn.Linear(4096, 10))
    sgd = optim.SGD(model.parameters(), 0.01, fused=True)
    return classify(model, sgd, jit, torch.rand(256, 28, 28, 1), torch.randint(10, (256,)), 64)


def ragged_batches(jit):
    model = mlp(2, (64, 128, 128), 2)
    step = trainer(model, adam(model, 1e-4), F.mse_loss, jit, dynamic=True)
    x = torch.rand(100_000, 2)
    y = 2 * x

    def call():
        rows = int(rng.integers(10_000, 100_000))
        return step(x[:rows], y[:rows]), rows / 55_000

    return call


def tabular(jit):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(400_000, 32, sparse=True)
            hidden = [(nn.Linear(n, 64), nn.ReLU(), nn.Dropout(0.4)) for n in (141, 64)]
            self.head = nn.Sequential(*itertools.chain(*hidden), nn.Linear(64, 1000))

        def forward(self, x):
            return self.head(torch.cat([self.table(x[:, :4].long()).flatten(1), x[:, 4:]], 1))

    model, rows = Model(), 25_600
    ids = torch.randint(100_000, (rows, 4)) + 100_000 * torch.arange(4)
    x = torch.cat([ids.float(), torch.rand(rows, 13)], 1)
    adagrad = optim.Adagrad(model.parameters(), 1e-3, initial_accumulator_value=0.1)
    return classify(model, adagrad, jit, x, torch.randint(1000, (rows,)), 256)


def small_fit(jit):
    model = mlp(20, (64, 64), 10)
    x, y = torch.rand(32_000, 20), torch.randint(10, (32_000,))
    return classify(model, adam(model), jit, x, y, 32)


def top_k(jit):
    model = mlp(4, (64,), 10_000)
    return inference(lambda x: model(x).topk(20).indices, jit, rng.random((200, 4), np.float32))


def predict_one(jit):
    return inference(mlp(8, (64, 64), 4), jit, rng.random((1, 8), np.float32))


def convnet(jit):
    stack = []
    for inputs, filters in ((1, 32), (32, 64)):
        stack += [nn.Conv2d(inputs, filters, 3), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    model = nn.Sequential(*stack, nn.Flatten(), nn.Dropout(0.5), nn.Linear(1600, 10))
    model = model.to(memory_format=torch.channels_last)
    x = torch.rand(512, 28, 28, 1).permute(0, 3, 1, 2)
    return classify(model, adam(model), jit, x, torch.randint(10, (512,)), 128)


def lstm(jit):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.head = nn.Embedding(10_000, 64), nn.Linear(128, 2)
            self.cell = nn.LSTM(64, 128, batch_first=True)

        def forward(self, tokens):
            return self.head(self.cell(self.table(tokens))[0][:, -1])

    model, x = Model(), torch.randint(10_000, (256, 80))
    return classify(model, adam(model), jit, x, torch.randint(2, (256,)), 64)


def transformer(jit):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            block = nn.TransformerEncoderLayer(128, 4, 512, 0.0, "gelu", batch_first=True)
            self.table, self.head = nn.Embedding(10_000, 128), nn.Linear(128, 2)
            self.blocks = nn.TransformerEncoder(block, 2)

        def forward(self, tokens):
            return self.head(self.blocks(self.table(tokens)).mean(1))

    model, x = Model(), torch.randint(10_000, (128, 128))
    return classify(model, adam(model), jit, x, torch.randint(2, (128,)), 32)


if __name__ == "__main__":
    torch.manual_seed(0)
    stopwatch.main(globals())
