"""From patterns and folders to the paths of files."""

import errno
import glob
import os
import re
from typing import Any

import numpy as np

from plait import _core
from plait._files import require_local


def matching(patterns: Any) -> list[str]:
    """The sorted matches of each pattern in turn. A path that exists stands for itself."""
    if isinstance(patterns, _core.Tensor | np.ndarray):
        patterns = np.ravel(np.asarray(patterns)).tolist()
    if isinstance(patterns, str | bytes | os.PathLike):
        patterns = [patterns]
    found: list[str] = []
    for pattern in map(os.fsdecode, patterns):
        require_local(pattern)
        # TensorFlow and shells negate a set with ^, which Python would take as a member of it.
        negated = re.sub(r"\[\^([^]/]+)\]", r"[!\1]", pattern)
        found += (
            [pattern] if os.path.exists(pattern) else sorted(glob.glob(negated, recursive=True))
        )
    return found


def required(patterns: Any) -> list[str]:
    if found := matching(patterns):
        return found
    raise _core.error_for_user(FileNotFoundError)(errno.ENOENT, "No file matches", str(patterns))
