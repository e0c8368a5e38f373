"""`plait profile` and `plait bench`."""

import argparse
import contextlib
import os
import runpy
import sys
import traceback
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import plait
from plait._measure.profile import is_timeline


class CommandError(Exception):
    """Its message is all that the user needs to see."""


def require_device(name: str | None = None) -> str:
    """The full name of that device, or of the default. Ask before Keras can wrap an error."""
    try:
        with contextlib.nullcontext() if name is None else plait.device(name):
            return plait.default_device()
    except ValueError as error:
        raise CommandError(str(error)) from None


def _check_file(path: Path) -> None:
    if not path.is_file():
        raise CommandError(f"{path} is {'not a file' if path.exists() else 'missing'}.")


def _first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:300]


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Also for what C libraries and child processes write."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _run_script(script: Path, arguments: list[str]) -> Any:
    """Gives the status that Python would have ended with."""
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.resolve().parent))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as ending:
        return ending.code
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_code.co_filename != str(script):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return 1
    return 0


def profile(arguments: argparse.Namespace) -> None:
    script: Path = arguments.script
    _check_file(script)
    try:
        compile(script.read_bytes(), str(script), "exec")
    except (SyntaxError, ValueError, OSError, RecursionError) as error:
        raise CommandError(f"{script} is not a Python script: {_first_line(error)}") from None
    # The script may change the working directory.
    outputs = [path.absolute() for path in arguments.output]
    for path in outputs:
        try:
            is_timeline(path.name)
        except ValueError:
            raise CommandError(f"{path.name} must end in .html or .json.") from None
        if not path.parent.is_dir():
            raise CommandError(f"cannot write {path.name}: there is no folder {path.parent}.")
    require_device()
    import plait.keras

    quiet = _stdout_to_stderr() if arguments.json else contextlib.nullcontext()
    with quiet, plait.profile() as recorded:
        status = _run_script(script, arguments.arguments)
    print(recorded.to_json() if arguments.json else f"\n{recorded}")
    for path in outputs:
        try:
            recorded.save(path)
        except OSError as error:
            raise CommandError(f"cannot write {path}: {error.strerror}.") from None
    sys.exit(status)


def _load(path: Path) -> Any:
    _check_file(path)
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
        raise CommandError(f"cannot load {path}: {_first_line(error)}") from None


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


def bench(arguments: argparse.Namespace) -> None:
    require_device()
    model = _load(arguments.model)
    try:
        x, y = _made_up_data(model, arguments.batch, arguments.free_size)
        result = plait.compare(model, x, y, batch_size=arguments.batch, max_time=arguments.max_time)
    except (ValueError, TypeError, IndexError, MemoryError, NotImplementedError) as error:
        raise CommandError(f"cannot run {arguments.model}: {_first_line(error)}") from None
    if arguments.json:
        print(result.to_json())
    else:
        work = "prediction" if y is None else "training step"
        print(f"One {work} on {arguments.batch:,} rows of made-up data.\n\n{result}")
