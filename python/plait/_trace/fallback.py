"""Runs eagerly, and says so, the calls that no trace can be shown to be right for."""

import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from plait import _core
from plait._trace.session import Site
from plait._trace.user_code import is_user_code

# A call that makes variables may have been refused only for that.
_MOST_RETRIES = 3


class EagerWarning(RuntimeWarning):
    """A function cannot be traced, and runs eagerly."""


def _line_of(error: BaseException) -> tuple[str, int] | None:
    if (site := getattr(error, "site", None)) is not None:
        return site.file, site.line
    lines = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_user_code(frame.f_code.co_filename, frame.f_globals)
    ]
    return lines[-1] if lines else None


@dataclass
class Refusal:
    """Why one kind of call runs eagerly."""

    cause: str
    file: str
    line: int
    retries: int = 0
    may_retry: bool = False
    # Whether its cause has gone.
    is_over: Callable[[], bool] = bool

    @classmethod
    def of(cls, error: Exception, earlier: "Refusal | None" = None) -> "Refusal":
        # Keras puts a heading and a list of a layer's arguments around a message.
        text = str(error).partition("\x1b[1m")[2].partition("\x1b[0m")[0] or str(error)
        file, number = _line_of(error) or Site.of_user()[:2]
        is_own = isinstance(error, _core.TracingError)
        cause = text if is_own else f"tracing it raised {type(error).__name__}: {text}"
        if getattr(error, "site", None) is None:
            cause = f"at {file}:{number}, {cause}"
        return cls(cause.rstrip("."), file, number, earlier.retries + 1 if earlier else 0)

    def warn(self, name: str) -> None:
        warnings.warn_explicit(
            f"{name} runs eagerly, which is right but slow: {self.cause}. To make this an error, "
            "pass strict=True to plait.function.",
            EagerWarning,
            self.file,
            self.line,
            module=self.file,
        )

    def run(self, call: Callable[[], Any]) -> Any:
        before = _core.variables_made()
        result = call()
        has_made = _core.variables_made() != before and self.retries < _MOST_RETRIES
        self.may_retry = has_made or self.is_over()
        return result


def instead_of(error: Exception, call: Callable[[], Any]) -> Any:
    """What an eager `call` gives where tracing or running raised `error`. If it raises too, it
    leaves the variables as they were."""
    journal = _core.Journal()
    with journal:
        try:
            return call()
        except Exception as own:
            journal.restore()
            # It is the same mistake, and that message also has the symbolic sizes or the op's line.
            if type(own) is not type(error):
                raise
    raise error
