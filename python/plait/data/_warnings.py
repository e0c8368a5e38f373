"""Warns, at the user's line, of a pipeline that runs but does what nobody wants."""

import opcode
import sys
import types
import warnings

from plait._trace.user_code import OWN_PACKAGES, package_of

_WRAPPERS = OWN_PACKAGES | {"keras"}


class DataWarning(UserWarning):
    """A dataset probably does not give what its author expects."""


def _user_frame() -> tuple[types.FrameType, int]:
    """With its stack level, as seen from this function's caller."""
    frame, level = sys._getframe(1), 1
    while package_of(frame.f_globals) in _WRAPPERS and frame.f_back is not None:
        frame, level = frame.f_back, level + 1
    return frame, level


def warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=_user_frame()[1])


def warn_if_discarded(step: str, caller: types.FrameType) -> None:
    """For `dataset.batch(8)` as a statement, by someone who expects it to change `dataset`."""
    following = caller.f_code.co_code[caller.f_lasti :: 2][1:]
    upcoming = next((code for code in following if code != opcode.opmap.get("CACHE")), None)
    if upcoming == opcode.opmap["POP_TOP"]:
        warn(
            f"{step}: its result is discarded, and a dataset never changes. "
            f"Write `dataset = dataset.{step}(...)`."
        )
