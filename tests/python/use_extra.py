"""Uses what one extra is for. `make test-extras` runs it where no other extra is installed."""

import sys
import tempfile
from pathlib import Path

import plait.keras  # isort: skip

import keras
import numpy as np


def cuda():
    x = np.random.default_rng(0).normal(size=(5, 3)).astype("float32")
    with plait.device("cuda"):
        y = plait.function(lambda x: plait.tanh(x).sum(1))(x)
    assert y.device == "cuda:0"
    np.testing.assert_allclose(y, np.tanh(x).sum(1), atol=1e-5)


def onnx():
    import onnx.reference

    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, "relu")])
    x = np.random.default_rng(0).normal(size=(5, 3)).astype("float32")
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.onnx"))
        plait.export(model, path, format="onnx")
        exported = onnx.reference.ReferenceEvaluator(path)
    (y,) = exported.run(None, {exported.input_names[0]: x})
    np.testing.assert_allclose(y, model(x), atol=1e-6)


def hub():
    import keras_hub

    model = keras_hub.models.CausalLM.from_preset("hf://distilbert/distilgpt2")
    model.compile(sampler="greedy")
    text = model.generate("One, two, three,", max_length=12)
    assert text.startswith("One, two, three, four"), text


{"cuda": cuda, "hub": hub, "onnx": onnx}[sys.argv[1]]()
print(f"plait[{sys.argv[1]}] works")
