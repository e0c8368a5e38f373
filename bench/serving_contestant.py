"""One process of the serving race: converts a model, or times one contestant on it.

    serving_contestant.py convert MODEL BATCH STEM
    serving_contestant.py measure CONTESTANT STEM SECONDS

STEM.keras, STEM.onnx and STEM.tflite hold the model, and STEM.npz an input and Keras's answer.
"""

import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from serving_models import MODELS

THREADS = len(os.sched_getaffinity(0))
Predict = Callable[[np.ndarray], Any]


def convert(name: str, batch: str, stem: str) -> None:
    import keras

    keras.utils.set_random_seed(0)
    model = MODELS[name](keras, int(batch))
    rng = np.random.default_rng(0)
    x = rng.random(model.input_shape, dtype=np.float32)
    # Fresh statistics would let activations vanish, and any answer would then look right.
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(rng.random(x.shape, dtype=np.float32), training=True)
    model.save(f"{stem}.keras")
    signature = [keras.InputSpec(shape=x.shape, dtype="float32")]
    for kind, suffix in (("onnx", "onnx"), ("litert", "tflite")):
        model.export(f"{stem}.{suffix}", format=kind, input_signature=signature, verbose=False)
    # Last, since this file says that the others are whole.
    np.savez(f"{stem}.npz", x=x, y=np.asarray(model(x)))


def load_plait(keras: ModuleType, stem: str) -> Predict:
    predict: Predict = keras.saving.load_model(f"{stem}.keras").predict_on_batch
    return predict


def load_onnxruntime(ort: ModuleType, stem: str) -> Predict:
    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = ort.InferenceSession(f"{stem}.onnx", options, ["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda x: session.run(None, {name: x})[0]


def load_openvino(ov: ModuleType, stem: str) -> Predict:
    # Left alone it computes in bfloat16 where the CPU can.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS}
    request = ov.Core().compile_model(f"{stem}.onnx", "CPU", settings).create_infer_request()
    return lambda x: request.infer([x], share_inputs=True)[0]


def load_litert(interpreter: ModuleType, stem: str) -> Predict:
    model = interpreter.Interpreter(f"{stem}.tflite", num_threads=THREADS)
    model.allocate_tensors()
    first, last = model.get_input_details()[0]["index"], model.get_output_details()[0]["index"]

    def predict(x: np.ndarray) -> Any:
        model.set_tensor(first, x)
        model.invoke()
        return model.get_tensor(last)

    return predict


# name: (the module that it imports, how it loads a model)
CONTESTANTS = {
    "plait": ("keras", load_plait),
    "onnxruntime": ("onnxruntime", load_onnxruntime),
    "openvino": ("openvino", load_openvino),
    "litert": ("ai_edge_litert.interpreter", load_litert),
}


def peak_mib() -> float:
    """`ru_maxrss` would start from the peak of the process that started this one."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def measure(contestant: str, stem: str, seconds: str) -> None:
    x, y = np.load(f"{stem}.npz").values()
    module, load = CONTESTANTS[contestant]
    began = time.perf_counter()
    library = importlib.import_module(module)
    imported = time.perf_counter()
    predict = load(library, stem)
    answer = predict(x)
    answered = time.perf_counter()
    error = np.abs(answer - y).max() / np.abs(y).max()
    if not error < 1e-2:
        sys.exit(f"its answer is off by {error:.0e}")
    del answer
    times, deadline = [], time.perf_counter() + float(seconds)
    while (start := time.perf_counter()) < deadline:
        predict(x)
        times.append(time.perf_counter() - start)
    peak = peak_mib()
    figures = {
        "ms": 1e3 * statistics.median(times),
        "peak_mib": peak,
        "first_answer_s": answered - imported,
        "import_s": imported - began,
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    {"convert": convert, "measure": measure}[sys.argv[1]](*sys.argv[2:])
