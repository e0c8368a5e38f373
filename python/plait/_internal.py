"""What `keras_plait` may use beyond the public names and `_core`. It is no part of the API."""

from plait import _hooks as hooks
from plait import _phases as phases
from plait import _scopes as scopes
from plait import _units as units
from plait._nest import flatten, flatten_fully
from plait._trace import state
from plait._trace.convert import convert, convert_if_tracing
from plait._trace.function import Function
from plait._trace.numbers import Number
from plait._trace.outputs import Deferred
from plait._trace.user_code import is_user_code

__all__ = [
    "Deferred",
    "Function",
    "Number",
    "convert",
    "convert_if_tracing",
    "flatten",
    "flatten_fully",
    "hooks",
    "is_user_code",
    "phases",
    "scopes",
    "state",
    "units",
]
