"""Checks networks of `keras.applications` against JAX, with the same random weights.

python conformance/applications.py [NAME ...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

NAMES = ("ResNet50", "MobileNetV2", "EfficientNetB0", "ConvNeXtTiny")
TOLERANCE = 1e-3
SIZE, ROWS, CLASSES = 64, 8, 10


def record(name: str, path: str) -> None:
    """Runs on whichever backend the environment names."""
    import keras

    options = {"classifier_activation": None, "input_shape": (SIZE, SIZE, 3), "classes": CLASSES}
    model = getattr(keras.applications, name)(weights=None, **options)
    random = np.random.default_rng(0)
    for weight in model.weights:
        if weight.name == "kernel":
            inputs = np.prod(
                weight.shape[: -2 if "dw" in weight.path or "depthwise" in weight.path else -1]
            )
            weight.assign(random.normal(0, inputs**-0.5, weight.shape))
        elif weight.trainable:
            weight.assign(np.asarray(weight) + random.normal(0, 0.05, weight.shape))
    # The backends draw different random numbers.
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.Dropout):
            layer.rate = 0.0
    x = random.uniform(0, 255, (ROWS, SIZE, SIZE, 3)).astype("float32")
    y = random.integers(0, CLASSES, ROWS)
    scores = model.predict_on_batch(x)
    model.compile(keras.optimizers.SGD(1e-3), keras.losses.SparseCategoricalCrossentropy(True))
    loss = model.train_on_batch(x, y)
    np.savez(path, predictions=scores, loss=loss, after_the_step=model.predict_on_batch(x))


def differences(name: str, folder: Path) -> dict[str, float]:
    """Relative to the largest of JAX's values."""
    results = []
    for backend in ("plait", "jax"):
        path = folder / f"{backend}.npz"
        command = [sys.executable, __file__, "--record", name, str(path)]
        subprocess.run(command, env=os.environ | {"KERAS_BACKEND": backend}, check=True)
        results.append(dict(np.load(path)))
    ours, theirs = results
    return {key: np.abs(ours[key] - theirs[key]).max() / np.abs(theirs[key]).max() for key in ours}


def main() -> None:
    if sys.argv[1:2] == ["--record"]:
        return record(*sys.argv[2:])
    agree = True
    for name in sys.argv[1:] or NAMES:
        with tempfile.TemporaryDirectory() as folder:
            found = differences(name, Path(folder))
        print(
            f"{name:16}",
            "  ".join(f"{key} {value:.1e}" for key, value in found.items()),
            flush=True,
        )
        agree &= found["predictions"] <= TOLERANCE and found["loss"] <= TOLERANCE
    sys.exit(0 if agree else f"Some differ from JAX by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
