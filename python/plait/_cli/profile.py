"""`plait profile`."""

import argparse
import contextlib
import os
import runpy
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from plait._cli.errors import CommandError, first_line, require_device, require_file
from plait._measure.profile import is_timeline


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


def run(arguments: argparse.Namespace) -> None:
    script: Path = arguments.script
    require_file(script)
    try:
        compile(script.read_bytes(), str(script), "exec")
    except (SyntaxError, ValueError, OSError, RecursionError) as error:
        raise CommandError(f"{script} is not a Python script: {first_line(error)}") from None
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
