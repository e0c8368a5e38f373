"""Keeps a trace from going stale when Python's objects change, and warns of what it cannot replay.

While a function is traced, `observer` follows the bytecode that runs, and `record` notes each
attribute, entry and container that the `chains` in it touch. Afterwards `changes` finds what the
trace altered, and `walk` goes from the function through what was touched, writing the `program`
that C++ runs before each call, with a module each for `attributes`, `containers` and `functions`.
Objects that the walk does not reach were the trace's own.

A `snapshot` holds all that some code can reach, as `contents` reads it. It finds what a block
changes, undoes a failed attempt, and guards the objects whose code is not followed.
"""

from plait._trace.state.changes import SideEffectWarning
from plait._trace.state.libraries import Library, register
from plait._trace.state.program import Guards
from plait._trace.state.watch import Watch, call_with_guards, current

__all__ = [
    "Guards",
    "Library",
    "SideEffectWarning",
    "Watch",
    "call_with_guards",
    "current",
    "register",
]
