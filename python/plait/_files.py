"""What the readers and writers of files share."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from typing import IO

# Ends the name of a file that is being written, or whose writer was killed.
PARTIAL = ".partial"


def require_local(path: str) -> None:
    if "://" in path and not os.path.exists(path):
        raise NotImplementedError(f"{path}: plait reads only local files. Copy or mount it.")


@contextlib.contextmanager
def replacing(path: str) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once all of it is on the disk."""
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    os.makedirs(folder, exist_ok=True)
    # A name has at most 255 bytes.
    partial = os.path.join(folder, f"{name[:50]}.{uuid.uuid4().hex}{PARTIAL}")
    try:
        with open(partial, "xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(partial)
    # The new name must be on the disk before any older checkpoint is deleted. Some file systems
    # cannot flush a folder.
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        os.fsync(descriptor)
