"""Writes a trace as an ONNX file. Read translator.py first. It needs the `onnx` package."""

from collections.abc import Sequence
from typing import Any

import onnx

from plait import _core
from plait._export.onnx.graph import read_trace
from plait._export.onnx.translator import translate
from plait._export.onnx.writing import write

# 14 is the first that can reshape an empty array, and 20 the first that can split strings. A later
# one than these could give an op another meaning.
_OPSETS = range(14, min(onnx.defs.onnx_opset_version(), 24) + 1)
_DEFAULT_OPSET = 20


def checked_opset(version: Any) -> int:
    if version is None:
        return _DEFAULT_OPSET
    if version not in _OPSETS:
        raise ValueError(
            f"export: opset_version must be from {_OPSETS[0]} to {_OPSETS[-1]}, not {version!r}."
        )
    return int(version)


def save(call: Any, path: str, inputs: Sequence[str], outputs: Sequence[str], opset: int) -> None:
    if not outputs:
        raise ValueError("export: the function returns no tensor, and an ONNX graph must.")
    trace = read_trace(_core._view_trace(call, list(inputs)))
    write(translate(trace, inputs, outputs, opset), path)
