"""`tf.io.gfile`, for local files."""

import os
import shutil
from typing import IO, Any

from plait._files import require_local
from plait.data._paths import matching
from plait.tf._names import module


def _open(name: Any, mode: str = "r") -> IO[Any]:
    require_local(os.fsdecode(name))
    return open(name, mode) if "b" in mode else open(name, mode, encoding="utf-8", newline="")


def _check_free(path: Any, overwrite: bool) -> None:
    if not overwrite and os.path.exists(path):
        raise FileExistsError(f"{path} exists. Pass overwrite=True to replace it.")


def _copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    _check_free(dst, overwrite)
    shutil.copyfile(src, dst)


def _rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    _check_free(dst, overwrite)
    os.replace(src, dst)


gfile = module(
    "io.gfile",
    GFile=_open,
    copy=_copy,
    exists=os.path.exists,
    glob=lambda pattern: matching(pattern),
    isdir=os.path.isdir,
    join=os.path.join,
    listdir=os.listdir,
    makedirs=lambda path: os.makedirs(path, exist_ok=True),
    mkdir=lambda path: None if os.path.isdir(path) else os.mkdir(path),
    remove=os.remove,
    rename=_rename,
    rmtree=shutil.rmtree,
    walk=os.walk,
)
