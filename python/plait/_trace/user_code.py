"""Tells the user's code from that of Python, plait and the libraries around them."""

import sys
import sysconfig
import types
from typing import Any

# Converted code has these names for the runtime, and for what it is about to return.
RUNTIME = "__plait__"
RESULT = "__result__"

OWN_PACKAGES = frozenset({"plait", "keras_plait"})
# None of these branches on a tensor.
_LIBRARIES = OWN_PACKAGES | {
    *("keras", "numpy", "optree", "ml_dtypes", "scipy", "pandas", "h5py", "absl", "rich", "tqdm"),
    *("jax", "tensorflow", "torch", "tensorboard", "google", "pytest", "_pytest", "hypothesis"),
    "keras_hub",
}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_STANDARD_MODULES = sys.stdlib_module_names - {"__main__"}


def package_of(namespace: dict[str, Any]) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


def is_user_code(filename: str, namespace: dict[str, Any]) -> bool:
    """`namespace` is the globals of a function or a frame."""
    if filename.startswith("<frozen "):
        return False
    if filename.startswith(_STANDARD_LIBRARY) and "-packages" not in filename:
        return False
    return package_of(namespace) not in _LIBRARIES


def is_called_by_user(depth: int = 1) -> bool:
    """Whether the user's code called the function that is `depth` calls up, directly or by way of
    Python's own library."""
    frame: types.FrameType | None = sys._getframe(depth + 1)
    while frame is not None and package_of(frame.f_globals) in _STANDARD_MODULES:
        frame = frame.f_back
    return frame is not None and is_user_code(frame.f_code.co_filename, frame.f_globals)


def is_library(package: str) -> bool:
    return package in _LIBRARIES


def is_library_type(kind: type) -> bool:
    """Whether it is, or derives from, a library's class other than Python's own."""
    return any(base.__module__.partition(".")[0] in _LIBRARIES for base in kind.__mro__)
