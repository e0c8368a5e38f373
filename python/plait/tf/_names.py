"""Namespaces whose missing names say what to use instead."""

import dis
import sys
import types
from collections.abc import Callable
from typing import Any

_TIMING = "Time a tf.function with plait.bench, or look into it with plait.profile."
_PADDING = 'Pad the rows to one length; feature columns skip "" and -1.'
_SAVING = "Use a Keras model's save or save_weights."
_LAYERS = "Use the Keras layer; docs/keras.md lists those that plait runs."

# By the name after "tf." or "tf.compat.v1.".
_ADVICE = {
    **dict.fromkeys(("RunOptions", "RunMetadata"), _TIMING),
    "InteractiveSession": "Use tf.compat.v1.Session.",
    **dict.fromkeys(("sparse.SparseTensor", "SparseTensor", "ragged", "RaggedTensor"), _PADDING),
    "lite": _SAVING,
    "nn.separable_conv2d": _LAYERS,
    "config.threading": "Set PLAIT_NUM_THREADS.",
    **dict.fromkeys(("complex64", "complex128"), "plait has no complex numbers."),
    "get_variable": "Use tf.Variable.",
    "control_dependencies": "Assignments and prints happen in program order without it.",
    "profiler": "Use `with plait.profile():`.",
    **dict.fromkeys(
        ("io.RaggedFeature", "io.SparseFeature"),
        "Use tf.io.FixedLenSequenceFeature with allow_missing=True, which pads.",
    ),
    **dict.fromkeys(("io.decode_gif", "io.decode_bmp"), "Convert the files to PNG or JPEG."),
    "summary.image": "Summaries are scalars, histograms and text. Save it with tf.io.encode_png.",
    "lookup": "Use tf.feature_column.categorical_column_with_vocabulary_list.",
    "test.TestCase": "Use pytest or unittest, with numpy.testing.",
    "estimator.Estimator": "Write the model_fn as a Keras model, and call its fit.",
    "estimator.LinearClassifier": "Use DNNClassifier with hidden_units=[].",
    "estimator.LinearRegressor": "Use DNNRegressor with hidden_units=[].",
    "keras.estimator": "Call the Keras model's own fit.",
}


def _advice(path: str, namespace: dict[str, Any]) -> str:
    import difflib

    import plait

    plain = path.removeprefix("compat.v1.")
    name = path.rpartition(".")[2]
    if plain in _ADVICE:
        return _ADVICE[plain]
    for module in ("", ".math", ".random", ".compat.v1") if plain == name else ():
        if name in vars(sys.modules[f"plait.tf{module}"]).get("__all__", ()):
            return f"Use tf{module}.{name}."
    if name in plait.__all__:
        return f"Use plait.{name}."
    public = namespace.get("__all__", ())
    guess = "".join(f"Is it {close}? " for close in difflib.get_close_matches(name, public, 1, 0.8))
    return guess + "Use keras.ops or plait's own ops; docs/from-tensorflow.md lists what is here."


def _is_import_from(frame: types.FrameType) -> bool:
    return frame.f_code.co_code[frame.f_lasti] == dis.opmap["IMPORT_FROM"]


def fallback(namespace: dict[str, Any], source: Any = None) -> Callable[[str], Any]:
    """The `__getattr__` of the module with these globals, which also has the names of `source`."""

    def find(name: str) -> Any:
        if source is not None and not name.startswith("_") and hasattr(source, name):
            return getattr(source, name)
        module = namespace["__name__"]
        if name.startswith("_"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        path = f"{module}.{name}".removeprefix("plait.tf.")
        # `from ... import` would replace an AttributeError, and with it the advice.
        kind = ImportError if _is_import_from(sys._getframe(1)) else AttributeError
        raise kind(f"plait.tf has no {path}. {_advice(path, namespace)}")

    return find


def module(name: str, source: Any = None, /, **members: Any) -> Any:
    """A module that can be imported as `plait.tf.<name>`, with `members` over those of `source`."""
    made = types.ModuleType(f"plait.tf.{name}")
    inherited = [key for key in getattr(source, "__all__", dir(source)) if key[0] != "_"]
    vars(made).update(members, __all__=sorted({*members, *inherited}))
    vars(made)["__getattr__"] = fallback(vars(made), source)
    vars(made)["__dir__"] = lambda: made.__all__
    sys.modules[made.__name__] = made
    return made
