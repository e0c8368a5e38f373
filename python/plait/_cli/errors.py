"""The errors that a command reports in one line, with no traceback."""

import contextlib
from pathlib import Path

import plait
from plait._measure.tables import printable


class CommandError(Exception):
    """Its message is all that the user needs to see."""


def require_device(name: str | None = None) -> str:
    """The full name of that device, or of the default. Ask before Keras can wrap an error."""
    try:
        with contextlib.nullcontext() if name is None else plait.device(name):
            return plait.default_device()
    except ValueError as error:
        raise CommandError(str(error)) from None


def require_file(path: Path) -> None:
    if not path.is_file():
        raise CommandError(f"{path} is {'not a file' if path.exists() else 'missing'}.")


def first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:300]


def one_line(error: Exception) -> str:
    return printable(" ".join(str(error).splitlines()))
