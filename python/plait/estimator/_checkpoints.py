"""Checkpoints: NumPy archives of named variables, which are whole or absent."""

import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from plait._files import PARTIAL, replacing

_NAME = re.compile(r"model\.ckpt-(\d+)\.npz")


def saved_in(directory: str | Path) -> list[Path]:
    """The oldest is first."""
    names = os.listdir(directory) if os.path.exists(directory) else []
    steps = {name: int(match[1]) for name in names if (match := _NAME.fullmatch(name))}
    return [Path(directory, name) for name in sorted(steps, key=steps.__getitem__)]


def latest_in(directory: str | Path) -> Path | None:
    return next(reversed(saved_in(directory)), None)


def save(directory: str, step: int, variables: Mapping[str, Any], keep: int | None) -> None:
    """The file gets its name once it is on the disk, and only then are older ones removed."""
    path = Path(directory, f"model.ckpt-{step}.npz")
    # Unlike `np.savez`, this holds a copy of only one variable at a time.
    with replacing(str(path)) as file, zipfile.ZipFile(file, "w") as archive:
        for name, variable in variables.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.save(entry, np.asarray(variable), allow_pickle=False)
    left_by_kills = path.parent.glob(f"model.ckpt-*{PARTIAL}")
    for old in [*left_by_kills, *(saved_in(directory)[:-keep] if keep else [])]:
        old.unlink(missing_ok=True)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                yield archive
        except Exception as error:
            # zipfile, its decompressors and NumPy raise errors of a dozen classes.
            raise ValueError(
                f"{path} is damaged, or is not one of plait's checkpoints ({error}). "
                "Remove it to go back to the one before."
            ) from None


def names_in(path: Path) -> list[str]:
    with _opened(path) as archive:
        return sorted(archive.files)


def read(path: Path, name: str) -> Any:
    with _opened(path) as archive:
        if name in archive:
            if not isinstance(value := archive[name], np.ndarray):
                raise ValueError(f"{name} is no array")
            return value
    raise KeyError(f"{path} has no variable {name!r}, only {sorted(archive.files)}.")


def restore(path: Path, variables: Mapping[str, Any], scope: str) -> None:
    """Assigns `variables`, which must be just those in the file whose names start with `scope`."""

    def mismatch(problem: str) -> ValueError:
        return ValueError(
            f"{path} was saved by another model or optimizer: {problem}. "
            "Give this estimator a model_dir of its own."
        )

    saved = {name for name in names_in(path) if name.startswith(scope)}
    for name in sorted(saved ^ variables.keys()):
        raise mismatch(f"it has {'an extra' if name in saved else 'no'} variable {name!r}")
    for name, variable in variables.items():
        value = read(path, name)
        if value.shape != variable.shape:
            raise mismatch(f"its {name!r} has the shape {value.shape}, not {variable.shape}")
        variable.assign(value)
