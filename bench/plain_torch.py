"""The workloads of workloads.py in PyTorch without Keras, written for speed.

python plain_torch.py ragged_batches --jit on     # on: torch.compile
"""

import contextlib
import functools
import itertools

import numpy as np
import stopwatch
import torch
from stopwatch import full
from torch import nn, optim
from torch.nn import functional as F

rng = np.random.default_rng(0)
# As in the Keras programs, the data starts on the host and each step copies its batch.
device = "cpu"
autocast = contextlib.nullcontext
compile_mode = "default"


def use_cuda_graphs():
    global compile_mode
    compile_mode = "reduce-overhead"


def use_precision(_mixed):
    global autocast
    autocast = functools.partial(torch.autocast, device, torch.bfloat16)


def mlp(inputs, widths, outputs):
    stack = []
    for width in widths:
        stack += [nn.Linear(inputs, width), nn.ReLU(inplace=True)]
        inputs = width
    return nn.Sequential(*stack, nn.Linear(inputs, outputs)).to(device)


def trainer(model, optimizer, loss, jit, dynamic=False):
    def forward(x, y):
        with autocast():
            return loss(model(x), y)

    forward = torch.compile(forward, dynamic=dynamic, mode=compile_mode) if jit else forward

    def step(x, y):
        optimizer.zero_grad()
        value = forward(x, y) if device == "cpu" else forward(x.to(device), y.to(device))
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


def as_float(function, x):
    """NumPy has no bfloat16."""
    return function(x).float()


def inference(function, jit, x):
    if autocast is not contextlib.nullcontext:
        function = autocast()(functools.partial(as_float, function))
    function = torch.compile(function, mode=compile_mode) if jit else function

    @torch.inference_mode()
    def call():
        return float(function(torch.from_numpy(x)).numpy()[0, 0]), 1

    @torch.inference_mode()
    def call_on_gpu():
        return float(function(torch.from_numpy(x).to(device)).cpu().numpy()[0, 0]), 1

    return call if device == "cpu" else call_on_gpu


def deep_mlp(jit, size=full):
    depth, width = size((20, 4096), (3, 48))
    stack = [nn.Flatten()]
    for inputs in [784] + (depth - 1) * [width]:
        stack += [nn.Linear(inputs, width), nn.BatchNorm1d(width), nn.ReLU(inplace=True)]
    model = nn.Sequential(*stack, nn.Linear(width, 10)).to(device)
    sgd = optim.SGD(model.parameters(), 0.01, fused=True)
    return classify(model, sgd, jit, torch.rand(256, 28, 28, 1), torch.randint(10, (256,)), 64)


def ragged_batches(jit, size=full):
    model = mlp(2, (64, 128, 128), 2)
    step = trainer(model, adam(model, 1e-4), F.mse_loss, jit, dynamic=True)
    most = size(100_000, 500)
    x = torch.rand(most, 2)
    y = 2 * x

    def call():
        rows = int(rng.integers(most // 10, most))
        return step(x[:rows], y[:rows]), rows / (0.55 * most)

    return call


def tabular(jit, size=full):
    table, classes, batch = size((100_000, 1000, 256), (500, 50, 32))

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding(4 * table, 32, sparse=True)
            hidden = [(nn.Linear(n, 64), nn.ReLU(), nn.Dropout(0.4)) for n in (141, 64)]
            self.head = nn.Sequential(*itertools.chain(*hidden), nn.Linear(64, classes))

        def forward(self, x):
            return self.head(torch.cat([self.table(x[:, :4].long()).flatten(1), x[:, 4:]], 1))

    model, rows = Model().to(device), batch * size(100, 2)
    ids = torch.randint(table, (rows, 4)) + table * torch.arange(4)
    x = torch.cat([ids.float(), torch.rand(rows, 13)], 1)
    adagrad = optim.Adagrad(model.parameters(), 1e-3, initial_accumulator_value=0.1)
    return classify(model, adagrad, jit, x, torch.randint(classes, (rows,)), batch)


def small_fit(jit, size=full):
    model = mlp(20, (64, 64), 10)
    rows = size(32_000, 96)
    x, y = torch.rand(rows, 20), torch.randint(10, (rows,))
    return classify(model, adam(model), jit, x, y, 32)


def top_k(jit, size=full):
    model = mlp(4, (64,), size(10_000, 300))
    rows = rng.random((size(200, 20), 4), np.float32)
    return inference(lambda x: model(x).topk(20).indices, jit, rows)


def predict_one(jit, size=full):
    return inference(mlp(8, (64, 64), 4), jit, rng.random((1, 8), np.float32))


def convnet(jit, size=full):
    side, rows, features = size((28, 512, 1600), (12, 32, 16))
    stack = []
    for inputs, filters in itertools.pairwise(size((1, 32, 64), (1, 8, 16))):
        stack += [nn.Conv2d(inputs, filters, 3), nn.ReLU(inplace=True), nn.MaxPool2d(2)]
    model = nn.Sequential(*stack, nn.Flatten(), nn.Dropout(0.5), nn.Linear(features, 10))
    model = model.to(device, memory_format=torch.channels_last)
    x = torch.rand(rows, side, side, 1).permute(0, 3, 1, 2)
    return classify(model, adam(model), jit, x, torch.randint(10, (rows,)), rows // 4)


def lstm(jit, size=full):
    words, width, length, rows = size((10_000, 128, 80, 256), (100, 16, 6, 32))

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.table, self.head = nn.Embedding(words, width // 2), nn.Linear(width, 2)
            self.cell = nn.LSTM(width // 2, width, batch_first=True)

        def forward(self, tokens):
            return self.head(self.cell(self.table(tokens))[0][:, -1])

    model, x = Model().to(device), torch.randint(words, (rows, length))
    return classify(model, adam(model), jit, x, torch.randint(2, (rows,)), rows // 4)


def transformer(jit, size=full):
    words, width, length, rows = size((10_000, 128, 128, 128), (100, 16, 12, 16))

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            block = nn.TransformerEncoderLayer(width, 4, 4 * width, 0.0, "gelu", batch_first=True)
            self.table, self.head = nn.Embedding(words, width), nn.Linear(width, 2)
            self.blocks = nn.TransformerEncoder(block, 2)

        def forward(self, tokens):
            return self.head(self.blocks(self.table(tokens)).mean(1))

    model, x = Model().to(device), torch.randint(words, (rows, length))
    return classify(model, adam(model), jit, x, torch.randint(2, (rows,)), rows // 4)


if __name__ == "__main__":
    torch.manual_seed(0)
    device = stopwatch.parse(globals()).device or device
    stopwatch.main(globals(), "torch")
