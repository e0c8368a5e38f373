"""The list of a folder's checkpoints."""

import json
import os

from plait._checkpoint import archive
from plait._files import replacing
from plait._typing import PathLike

_LIST = "checkpoints.json"


def write(folder: str, prefixes: list[str]) -> None:
    """It has names alone, so that the folder can be moved."""
    with replacing(os.path.join(folder, _LIST)) as file:
        file.write(json.dumps({"checkpoints": list(map(os.path.basename, prefixes))}).encode())


def read(folder: str) -> list[str]:
    """The prefixes of those that are still there, the oldest first."""
    path = os.path.join(folder, _LIST)
    if not os.path.exists(path):
        is_tensorflows = os.path.isfile(os.path.join(folder, "checkpoint")) and any(
            name.endswith(".index") for name in os.listdir(folder)
        )
        if is_tensorflows:
            raise archive.refuse_tensorflows(folder)
        return []
    try:
        with open(path, "rb") as file:
            names = json.load(file)["checkpoints"]
        if type(names) is not list or any(name != os.path.basename(name) for name in names):
            raise ValueError("it must list names in its own folder")
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}.") from None
    prefixes = (os.path.join(folder, name) for name in names)
    return [prefix for prefix in prefixes if os.path.exists(prefix + archive.SUFFIX)]


def latest_checkpoint(checkpoint_dir: PathLike) -> str | None:
    """The prefix of the checkpoint that was last saved in a folder, or None if it has none."""
    return next(reversed(read(os.fspath(checkpoint_dir))), None)
