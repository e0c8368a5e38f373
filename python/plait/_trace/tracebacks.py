"""Takes plait's own frames out of a traceback, so that it shows the user's lines."""

import os
import sys
from types import TracebackType

from plait._trace.user_code import OWN_PACKAGES, RUNTIME, package_of


def hide_internals(error: Exception) -> None:
    """For a handler that goes on with a bare `raise`."""
    error.__traceback__ = without_internals(error.__traceback__)
    if sys.version_info < (3, 11):
        # There a bare `raise` puts the whole traceback back.
        raise error


def without_internals(traceback: TracebackType | None) -> TracebackType | None:
    if os.environ.get("PLAIT_FULL_TRACEBACKS"):
        return traceback
    kept: list[TracebackType] = []
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if package_of(traceback.tb_frame.f_globals) not in OWN_PACKAGES:
            # A block of a converted function runs in a frame of its own, which stands for the last.
            outer = kept[-1].tb_frame.f_code if kept else None
            if (
                outer
                and RUNTIME in outer.co_freevars
                and any(c is code for c in outer.co_consts)
                and outer.co_name == code.co_name
            ):
                kept.pop()
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback
