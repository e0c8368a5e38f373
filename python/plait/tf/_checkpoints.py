"""The checkpoints of `tf.train`, which are plait's own."""

import os
from typing import Any

from plait import Checkpoint, CheckpointManager, latest_checkpoint
from plait._checkpoint import archive
from plait._typing import PathLike
from plait.tf import _values
from plait.tf._dtypes import DType, as_dtype


class CheckpointReader:
    """A checkpoint's variables, under keys that are spelt as TensorFlow's are."""

    def __init__(self, prefix: str) -> None:
        nodes = (node for node in archive.read(prefix) if node.value is not None)
        self._arrays = {node.path + archive.TF_VALUE: node.value for node in nodes}

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        return {key: list(array.shape) for key, array in self._arrays.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        return {key: as_dtype(array.dtype) for key, array in self._arrays.items()}

    def has_tensor(self, key: str) -> bool:
        return key in self._arrays

    def get_tensor(self, key: str) -> Any:
        if key not in self._arrays:
            raise FileNotFoundError(f"The checkpoint has no {key}. See tf.train.list_variables.")
        return _values.to_tf_value(self._arrays[key].copy())


def load_checkpoint(ckpt_dir_or_file: PathLike) -> CheckpointReader:
    path = os.fspath(ckpt_dir_or_file)
    prefix = latest_checkpoint(path) if os.path.isdir(path) else path
    if prefix is None:
        raise ValueError(f"load_checkpoint: {path} has no checkpoint.")
    return CheckpointReader(prefix)


def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: PathLike, name: str) -> Any:
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name)


MEMBERS = {
    "Checkpoint": Checkpoint,
    "CheckpointManager": CheckpointManager,
    "latest_checkpoint": latest_checkpoint,
    "list_variables": list_variables,
    "load_checkpoint": load_checkpoint,
    "load_variable": load_variable,
}
