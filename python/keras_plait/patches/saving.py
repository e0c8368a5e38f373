"""Saving and exporting. The earlier file is replaced only when the new one is complete."""

import functools
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _can_stage(filepath: Any) -> bool:
    """Streams, URLs and devices are Keras's to write, and paths that fail are Keras's to report."""
    if not isinstance(filepath, str | os.PathLike) or "://" in str(filepath):
        return False
    target = Path(filepath).resolve()
    is_replaceable = (target.is_file() or target.is_dir()) and os.access(target, os.W_OK)
    has_name = Path(filepath).name not in ("", "..")
    return (
        has_name and os.access(target.parent, os.W_OK) and (is_replaceable or not target.exists())
    )


def _move_into(staging: Path, folder: Path) -> None:
    # An index of shards comes after the shards that it names.
    paths = sorted(staging.rglob("*"), key=lambda path: (path.suffix == ".json", path))
    for path in filter(Path.is_file, paths):
        # A full disk may go unreported until the data is flushed.
        with path.open("rb") as file:
            os.fsync(file.fileno())
    for path in paths:
        target = (folder / path.relative_to(staging)).resolve()
        if path.is_dir():
            target.mkdir(exist_ok=True)
            continue
        if target.is_file():
            shutil.copymode(target, path)
        shutil.move(path, target)


def atomically(save: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that writes a model as a file, a folder, or shards beside an index."""

    @functools.wraps(save)
    def call(model: Any, filepath: Any, *args: Any, **kwargs: Any) -> Any:
        if not _can_stage(filepath):
            return save(model, filepath, *args, **kwargs)
        path = Path(filepath)
        target = path.resolve()
        # On the target's file system, where a move is a rename.
        beside = target if target.is_dir() else target.parent
        with tempfile.TemporaryDirectory(".part", ".", beside) as staging:
            result = save(model, os.path.join(staging, path.name), *args, **kwargs)
            _move_into(Path(staging), path.parent)
        return result

    return call


def export_with_plait(_: Callable[..., Any]) -> Callable[..., Any]:
    def export(
        self: Any,
        filepath: Any,
        format: Any = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Any = None,
        **kwargs: Any,
    ) -> None:
        """Writes the model's inference to a file, with `format="onnx"` or `format="plait"`.

        `input_signature` holds `keras.InputSpec`s, TensorSpecs or tensors. `opset_version` and
        `example_sizes` are those of `plait.export`.
        """
        # It needs all of Keras, which is still being imported when this patch is applied.
        from keras_plait.exporting import export_model

        export_model(self, filepath, format, verbose, input_signature, **kwargs)

    return export
