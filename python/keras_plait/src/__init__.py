"""What Keras asks of a backend. It imports `layer` and `trainer` separately, later."""

import importlib

from keras_plait.src import distribution_lib, ops, random, rnn
from keras_plait.src.name_scope import name_scope
from keras_plait.src.ops.core import compute_output_spec, device_scope
from keras_plait.src.variable import Variable
from plait._internal import hooks

hooks.keras_backend = hooks.KerasBackend(
    measuring=lambda: importlib.import_module("keras_plait.measure"),
    exporting=lambda: importlib.import_module("keras_plait.exporting"),
    checkpointing=lambda: importlib.import_module("keras_plait.checkpointing"),
    global_generator=random.global_generator,
    set_global_generator=random.set_global_generator,
)

# True would make Keras hand every batch's callbacks to a thread pool, at ten times the cost.
IS_THREAD_SAFE = False
SUPPORTS_COMPLEX_DTYPES = False
SUPPORTS_GRADIENT = True
SUPPORTS_RAGGED_TENSORS = False
SUPPORTS_SPARSE_TENSORS = False

__all__ = [
    "IS_THREAD_SAFE",
    "SUPPORTS_COMPLEX_DTYPES",
    "SUPPORTS_GRADIENT",
    "SUPPORTS_RAGGED_TENSORS",
    "SUPPORTS_SPARSE_TENSORS",
    "Variable",
    "compute_output_spec",
    "device_scope",
    "distribution_lib",
    "name_scope",
    "ops",
    "random",
    "rnn",
]
