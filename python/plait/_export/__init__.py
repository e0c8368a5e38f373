"""`plait.export` and `plait.load`. The format of the files is in C++."""

from plait._export.files import LoadedFunction, export, load

__all__ = ["LoadedFunction", "export", "load"]
