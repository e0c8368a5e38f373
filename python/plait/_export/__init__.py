"""`plait.export` and `plait.load`. plait's own format is in C++, and ONNX in `onnx/`."""

from plait._export.files import LoadedFunction, export, load

__all__ = ["LoadedFunction", "export", "load"]
