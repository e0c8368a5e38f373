"""`plait bench`."""

import argparse
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import plait
from plait._cli.errors import CommandError, first_line, require_device, require_file


def _load(path: Path) -> Any:
    require_file(path)
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise CommandError(f"{path} is not a .keras file, as model.save('name.keras') writes.")
    import plait.keras  # noqa: F401

    # isort: split
    import keras

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return keras.saving.load_model(path, safe_mode=True)
    except Exception as error:
        raise CommandError(f"cannot load {path}: {first_line(error)}") from None


def _made_up_data(model: Any, rows: int, free_size: int) -> tuple[Any, Any]:
    """Integers are 0, which any embedding or loss takes."""
    import keras

    random = np.random.default_rng(0)

    def make(shape: Any, dtype: str) -> np.ndarray:
        sizes = (rows, *(free_size if size is None else size for size in shape[1:]))
        if dtype == "string":
            return np.full(sizes, "", object)
        return (random.random(sizes) * ("float" in dtype)).astype(dtype)

    functional = getattr(model, "_functional", None) or model
    if not hasattr(functional, "_inputs_struct"):
        raise CommandError("the model declares no inputs. Call plait.bench from Python with data.")
    x = keras.tree.map_structure(lambda t: make(t.shape, t.dtype), functional._inputs_struct)
    if not model.compiled or model.loss is None:
        return x, None
    outputs = model.predict_on_batch(x)
    flat, losses = keras.tree.flatten(outputs), keras.tree.flatten(model.loss)
    targets = []
    for output, loss in zip(flat, losses * len(flat), strict=False):
        name = loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
        is_sparse = "sparse" in name.lower()
        targets.append(
            make(output.shape[:-1], "int32") if is_sparse else make(output.shape, "float32")
        )
    return x, keras.tree.pack_sequence_as(outputs, targets)


def run(arguments: argparse.Namespace) -> None:
    require_device()
    model = _load(arguments.model)
    try:
        x, y = _made_up_data(model, arguments.batch, arguments.free_size)
        result = plait.compare(model, x, y, batch_size=arguments.batch, max_time=arguments.max_time)
    except (ValueError, TypeError, IndexError, MemoryError, NotImplementedError) as error:
        raise CommandError(f"cannot run {arguments.model}: {first_line(error)}") from None
    if arguments.json:
        print(result.to_json())
    else:
        work = "prediction" if y is None else "training step"
        print(f"One {work} on {arguments.batch:,} rows of made-up data.\n\n{result}")
