"""Tells the calls that stay within Python's objects from those that reach the world outside."""

import ctypes
import io
import pathlib
import sys
import types
from typing import Any

from plait._trace.state import objects
from plait._trace.user_code import is_library

# Python's modules that only compute, or whose effects are dealt with elsewhere: text is written on
# every call, and clocks and random generators are streams.
_CONTAINED = frozenset(
    {
        *("builtins", "abc", "argparse", "array", "ast", "base64", "binascii", "bisect", "cmath"),
        *("codecs", "collections", "collections_abc", "configparser", "contextlib", "contextvars"),
        *("copy", "dataclasses", "datetime", "decimal", "enum", "fractions", "functools", "gc"),
        *("hashlib", "heapq", "importlib", "inspect", "itertools", "json", "logging", "math"),
        *("numbers", "operator", "pickle", "posixpath", "random", "re", "statistics", "string"),
        *("struct", "sys", "textwrap", "time", "traceback", "types", "typing", "unicodedata"),
        *("warnings", "weakref", "zlib"),
    }
)
_PURE_NAMES = frozenset({"fspath", "is_set", "StringIO", "BytesIO"})
# Of those modules, and of the libraries that plait knows.
_IMPURE_NAMES = frozenset(
    {
        *("open", "input", "sleep", "save", "savez", "savez_compressed", "savetxt", "tofile"),
        *("save_weights", "save_model", "load_weights", "loadtxt", "genfromtxt", "fromfile"),
        *("read_csv", "read_parquet", "to_csv", "to_parquet", "load_model"),
    }
)
_FOREIGN = ctypes.CFUNCTYPE(None).__mro__[1]
BUFFERS = (io.StringIO, io.BytesIO)
_CALLABLES = (types.FunctionType, types.BuiltinFunctionType, types.MethodDescriptorType)


def _module_of(function: Any) -> str:
    kind = getattr(function, "__objclass__", None)
    if kind is None and function.__module__ is None:
        owner: Any = getattr(function, "__self__", None)
        bases = (owner if issubclass(type(owner), type) else type(owner)).__mro__
        kind = next((base for base in bases if function.__name__ in vars(base)), type(owner))
    if kind is None:
        return str(function.__module__)
    # An extension's class that names no module seems to be built in.
    return kind.__name__ if objects.is_user_class(kind) else str(kind.__module__)


def _stays_within(function: Any, owner: Any) -> bool:
    name, package = function.__name__, _module_of(function).partition(".")[0]
    if issubclass(type(owner), io.IOBase):
        return owner is sys.stdout or owner is sys.stderr
    if issubclass(type(owner), pathlib.PurePath):
        return hasattr(pathlib.PurePath, name) or package != "pathlib"
    if package in sys.stdlib_module_names or is_library(package):
        is_contained = package.lstrip("_") in _CONTAINED or is_library(package)
        is_impure = name in _IMPURE_NAMES or (name == "load" and is_library(package))
        return name in _PURE_NAMES or (is_contained and not is_impure)
    # The user's Python is followed. Their C cannot be.
    return type(function) is types.FunctionType


def act_of(name: str) -> str:
    return f"calls {name}, which may reach outside Python"


def outside_call(value: Any, method: str | None = None) -> str | None:
    """The name of `value`, or of its `method`, if calling that may act on files, on other threads
    or on anything else that plait cannot see."""
    function: Any
    function, owner = (
        (value, None) if method is None else (objects.inherited(type(value), method), value)
    )
    if type(function) is types.MethodType:
        function, owner = function.__func__, function.__self__
    elif type(function) is types.BuiltinFunctionType and method is None:
        owner = function.__self__
    if issubclass(type(function), _FOREIGN):
        return str(getattr(function, "__name__", "a C function"))
    is_function = type(function) in _CALLABLES or objects.is_compiled_function(type(function))
    if not is_function or _stays_within(function, owner):
        return None
    return str(function.__qualname__)
