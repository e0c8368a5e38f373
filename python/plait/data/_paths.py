"""From patterns and folders to the paths of files."""

import errno
import glob
import os
from typing import Any

import numpy as np

from plait import _core


def matching(patterns: Any) -> list[str]:
    """The sorted matches of each pattern in turn. A path that exists stands for itself."""
    if isinstance(patterns, _core.Tensor | np.ndarray):
        patterns = patterns.ravel().tolist()
    if isinstance(patterns, str | bytes | os.PathLike):
        patterns = [patterns]
    found: list[str] = []
    for pattern in map(os.fsdecode, patterns):
        if "://" in pattern and not os.path.exists(pattern):
            raise NotImplementedError(f"{pattern}: plait reads only local files. Copy or mount it.")
        found += (
            [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
        )
    return found


def required(patterns: Any) -> list[str]:
    if found := matching(patterns):
        return found
    raise FileNotFoundError(errno.ENOENT, "No file matches", str(patterns))
