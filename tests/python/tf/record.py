"""Records what TensorFlow gives for `recorded_ops.py` and `recorded_programs.py`.

Run it with a Python that has the current TensorFlow. The tests need only the recording.
"""

import functools
import json
import os
import tempfile
from pathlib import Path

import recorded_ops

RECORDING = Path(__file__).with_name("recording.jsonl")


@functools.cache
def recording():
    """For an expression: the name of an error, or its results and its gradients."""
    return dict(map(json.loads, RECORDING.read_text().splitlines()))


def _answer(tf, expression, operands):
    try:
        results, _ = recorded_ops.evaluate(tf, expression, operands, differentiate=False)
    except Exception as error:
        return type(error).__name__
    try:
        _, slopes = recorded_ops.evaluate(tf, expression, operands, differentiate=True)
    except (LookupError, NotImplementedError, tf.errors.OpError):
        slopes = []
    return [list(map(recorded_ops.encode, each)) for each in (results, slopes)]


def _entries():
    # oneDNN's kernels differ from TensorFlow's own on edge arguments.
    os.environ.update(KERAS_BACKEND="tensorflow", TF_ENABLE_ONEDNN_OPTS="0")
    import recorded_programs
    import tensorflow as tf

    yield "version", tf.__version__
    operands = {name: tf.constant(value) for name, value in recorded_ops.OPERANDS.items()}
    for expression in recorded_ops.EXPRESSIONS:
        yield expression, _answer(tf, expression, operands)
    for name, program in recorded_programs.PROGRAMS.items():
        with tempfile.TemporaryDirectory() as folder:
            yield name, program(folder)


if __name__ == "__main__":
    lines = [json.dumps(entry, separators=(",", ":")) + "\n" for entry in _entries()]
    RECORDING.write_text("".join(lines))
